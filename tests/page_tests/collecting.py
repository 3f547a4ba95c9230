import json

import opentimelineio as otio
import pytest
from playwright.sync_api import expect

from page_tests.playing import CRAWL, PLAYER
from page_tests.steps import button, first_hit, pause, play, search, wait_until_past


def open_drawer(page):
    button(page, "Collection").click()
    return page.locator("#collection")


def stored_spans(site):
    (only,) = site.api("GET", "collections")["collections"]
    return [(each["start"], each["end"]) for each in site.api("GET", f"collections/{only['id']}")["moments"]]


def moment(site, text, start, end, **filters):
    (hit,) = site.api("GET", "search", params={"text": text, "k": 1, **filters})["hits"]
    fields = {name: hit[name] for name in ("video_id", "thumbnail_id", "path", "time", "query")}
    return fields | {"start": start, "end": end}


def export(page, format, target):
    page.get_by_label("Export as").select_option(format)
    with page.expect_download() as download:
        button(page, "Export").click()
    download.value.save_as(target)
    return target


def type_time(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Tab")


class TestCollections:
    @pytest.fixture(autouse=True)
    def none_is_left(self, site):
        yield
        for each in site.api("GET", "collections")["collections"]:
            site.api("DELETE", f"collections/{each['id']}")

    def test_search_play_trim_and_export_by_keyboard(self, page, site, tmp_path):
        site.open(page)
        search(page, "a rocket")
        assert page.url == f"{site.origin}/?q=a+rocket"
        page.add_init_script(CRAWL.replace("0.0625", "0.25"))
        page.reload()
        expect(page.locator(".hit .strip svg").first).to_be_visible()
        for key in ("/", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        assert wait_until_past(page, PLAYER, 3.3) < 5
        for key in (" ", "i", "c"):
            page.keyboard.press(key)
        expect(page.locator("#why")).to_contain_text("rocket")
        page.keyboard.press("Escape")
        open_drawer(page)
        start = float(page.get_by_label("In, in seconds").input_value())
        page.get_by_label("Out, in seconds").fill("7.5")
        (clip,) = otio.adapters.read_from_file(str(export(page, "otio", tmp_path / "cut.otio"))).find_clips()
        assert start > 3.2
        assert clip.source_range.start_time.to_seconds() == pytest.approx(start, abs=0.051)
        assert clip.source_range.end_time_exclusive().to_seconds() == 7.5

    def test_in_and_out_are_typed_in_any_order_and_stay_within_the_video(self, page, site):
        twelve_seconds = moment(site, '"walk"', 2, 6, min_duration="11")
        site.api("POST", "collections", json={"name": "Trim", "moments": [twelve_seconds]})
        site.open(page)
        drawer = open_drawer(page)
        type_time(page, "In, in seconds", "8")
        type_time(page, "Out, in seconds", "0:11")
        for typed, refusal in (("90", "The video ends at 0:12.0"), ("-1", "Write a time as"), ("", "Write a time as")):
            type_time(page, "Out, in seconds", typed)
            expect(drawer.locator(".refusal")).to_contain_text(refusal)
            expect(page.get_by_label("Out, in seconds")).to_have_value("11")
        expect(page.locator("#collection-size")).to_have_text("1 piece · 0:03.0")
        assert stored_spans(site) == [(8, 11)]

    def test_one_hit_gives_several_pieces_which_are_reordered_and_undone(self, page, site):
        page.add_init_script(CRAWL)
        play(page, site, "q=a+rocket")
        pause(page)
        page.keyboard.press("c")
        page.locator("#player-strip").focus()
        for key in ("ArrowRight",) * 4 + ("i", "c"):
            page.keyboard.press(key)
        expect(page.locator(".pieces div")).to_have_count(2)
        page.keyboard.press("Escape")
        drawer = open_drawer(page)
        first, second = stored_spans(site)
        assert first == (3, 6)
        assert second == (pytest.approx(7.3, abs=0.31), 9)
        expect(drawer.locator(".piece img")).to_have_count(2)
        assert len(set(drawer.locator(".piece img").evaluate_all("images => images.map(image => image.src)"))) == 2
        button(drawer, "Move earlier").last.press("Enter")
        expect(button(drawer, "Move earlier").first).to_be_focused()
        assert stored_spans(site) == [second, first]
        button(drawer, "Clear").click()
        button(page.locator("#toast"), "Undo").click()
        expect(drawer.locator(".piece")).to_have_count(2)
        page.keyboard.press("Control+z")
        expect(page.get_by_label("In, in seconds").first).to_have_value("3")

    def test_there_are_several_and_another_browser_origin_sees_them(self, page, site):
        site.open(page, "q=a+cat")
        button(first_hit(page), "Collect").click()
        drawer = open_drawer(page)
        button(drawer, "New").click()
        expect(page.get_by_label("Name of this collection")).to_be_focused()
        page.keyboard.type("<b>Space</b>\n")
        expect(page.locator("#collections option")).to_have_text(["Collection 1", "<b>Space</b>"])
        page.keyboard.press("Escape")
        button(search(page, "galaxies in deep space"), "Collect").click()
        expect(page.locator("#collected")).to_have_text("1")
        page.evaluate("localStorage.clear()")
        site.open(page)
        open_drawer(page)
        page.get_by_label("Open collection").select_option(label="<b>Space</b>")
        expect(drawer.locator(".piece .note")).to_have_text("Offline")
        button(drawer, "Delete this collection").click()
        expect(page.get_by_label("Name of this collection")).to_have_value("Collection 1")
        button(page.locator("#toast"), "Undo").click()
        expect(drawer.locator(".piece .name")).to_have_text("space.mp4")

    def test_what_another_tab_added_is_not_lost(self, page, site):
        made = site.api("POST", "collections", json={"name": "Shared", "moments": [moment(site, "a cat", 0, 1)]})
        site.open(page, "q=a+rocket")
        expect(page.locator("#collected")).to_have_text("1")
        moments = [*made["moments"], moment(site, "a cat", 1, 2)]
        site.api("PUT", f"collections/{made['id']}", json={"revision": made["revision"], "moments": moments})
        button(first_hit(page), "Collect").click()
        expect(page.locator("#collected")).to_have_text("3")
        assert stored_spans(site) == [(0, 1), (1, 2), (3, 6)]
        drawer = open_drawer(page)
        page.get_by_label("In, in seconds").first.fill("0.5")
        page.keyboard.press("Tab")
        expect(page.locator("#collection-size")).to_contain_text("0:04.5")
        site.api("POST", "collections", json={"name": "Other", "moments": [moment(site, "a cat", 2, 3)]})
        site.api("DELETE", f"collections/{made['id']}")
        button(drawer, "Clear").click()
        expect(page.locator("#toast")).to_have_text("Shared has been deleted in another tab.")
        assert stored_spans(site) == [(2, 3)]

    def test_a_collection_that_the_browser_kept_moves_into_the_library(self, page, site):
        key = f"kinodex collection {site.api('GET', 'library')['folder']}"
        kept = json.dumps([moment(site, "a cat", 0.5, 90), moment(site, "a cat", 1, 2) | {"path": "/another.mp4"}])
        page.goto(site.origin)
        page.evaluate("([key, kept]) => localStorage.setItem(key, kept)", [key, kept])
        site.open(page)
        expect(page.locator("#collected")).to_have_text("1")
        expect(page.locator("#toast")).to_contain_text("no longer there: another.mp4")
        assert page.evaluate("key => localStorage.getItem(key)", key) is None
        assert stored_spans(site) == [(0.5, 9)]
