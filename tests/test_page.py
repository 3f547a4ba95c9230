import re
import shutil

import footage
import opentimelineio as otio
import pytest
from playwright.sync_api import expect, sync_playwright

from kinodex import Library
from kinodex.models.card import ASSETS

HOSTILE = "<img src=x onerror=alert(1)>.mp4"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
PLAYING_FROM = "([selector, seconds]) => document.querySelector(selector)?.currentTime > seconds"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """Any script error, dialog, or request to another address fails the test."""
    with browser.new_context(bypass_csp=False) as context:
        page, troubles = context.new_page(), []
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda message: "Content Security" in message.text and troubles.append(message.text))
        page.on("request", lambda r: re.match(r"(blob:)?http://127\.0\.0\.1|data:", r.url) or troubles.append(r.url))
        yield page
    assert not troubles


@pytest.fixture(scope="module")
def footage_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "footage"
    footage.video(folder / HOSTILE, size=(320, 240))
    footage.video(
        folder / "prores.mov", [("china", 3), ("astronaut", 3)], size=(320, 240), codec="prores", pix_fmt="yuv422p10le"
    )
    for name, size in (("take.mp4", (320, 240)), ("small take.mp4", (240, 180))):
        footage.write(folder / name, footage.scene("camera", 0, 6, size), 15)
    footage.save(folder / "broken.mp4", b"\0\0\0\x18ftypmp42")
    return folder


@pytest.fixture(scope="module")
def site(footage_folder, real_model, serve):
    drive = footage.video(
        footage_folder.parent / "Red Drive" / "space.mp4", [("hubble_deep_field", 3)], size=(320, 240)
    ).parent
    with Library(footage_folder.parent / "library") as library:
        library.index(footage_folder, drive)
    shutil.rmtree(drive)
    return serve(library.folder)


def search(page, text):
    page.get_by_role("searchbox").fill("")
    page.keyboard.type(text)
    with page.expect_response(re.compile("v1/search"), timeout=10_000):
        page.keyboard.press("Enter")
    expect(page.locator("#hits")).to_have_attribute("aria-busy", "false")
    return page.locator(".hit").first


def wait_until_past(page, selector, seconds):
    for _ in range(300):
        if page.evaluate(PLAYING_FROM, [selector, seconds]):
            return page.locator(selector).first.evaluate("video => video.currentTime")
        page.wait_for_timeout(50)
    pytest.fail(f"{selector} did not play")


def test_a_first_visit_needs_no_terminal(page, serve, tmp_path, footage_folder, real_model):
    page.goto(serve(tmp_path / "new"))
    expect(page.get_by_label("Folder", exact=True)).not_to_have_value("")
    page.get_by_label("Folder", exact=True).fill(str(footage_folder.parent))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="footage").click()
    expect(page.locator("#videos-here")).to_have_text("5 videos here")
    page.get_by_role("button", name="Index this folder").click()
    expect(page.locator("#toast")).to_contain_text("Indexed 4 new videos")
    expect(search(page, "a cat")).to_contain_text(HOSTILE)
    page.get_by_role("link", name="Library").click()
    expect(page.locator("#problems")).to_contain_text("incomplete MP4")


def test_search_play_trim_and_export_by_keyboard(page, site, tmp_path):
    page.goto(site)
    search(page, "a rocket")
    assert page.url == f"{site}?q=a+rocket"
    page.reload()
    expect(page.locator(".hit .strip svg").first).to_be_visible()
    for key in ("/", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert wait_until_past(page, "#screen video", 3.3) < 5
    expect(page.locator("#why")).to_contain_text("rocket")
    for key in (" ", "i", "c", "Escape"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Collection").click()
    start = float(page.get_by_label("In, in seconds").input_value())
    page.get_by_label("Out, in seconds").fill("7.5")
    page.get_by_label("Export as").select_option("otio")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    download.value.save_as(tmp_path / "cut.otio")
    (clip,) = otio.adapters.read_from_file(str(tmp_path / "cut.otio")).find_clips()
    assert start > 3.2
    assert clip.source_range.start_time.to_seconds() == pytest.approx(start, abs=0.051)
    assert clip.source_range.end_time_exclusive().to_seconds() == 7.5


def test_prores_previews_on_hover_and_an_offline_file_names_its_drive(page, site):
    page.goto(site)
    search(page, "an astronaut").locator(".screen").hover()
    wait_until_past(page, ".hit video[src*=preview]", 0.2)
    expect(search(page, "galaxies in deep space")).to_contain_text("Offline: Red Drive")
    search(page, "a giraffe eats leaves from a tall tree")
    expect(page.locator("#verdict")).to_contain_text("Nothing matches well")


def test_a_picture_more_like_this_and_filters(page, site):
    page.goto(site)
    page.locator("#file").set_input_files(ASSETS / "pictures/coffee.jpg")
    expect(page.locator(".hit").first).to_contain_text("0:06.0 \u2013 0:09.0")
    search(page, "")
    page.get_by_role("button", name="More like this").first.click()
    expect(page).to_have_url(re.compile(r"like=\d+$"))
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("At most").fill("4s")
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_have_count(1)


@pytest.mark.parametrize(("kind", "holder"), [("drop", "dataTransfer"), ("paste", "clipboardData")])
def test_a_picture_is_dropped_or_pasted(page, site, kind, holder):
    page.goto(site)
    search(page, "a cat")
    page.evaluate(
        """([kind, holder, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "cup.jpg", { type: "image/jpeg" }));
            dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, { [holder]: transfer }));
        }""",
        [kind, holder, list((ASSETS / "pictures/coffee.jpg").read_bytes())],
    )
    expect(page.locator(".hit").first).to_contain_text("0:06.0 \u2013 0:09.0")


def test_duplicates_play_in_step_and_every_view_fits_a_phone(page, site):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{site}&view=duplicates")
    page.locator("#comparison").get_by_role("button", name="Play or pause").click()
    wait_until_past(page, ".pair video", 1.5)
    one, other = page.locator(".pair video").evaluate_all("videos => videos.map(video => video.currentTime)")
    assert one == pytest.approx(other, abs=0.7)
    for view, ready in (("view=duplicates", ".pair"), ("view=library", "#problems li"), ("q=a+cat", ".hit")):
        page.goto(f"{site}&{view}")
        expect(page.locator(ready).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_marks_every_match_and_folded_copies(page, site):
    page.goto(site)
    expect(search(page, "a man with a camera on a tripod")).to_contain_text("also in 1 file")
    search(page, "a cat").get_by_role("button", name="Not this").click()
    expect(page).to_have_url(re.compile(r"q=a\+cat&wrong=\d+$"))
    expect(page.locator("#verdict")).to_contain_text("Nothing matches well")
    page.get_by_role("button", name="Forget 1 mark").click()
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("How many").select_option("Every match")
    expect(page.locator(".hit")).to_have_count(1)
    expect(page.locator(".hit")).to_contain_text("0:00.0 \u2013 0:03.0")
