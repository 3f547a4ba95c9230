import re

import pytest
from playwright.sync_api import expect

from kinodex.models.card import ASSETS
from page_tests.steps import asked, button, first_hit, go_to, search, wait_until

COFFEE = "0:06.0 \u2013 0:09.0"
ROCKET = "0:03.0 \u2013 0:06.0"


def search_by_picture(page, name):
    page.locator("#file").set_input_files(ASSETS / f"pictures/{name}.jpg")
    expect(page.locator("#example")).to_contain_text(name)


class TestSearch:
    def test_a_search_by_a_picture_survives_back_and_reload(self, page, site):
        site.open(page)
        search_by_picture(page, "coffee")
        expect(first_hit(page)).to_contain_text(COFFEE)
        search_by_picture(page, "rocket")
        expect(first_hit(page)).to_contain_text(ROCKET)
        page.go_back()
        expect(first_hit(page)).to_contain_text(COFFEE)
        page.reload()
        expect(first_hit(page)).to_contain_text(COFFEE)
        expect(page.locator("#example")).to_contain_text("coffee.jpg")

    @pytest.mark.parametrize(("kind", "holder"), [("drop", "dataTransfer"), ("paste", "clipboardData")])
    def test_a_picture_is_dropped_or_pasted(self, page, site, kind, holder):
        site.open(page)
        search(page, "a cat")
        page.evaluate(
            """([kind, holder, bytes]) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes)], "cup.jpg", { type: "image/jpeg" }));
                dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, { [holder]: transfer }));
            }""",
            [kind, holder, list((ASSETS / "pictures/coffee.jpg").read_bytes())],
        )
        expect(page.locator(".hit").first).to_contain_text(COFFEE)

    def test_more_like_this_keeps_the_focus_and_a_sentence_then_searches_anew(self, page, site):
        site.open(page, "q=a+cat")
        first_hit(page).locator(".screen").focus()
        with page.expect_response(re.compile(r"v1/search.*like=")):
            page.keyboard.press("m")
        expect(page).to_have_url(re.compile(r"\?like=\d+$"))
        expect(first_hit(page).locator(".screen")).to_be_focused()
        expect(search(page, "a rocket")).to_contain_text(ROCKET)
        expect(page.locator("#example")).to_be_hidden()
        assert asked(page) == {"q": ["a rocket"]}
        button(page, "Search with the picture too").click()
        expect(page).to_have_url(re.compile(r"\?q=a\+rocket&like=\d+$"))

    def test_strong_hits_come_first_above_a_divider(self, page, site):
        def put_the_best_last(route):
            answer = route.fetch().json()
            route.fulfill(json=answer | {"hits": answer["hits"][::-1]})

        page.route("**/v1/search*", put_the_best_last)
        site.open(page, "q=a+rocket")
        expect(first_hit(page)).to_contain_text(ROCKET)
        expect(page.locator("#verdict")).to_have_text("1 strong match")
        expect(page.locator("#hits > li").nth(1)).to_have_text("Weaker matches")
        for key in ("/", "ArrowDown", "ArrowDown"):
            page.keyboard.press(key)
        expect(page.locator(".hit .screen").nth(1)).to_be_focused()
        search(page, "a giraffe eats leaves from a tall tree")
        expect(page.locator("#verdict")).to_contain_text("Nothing matches well")
        expect(page.locator(".divider")).to_be_hidden()

    def test_show_more_keeps_the_focus_and_back_keeps_the_length(self, page, site):
        site.open(page, "q=an+orange+flower")
        expect(page.locator(".hit")).to_have_count(24)
        button(page.locator("#search"), "Show more").press("Enter")
        expect(page.locator(".hit .screen").nth(24)).to_be_focused()
        count = page.locator(".hit").count()
        page.keyboard.press("m")
        expect(page.locator(".hit")).to_have_count(24)
        page.go_back()
        expect(page.locator(".hit")).to_have_count(count)
        expect(page.locator(".hit").nth(24)).to_be_in_viewport()
        go_to(page, "Library")
        page.go_back()
        expect(page.locator(".hit")).to_have_count(count)

    def test_marks_every_match_and_folded_copies(self, page, site):
        site.open(page)
        expect(search(page, "a man with a camera on a tripod")).to_contain_text("also in 1 file")
        first_hit(page).locator(".screen").click()
        expect(page.locator("#why .file")).to_have_text("small take.mp4footage / chat")
        page.keyboard.press("Escape")
        button(search(page, "a cat"), "Not this").click()
        expect(page).to_have_url(re.compile(r"q=a\+cat&wrong=\d+$"))
        expect(page.locator("#verdict")).to_contain_text("Nothing matches well")
        expect(first_hit(page).locator(".screen")).to_be_focused()
        button(page, "Forget 1 mark").click()
        button(page, "Filters").click()
        page.get_by_label("How many").select_option("Every match")
        expect(page.locator("#verdict")).to_have_text("1 match in all")
        expect(page.locator(".hit")).to_have_count(1)
        expect(page.locator(".hit")).to_contain_text("0:00.0 \u2013 0:03.0")
        page.keyboard.press("Tab")
        first_hit(page).locator(".screen").press("y")
        expect(button(first_hit(page), "This is what I mean")).to_have_attribute("aria-pressed", "true")

    def test_a_full_page_of_strong_hits_offers_their_count(self, page, site):
        def keep_the_first(route):
            answer = route.fetch().json()
            route.fulfill(json=answer | {"hits": answer["hits"][:2], "more": True})

        count = site.api("GET", "search", params={"text": "an orange flower", "all": True})["count"]
        page.route("**/v1/search*", keep_the_first, times=1)
        site.open(page, "q=an+orange+flower")
        expect(page.locator("#verdict")).to_have_text("At least 2 strong matches")
        button(page, "Count every match").click()
        expect(page.locator("#verdict")).to_have_text(f"{count} matches in all")

    def test_a_failed_request_is_asked_again(self, page, site):
        page.route("**/v1/profile*", lambda route: route.fulfill(status=500))
        site.open(page, "q=a+cat&all=true")
        with page.expect_response("**/v1/profile*"):
            first_hit(page).locator(".screen").click()
        expect(page.locator("#toast")).to_contain_text("The server failed (500)")
        page.keyboard.press("Escape")
        page.unroute_all(behavior="wait")
        first_hit(page).locator(".screen").click()
        expect(page.locator("#player-strip svg")).to_be_visible()

    def test_the_words_that_mattered_are_not_little_ones(self, page, site):
        site.open(page, "q=a+cup+of+coffee+on+a+table")
        first_hit(page).locator(".screen").click()
        words = page.locator(".shares li")
        expect(words.filter(has_text="coffee")).to_have_count(1)
        assert set(words.all_inner_texts()) <= {"cup", "coffee", "table"}

    def test_a_page_without_its_key_says_what_to_do(self, page, site):
        site.open(page)
        wait_until(page, "() => localStorage.getItem('kinodex key')")
        page.evaluate("localStorage.clear()")
        page.reload()
        expect(page.locator("#unreachable")).to_contain_text("kinodex serve")
