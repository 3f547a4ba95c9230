import re

import pytest
from playwright.sync_api import expect

from page_tests.steps import SHOWN_VIDEO, asked, button, first_hit, wait_until

_TIMES_ONCE_PAST = """([selector, seconds]) => {
    const times = [...document.querySelectorAll(selector)].map((video) => video.currentTime);
    return times.length === 2 && times[0] > seconds && times;
}"""


def times_once_past(page, seconds):
    return wait_until(page, _TIMES_ONCE_PAST, [f".pair {SHOWN_VIDEO}", seconds])


def seconds_in(text):
    return [float(each) for each in re.findall(r"0:(\d\d\.\d)", text)]


def open_group(page, site, name):
    site.open(page, "view=duplicates")
    page.locator("#groups .entry", has_text=name).click()
    expect(page.locator(".pair")).to_contain_text(name)


def file_rows(page, name):
    return page.locator(".files tbody", has=page.get_by_text(name, exact=True))


class TestTrace:
    def test_an_edit_shows_each_source_with_its_span_side_by_side(self, page, site, places):
        site.open(page)
        page.locator("#file").set_input_files(places.edit)
        expect(page.locator("#trace-status")).to_contain_text("of edit.mp4 is in")
        page.reload()
        take = page.locator("#sources .entry", has=page.get_by_text("take.mp4", exact=True))
        walk = page.locator("#sources .entry", has=page.get_by_text("walk.mp4", exact=True))
        assert seconds_in(take.inner_text()) == pytest.approx([0, 4, 1, 5], abs=0.4)
        assert seconds_in(walk.inner_text()) == pytest.approx([4, 7.7, 0, 3.7], abs=0.4)
        walk.click()
        expect(page.locator(".pair figcaption b")).to_have_text(["edit.mp4", "walk.mp4"])
        button(page.locator("#trace"), "Play or pause").click()
        in_edit, in_source = times_once_past(page, 5.5)
        assert in_edit - in_source == pytest.approx(4, abs=0.7)
        button(page, "Collect the sources").click()
        button(page, "Collection").click()
        expect(page.locator(".piece .name")).to_have_text(["take.mp4", "walk.mp4"])
        button(page, "Delete this collection").click()
        expect(page.locator("#collected")).to_have_text("0")
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Find shots that look like it").click()
        expect(page.locator("#example")).to_contain_text("edit.mp4")
        expect(first_hit(page)).to_be_visible()

    def test_a_hit_leads_to_its_copies(self, page, site):
        site.open(page, "q=a+man+with+a+camera+on+a+tripod")
        first_hit(page).locator(".screen").click()
        page.get_by_role("link", name="Find copies").click()
        expect(page.locator("#sources .name")).to_have_text(["small take.mp4"])
        page.go_back()
        assert "q" in asked(page)


class TestDuplicates:
    def test_a_group_is_one_table_and_its_files_play_in_step(self, page, site):
        open_group(page, site, "take.mp4")
        for fact in ("keep", "320 \u00d7 240", "h264 · 15 fps", "No sound"):
            expect(file_rows(page, "take.mp4")).to_contain_text(fact)
        for fact in ("drop", "footage / chat", "240 \u00d7 180", "the file to keep has all of it"):
            expect(file_rows(page, "small take.mp4")).to_contain_text(fact)
        button(page.locator("#comparison"), "Play or pause").click()
        one, other = times_once_past(page, 1.5)
        assert one == pytest.approx(other, abs=0.7)

    def test_an_excerpt_shows_where_it_lies(self, page, site):
        open_group(page, site, "walk.mp4")
        assert seconds_in(page.locator(".excerpt").inner_text()) == pytest.approx([4, 9], abs=0.3)

    def test_the_keeper_is_chosen_and_the_list_follows(self, page, site, places):
        def drop_list():
            with page.expect_download() as download:
                button(page, "Download the list to drop").click()
            return download.value.path().read_text().splitlines()

        small = str(places.footage / "chat/small take.mp4")
        open_group(page, site, "take.mp4")
        assert small in drop_list()
        page.get_by_label(f"Keep {small}").check()
        expect(file_rows(page, "take.mp4")).to_contain_text("Differs: more detail")
        expect(page.get_by_label(f"Keep {small}")).to_be_focused()
        assert not [path for path in drop_list() if "take" in path.rpartition("/")[2]]
        button(page, "Let Kinodex choose what to keep").click()
        expect(file_rows(page, "small take.mp4").locator(".tag")).to_have_text("drop")

    def test_not_duplicates_and_its_undo(self, page, site):
        open_group(page, site, "take.mp4")
        group = page.locator("#groups .entry", has_text="take.mp4")
        button(page, "These are not duplicates").click()
        expect(group).to_have_count(0)
        button(page.locator("#toast"), "Undo").click()
        expect(group).to_have_count(1)
