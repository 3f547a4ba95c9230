import re

import pytest
from playwright.sync_api import expect

from page_tests.steps import (
    SHOWN_VIDEO,
    button,
    drag_along,
    first_hit,
    pause,
    play,
    search,
    wait_until,
    wait_until_past,
)

PLAYER = f"#screen {SHOWN_VIDEO}"
# So slow that a test is over before the first seconds of a video are.
CRAWL = "addEventListener('loadedmetadata', ({ target }) => target.playbackRate = window.rate ?? 0.0625, true)"


class TestPlayer:
    def test_back_closes_it_and_closing_leaves_no_step_behind(self, page, site):
        site.open(page, "q=a+cat")
        search(page, "a rocket").locator(".screen").click()
        expect(page.locator(PLAYER)).to_be_visible()
        page.go_back()
        expect(page.locator("#player")).to_be_hidden()
        expect(page.locator("#screen video")).to_have_count(0)
        expect(page.get_by_role("searchbox")).to_have_value("a rocket")
        expect(first_hit(page).locator(".screen")).to_be_focused()
        page.keyboard.press("Enter")
        button(page.locator("#player"), "Close").click()
        wait_until(page, "() => !history.state.dialog")
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("a cat")

    def test_it_never_shows_the_first_frame_of_the_file(self, page, site):
        page.add_init_script(
            """window.shown = [];
            new MutationObserver((changes) => {
                for (const { target } of changes) {
                    if (target.matches("#screen video")) shown.push([target.currentTime, target.seeking]);
                }
            }).observe(document, { subtree: true, attributeFilter: ["class"] });"""
        )
        play(page, site, "q=a+cup+of+coffee")
        seconds, is_seeking = wait_until(page, "() => shown[0]")
        assert seconds >= 6
        assert not is_seeking

    def test_ac3_is_heard(self, page, site):
        play(page, site, "q=%22surround%22")
        wait_until(page, "(selector) => document.querySelector(selector)?.webkitAudioDecodedByteCount > 0", PLAYER)

    def test_a_transcode_is_fetched_ahead_and_plays_to_the_end(self, page, site):
        page.add_init_script(CRAWL)
        play(page, site, "q=%22hour%22")
        page.locator("#player-strip").click(position={"x": 1, "y": 35})
        wait_until(page, "() => [...document.querySelectorAll('#screen video')][2]?.readyState >= 2")
        assert page.locator(PLAYER).evaluate("video => video.currentTime < video.duration")
        page.evaluate(
            "window.rate = 16; for (const video of document.querySelectorAll('video')) video.playbackRate = 16"
        )
        expect(page.locator("#position")).to_have_text(re.compile(r"(1:00\.\d|0:59\.9) / 1:00\.0"))
        expect(page.locator("#play use")).to_have_attribute("href", "#i-play")

    def test_prores_previews_on_hover(self, page, site):
        site.open(page, "q=an+astronaut")
        first_hit(page).locator(".screen").hover()
        wait_until_past(page, ".hit video[src*=preview]", 0.2)

    def test_a_piece_that_failed_is_tried_again(self, page, site):
        page.route("**/v1/media/**", lambda route: route.abort())
        play(page, site, "q=a+cat")
        note = page.locator("#screen .note")
        expect(note).to_be_visible()
        page.unroute_all(behavior="wait")
        page.keyboard.press(" ")
        wait_until_past(page, PLAYER, 0.1)
        expect(note).to_be_hidden()
        expect(page.locator(PLAYER)).not_to_have_attribute("src", re.compile("preview"))

    def test_a_file_that_cannot_be_played_gives_its_reason(self, page, site):
        site.open(page)
        for name, badge, reason in (
            ("touched", "Changed", "date has changed"),
            ("replaced", "Replaced", "edited or replaced"),
            ("deleted", "Deleted or moved", "deleted, moved or renamed"),
        ):
            hit = search(page, f'"{name}"')
            expect(hit.locator(".note")).to_have_text(badge)
            hit.locator(".screen").click()
            expect(page.locator(".notice")).to_contain_text(reason)
            expect(button(page.locator(".notice"), "Scan its folder again")).to_be_visible()
            page.keyboard.press("Escape")

    def test_an_offline_file_names_its_drive_until_that_is_back(self, page, site, places):
        play(page, site, "q=galaxies+in+deep+space")
        expect(first_hit(page)).to_contain_text("Offline: Red Drive")
        expect(page.locator(".notice")).to_contain_text("Connect Red Drive")
        (places.top / "unplugged").rename(places.top / "Red Drive")
        try:
            button(page, "Try again").click()
            wait_until_past(page, PLAYER, 0.1)
            expect(first_hit(page).locator(".note")).to_have_count(0)
        finally:
            (places.top / "Red Drive").rename(places.top / "unplugged")

    def test_the_strip_is_dragged_and_there_are_volume_and_full_screen(self, page, site):
        page.add_init_script(CRAWL)
        play(page, site, "q=a+rocket")
        pause(page)
        drag_along(page, page.locator("#player-strip"), 0.1, 0.5, 0.8)
        expect(page.locator("#position")).to_have_text("0:07.2 / 0:09.0")
        page.mouse.up()
        assert wait_until_past(page, PLAYER, 7) == pytest.approx(7.2, abs=0.05)
        page.locator("[data-end=start]").hover()
        page.mouse.down()
        drag_along(page, page.locator("#player-strip"), 2 / 9)
        page.mouse.up()
        expect(page.locator("#mark-in")).to_have_text("In 0:02.0")
        page.get_by_label("Volume").fill("0.25")
        button(page, "Mute").click()
        assert page.locator(PLAYER).evaluate("video => [video.volume, video.muted]") == [0.25, True]
        button(page, "Full screen").click()
        expect(page.locator("#stage:fullscreen #player-strip")).to_be_visible()
        page.keyboard.press("f")
        expect(page.locator(":fullscreen")).to_have_count(0)
