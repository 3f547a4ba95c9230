"""What a user does, and what to wait for afterwards."""

import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

SHOWN_VIDEO = "video:not(.unseen)"
_WHEN_TRUE = """([source, argument]) => new Promise((resolve, reject) => {
    const deadline = Date.now() + 60000;
    const look = () => {
        const answer = (%s)(argument);
        if (answer) resolve(answer);
        else if (Date.now() > deadline) reject(new Error(`Never true: ${source}`));
        else setTimeout(look, 30);
    };
    look();
})"""


def wait_until(page, condition, argument=None):
    """Playwright's own way needs `eval`, which the page forbids."""
    return page.evaluate(_WHEN_TRUE % condition, [condition, argument])


def wait_until_past(page, selector, seconds):
    condition = "([selector, seconds]) => [document.querySelector(selector)?.currentTime].find((at) => at > seconds)"
    return wait_until(page, condition, [selector, seconds])


def button(holder, name):
    return holder.get_by_role("button", name=name, exact=True)


def asked(page):
    return parse_qs(urlsplit(page.url).query)


def first_hit(page):
    expect(page.locator("#hits")).to_have_attribute("aria-busy", "false")
    return page.locator(".hit").first


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_response(re.compile("v1/search")):
        page.keyboard.press("Enter")
    return first_hit(page)


def play(page, site, query):
    """Opens the first hit of a search in the player."""
    site.open(page, query)
    first_hit(page).locator(".screen").click()
    expect(page.locator("#position")).to_contain_text("/")


def pause(page):
    expect(page.locator("#play use")).to_have_attribute("href", "#i-pause")
    button(page.locator("#player"), "Play or pause").click()


def drag_along(page, strip, *shares):
    """Leaves the mouse's button down."""
    box = strip.bounding_box()
    for number, share in enumerate(shares):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 0.7 * box["height"])
        if number == 0:
            page.mouse.down()


def go_to(page, view):
    page.get_by_role("link", name=view, exact=True).click()
