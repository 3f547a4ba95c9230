import re

from playwright.sync_api import expect

from kinodex.models.card import ASSETS
from page_tests.steps import button, first_hit, go_to, search


def card_of(page, name):
    return page.locator(".person-card", has=page.get_by_role("link", name=f"The faces of {name}"))


class TestPeople:
    """Each test takes the library's people a step further, and the last erases them."""

    def test_a_face_is_named_and_then_searched_for(self, page, site):
        people = site.api("GET", "people")["people"]
        faces = [face for each in people for face in site.api("GET", f"people/{each['id']}/faces")["faces"]]
        driver = next(face for face in faces if face["path"].endswith("driver.mp4"))
        site.open(page, "view=people")
        page.locator(f"#persons [data-id='{driver['person_id']}']").get_by_label("Name").fill("<i>Bo</i>")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_have_text("You can now search for <i>Bo</i>.")
        go_to(page, "Search")
        button(page, "Filters").click()
        page.locator("#filters").get_by_label("Person").select_option("<i>Bo</i>")
        expect(page.locator(".hit .name")).to_have_text(["driver.mp4"])
        expect(page.locator(".hit .tag.person")).to_have_text("<i>Bo</i>")

    def test_a_person_is_added_from_a_photograph_and_corrected(self, page, site):
        site.open(page, "view=people")
        page.locator("#add-person").get_by_label("Name").fill("Eileen")
        page.get_by_label("Photographs").set_input_files(ASSETS / "pictures/coffee.jpg")
        button(page, "Add this person").click()
        expect(page.locator("#toast")).to_contain_text(re.compile("no face", re.IGNORECASE))
        page.get_by_label("Photographs").set_input_files(ASSETS / "pictures/astronaut.jpg")
        button(page, "Add this person").click()
        card_of(page, "Eileen").get_by_role("link").click()
        page.get_by_role("link", name="Find their moments").click()
        expect(first_hit(page)).to_contain_text("prores.mov")
        page.go_back()
        page.get_by_role("checkbox", name="prores.mov").check()
        button(page, "Not this person").click()
        expect(page.locator("#appearances li")).to_have_text(["Photograph"])
        button(page, "Forget this person").click()
        button(page.locator("#question"), "Forget").click()
        expect(page.locator("#persons")).to_be_visible()
        expect(card_of(page, "Eileen")).to_have_count(0)

    def test_erasing_asks_first(self, page, site):
        site.open(page, "view=people")
        button(page, "Erase all face data").click()
        button(page, "Cancel").click()
        assert site.api("GET", "people")["people"]
        button(page, "Erase all face data").click()
        button(page.locator("#question"), "Erase").click()
        expect(page.locator("#people-status")).to_contain_text("No faces yet")
        assert site.api("GET", "people")["people"] == []


class TestWhatIsInTheShot:
    def test_text_on_screen_is_shown_on_its_hit(self, page, site):
        site.open(page)
        words = search(page, '"Ingrid Solberg"').locator(".words")
        expect(words).to_contain_text("text on screen")
        expect(words).to_contain_text("Ingrid Solberg")

    def test_camera_and_shot_size_need_no_sentence(self, page, site):
        site.open(page)
        button(page, "Filters").click()
        for label, choice in (("Camera", "static"), ("Shot size", "close-up")):
            with page.expect_response(re.compile(f"v1/search.*={choice}")):
                page.get_by_label(label).select_option(choice)
            expect(first_hit(page)).to_be_visible()
            tags = page.locator(".hit .tag", has_text=choice)
            expect(tags).to_have_count(page.locator(".hit").count())
