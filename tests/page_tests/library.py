import footage
from playwright.sync_api import expect

from page_tests.fixtures import HOSTILE
from page_tests.steps import button, first_hit, go_to, search


def choose_folder(page, folder):
    field = page.get_by_label("Folder", exact=True)
    expect(field).not_to_have_value("")
    field.fill(str(folder.parent))
    page.keyboard.press("Enter")
    button(page.locator("#folders"), folder.name).click()
    expect(field).to_have_value(str(folder))


class TestLibrary:
    def test_a_first_visit_needs_no_terminal(self, page, new_site, places):
        new_site.open(page)
        choose_folder(page, places.footage)
        expect(page.locator("#videos-here")).to_have_text("4 videos here")
        button(page, "Index this folder").click()
        expect(page.locator("#toast")).to_contain_text("Indexed 4 new videos")
        expect(search(page, "a cat")).to_contain_text(HOSTILE)
        go_to(page, "Library")
        expect(page.locator("#problems")).to_contain_text("incomplete MP4")

    def test_a_job_that_is_stopped_leaves_its_files_waiting(self, page, new_site, tmp_path):
        for number in range(8):
            footage.video(tmp_path / f"card/{number}.mp4", [("clock", 0.3)], size=(64 + 2 * number, 48))
        before = new_site.api("GET", "library")["videos"]
        new_site.open(page, "view=library")
        choose_folder(page, tmp_path / "card")
        button(page, "Index this folder").click()
        button(page, "Stop").click()
        expect(page.locator("#toast")).to_contain_text("Stopped after")
        left = 8 + before - new_site.api("GET", "library")["videos"]
        assert left > 1
        page.reload()
        expect(page.locator("#waiting")).to_contain_text(f"{left} files are waiting")
        expect(page.locator("#problems .tag.waiting")).to_have_count(left)
        expect(page.locator("#roots")).to_contain_text(str(tmp_path / "card"))
        button(page, "Go on indexing").click()
        expect(page.locator("#toast")).to_contain_text("Indexed")
        expect(page.locator("#totals b").first).to_have_text(str(before + 8))
        expect(page.locator("#problems .tag.waiting")).to_have_count(0)

    def test_a_collection_follows_a_folder_that_is_renamed(self, page, new_site, tmp_path):
        footage.video(tmp_path / "before/garden.mp4", [("flower", 2)])
        new_site.open(page, "view=library")
        choose_folder(page, tmp_path / "before")
        button(page, "Index this folder").click()
        expect(page.locator("#toast")).to_contain_text("Indexed 1 new video")
        go_to(page, "Search")
        button(search(page, '"garden"'), "Collect").click()
        expect(page.locator("#collected")).to_have_text("1")
        (tmp_path / "before").rename(tmp_path / "after")
        go_to(page, "Library")
        choose_folder(page, tmp_path / "after")
        button(page, "Index this folder").click()
        expect(page.locator("#toast")).to_contain_text("Recognised 1 file")
        button(page, "Collection").click()
        expect(page.locator(".piece .folder")).to_have_text("after")
        page.get_by_label("Export as").select_option("csv")
        with page.expect_download() as download:
            button(page, "Export").click()
        assert str(tmp_path / "after/garden.mp4") in download.value.path().read_text()

    def test_a_file_that_was_touched_is_scanned_from_the_player(self, page, new_site, tmp_path):
        file = footage.video(tmp_path / "desk/launch.mp4", [("rocket", 2)])
        new_site.open(page, "view=library")
        choose_folder(page, file.parent)
        button(page, "Index this folder").click()
        expect(page.locator("#toast")).to_contain_text("Indexed 1 new video")
        footage.settle(file)
        new_site.open(page, "q=%22launch%22")
        first_hit(page).locator(".screen").click()
        button(page, "Scan its folder again").click()
        expect(page.locator("#screen video:not(.unseen)")).to_be_visible()

    def test_a_broken_link_is_listed_with_its_folder(self, page, site):
        site.open(page, "view=library")
        row = page.locator("#problems li", has_text="link.mp4")
        expect(row.locator(".folder")).to_have_text("Card B / DCIM")
        expect(row.locator(".tag")).to_have_text("failed")

    def test_a_folder_is_told_to_stop_a_stage(self, page, site, places):
        site.open(page, "view=library")
        chips = page.locator("#roots li", has_text="Interviews").locator(".chip")
        chips.filter(has_text="text on screen").click()
        expect(chips).to_have_text(["faces"])
        assert site.api("GET", "library")["stages"][str(places.top / "Interviews")] == ["faces"]
