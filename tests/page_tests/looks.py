import pytest
from playwright.sync_api import expect

from page_tests.steps import button, go_to

# WCAG's ratio, for each text that lies on a plain colour.
_FAINT_TEXTS = """() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const luminance = (colour) => {
        const [red, green, blue] = channels(colour).map((value) => linear(value / 255));
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    const ground = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour.startsWith("rgb(") ? colour : ground(element.parentElement);
    };
    const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    const contrast = (element) => {
        const ratio = luminance(getComputedStyle(element).color) / luminance(ground(element));
        return Math.max(ratio, 1 / ratio);
    };
    const shown = [...document.body.querySelectorAll("*")].filter((each) => each.checkVisibility() && hasText(each));
    return shown.filter((each) => contrast(each) < 4.5).map((each) => `${each.textContent}: ${contrast(each)}`);
}"""
_OVERLAPS = """(controls) => {
    const boxes = controls.map((control) => control.getBoundingClientRect());
    const meet = (one, other) => one.left < other.right - 1 && other.left < one.right - 1
        && one.top < other.bottom - 1 && other.top < one.bottom - 1;
    const covered = controls.filter((_, at) => boxes.slice(at + 1).some((box) => meet(box, boxes[at])));
    return covered.map((each) => each.outerHTML);
}"""


def check(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(_FAINT_TEXTS) == []
    assert page.locator("header a, header button").evaluate_all(_OVERLAPS) == []
    overflowing = "all => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.id)"
    assert page.locator("html, dialog[open]").evaluate_all(overflowing) == []


class TestLooks:
    @pytest.fixture(autouse=True)
    def narrow(self, page):
        page.set_viewport_size({"width": 320, "height": 640})

    def test_each_view_is_legible_at_320_pixels(self, page, site):
        site.open(page)
        for view, ready in (
            ("Duplicates", ".files .tag.drop"),
            ("Library", ".tag.failed"),
            ("Trace", "#drop-zone.roomy"),
            ("People", "#people-status:not(:empty)"),
            ("Search", ".idle"),
        ):
            go_to(page, view)
            expect(page.locator(ready).first).to_be_visible()
            check(page)

    def test_so_are_hits_filters_and_dialogs(self, page, site):
        site.open(page, "q=a+cat&min_duration=2s")
        expect(page.locator(".hit").first).to_be_visible()
        button(page, "Filters").click()
        check(page)
        page.locator(".hit .screen").first.click()
        expect(page.locator(".frames")).to_be_visible()
        check(page)
        assert page.locator("#stage button, #stage input, #position").evaluate_all(_OVERLAPS) == []
        page.keyboard.press("Escape")
        button(page, "Collection").click()
        expect(page.locator("#no-moments")).to_be_visible()
        check(page)
