import re

from playwright.sync_api import expect

from page_tests.steps import asked, button, first_hit, search


def open_filters(page, site, query):
    site.open(page, query)
    expect(page.get_by_role("searchbox")).to_be_visible()
    button(page, "Filters").click()


class TestFilters:
    def test_folders_are_a_tree_and_two_of_one_name_differ(self, page, site, places):
        open_filters(page, site, "q=a+temple")
        page.locator("#choose-folder").click()
        tree = page.locator("#folder-tree")
        expect(tree.locator(".choice", has_text="DCIM")).to_contain_text(["Card A/DCIM", "Card B/DCIM"])
        button(tree, "Folders in Card A/DCIM").click()
        tree.locator(".choice", has_text="101").click()
        expect(page.locator(".hit .name")).to_have_text(["part of walk.mp4"])
        expect(page.locator(".hit .folder")).to_have_text("Card A / DCIM / 101")
        expect(page.locator("#choose-folder")).to_be_focused()
        assert asked(page)["path"] == [str(places.top / "Card A/DCIM/101")]

    def test_a_date_applies_when_it_is_finished(self, page, site):
        searches = []
        open_filters(page, site, "")
        page.get_by_label("Until").press_sequentially("01022003")
        expect(page.get_by_label("Until")).to_have_value("2003-01-02")
        expect(page.get_by_role("searchbox")).to_have_value("")
        button(page, "Until 2003-01-02").click()
        expect(page.get_by_label("Until")).to_have_value("")
        search(page, "a cat")
        steps = page.evaluate("history.length")
        page.on("request", lambda request: searches.extend(re.findall(r"v1/search.*since=([\d-]+)", request.url)))
        page.get_by_label("From", exact=True).press_sequentially("06302999")
        expect(page.locator("#verdict")).to_have_text("No video is within these filters.")
        expect(page.get_by_label("From", exact=True)).to_be_focused()
        assert searches == ["2999-06-30"]
        assert page.evaluate("history.length") == steps + 1

    def test_a_duration_applies_when_it_is_finished(self, page, site):
        open_filters(page, site, "q=a+cat")
        first_hit(page)
        steps = page.evaluate("history.length")
        page.get_by_label("At most").press_sequentially("4.0s")
        assert "max_duration" not in asked(page)
        page.keyboard.press("Enter")
        expect(page.locator(".hit")).to_have_count(1)
        page.get_by_label("At least").press_sequentially("soon")
        page.keyboard.press("Tab")
        expect(page.locator("#verdict")).to_contain_text("Cannot read 'soon' as a duration")
        assert page.evaluate("history.length") == steps + 2

    def test_folded_filters_show_and_a_half_typed_date_blocks_nothing(self, page, site):
        open_filters(page, site, "q=a+cat&min_duration=8s")
        page.get_by_label("From", exact=True).press_sequentially("063")
        button(page, "Filters").click()
        expect(page.locator("#filters")).to_be_hidden()
        expect(search(page, "a rocket")).to_contain_text("0:03.0 \u2013 0:06.0")
        expect(page.locator("#filters-on")).to_have_text("1")
        expect(page.locator(".chip:visible")).to_have_text(["From an unfinished date: not applied", "At least 8s"])
        button(page, "At least 8s").click()
        expect(page).to_have_url(re.compile(r"\?q=a\+rocket$"))
