"""What the server says of the library's files: where they are, what waits, and why one cannot be opened."""

import io
import os
import shutil
import time

import footage
import numpy as np
import pytest
import soundtracks
from fastapi.testclient import TestClient
from PIL import Image

from kinodex import KinodexError
from kinodex.indexing.options import IndexOptions
from kinodex.server.app import create_app


@pytest.fixture
def api(library):
    with TestClient(create_app(library), base_url="http://localhost/api/v1") as client:
        yield client


def finished(api, job):
    while job["state"] in ("running", "cancelling"):
        time.sleep(0.05)
        job = api.get(f"/jobs/{job['id']}").json()
    return job


def short(path, seconds=1):
    return footage.video(path, [("china", seconds)])


def test_a_file_that_cannot_be_opened_says_why(library, api, tmp_path):
    kinds = ["touched", "replaced", "deleted", "unplugged", "there"]
    files = {kind: short(tmp_path / kind / "a.mp4", 1 + number / 10) for number, kind in enumerate(kinds)}
    library.index(*(file.parent for file in files.values()))
    ids = {kind: library.video(file).id for kind, file in files.items()}
    os.utime(files["touched"], (1, 1))
    files["replaced"].write_text("a secret")
    files["deleted"].unlink()
    shutil.rmtree(files["unplugged"].parent)
    assert api.get(f"/videos/{ids.pop('there')}").json()["trouble"] is None
    for kind, video_id in ids.items():
        trouble = api.get(f"/videos/{video_id}").json()["trouble"]
        assert (trouble["kind"], "Connect" in trouble["message"]) == (kind, kind == "unplugged")
        assert trouble["rescan"] == (None if kind == "unplugged" else str(tmp_path / kind))
        for route in (f"/media/{video_id}", f"/media/{video_id}/preview?start=0&end=1"):
            reply = api.get(route)
            assert (reply.status_code, trouble["message"] in reply.json()["detail"]) == (404, True)
        assert Image.open(io.BytesIO(api.get(f"/videos/{video_id}/frame?time=0.5").content)).format == "JPEG"
    assert api.get("/status").json()["counts"] == {"indexed": 1, "offline": 2, "waiting": 2}


def test_sound_that_a_browser_cannot_play_is_told_and_previewed(library, api, tmp_path):
    tone = soundtracks.tone(500)
    camera = soundtracks.with_sound(tmp_path / "a.mov", footage.frames([("china", 2)]), 10, [[0 * tone], [tone]])
    library.index(camera)
    video_id = library.video(camera).id
    tracks = api.get(f"/videos/{video_id}/tracks").json()
    assert (tracks["codec"], tracks["rate"], tracks["sound_needs_preview"]) == ("h264", 10, True)
    assert tracks["sound"] == [{"codec": "pcm_s16le", "channels": 1, "language": None}] * 2
    preview = footage.save(tmp_path / "preview.mp4", api.get(f"/media/{video_id}/preview?start=0&end=2").content)
    assert (soundtracks.pitches(preview), library.tracks(preview).sound_needs_preview) == ([[500]], False)


def test_the_folders_are_a_tree_whose_tops_have_names_of_their_own(library, api, tmp_path):
    names = [
        "A/DCIM/100/a.mp4",
        "A/DCIM/100/deep/b.mp4",
        "A/DCIM/c.mp4",
        "A/DCIM 2/d.mp4",
        "B/DCIM/e.mp4",
        "loose/f.mp4",
    ]
    content = short(tmp_path / "one.mp4").read_bytes()
    for name in names:
        footage.save(tmp_path / name, content)
    library.index([tmp_path / root for root in ("A/DCIM", "A/DCIM/100", "A/DCIM 2", "B/DCIM", "loose/f.mp4")])
    shutil.rmtree(tmp_path / "B")

    def listed(**parameters):
        folders = api.get("/library/folders", params=parameters).json()["folders"]
        return [
            (each["name"].replace(os.sep, "/"), each["videos"], each["has_folders"], each["online"]) for each in folders
        ]

    tops = [
        ("A/DCIM", 3, True, True),
        ("B/DCIM", 1, False, False),
        ("DCIM 2", 1, False, True),
        ("loose", 1, False, True),
    ]
    assert listed() == tops
    assert listed(path=str(tmp_path / "A/DCIM")) == [("100", 2, True, True)]


def test_the_chosen_keeper_is_remembered_and_the_list_follows_it(library, api, tmp_path):
    first = short(tmp_path / "train/a.mp4")
    second = footage.save(tmp_path / "test/b.mp4", first.read_bytes())
    library.index(first.parent, second.parent)
    assert api.get("/duplicates/drop-list").text == f"{second}\n"
    for keeper, other in ((second, first), (first, second)):
        chosen = api.post("/keepers", json={"path": str(keeper), "instead_of": [str(other)]}).json()
        assert chosen == {"keepers": [str(keeper)]}
        assert api.get("/duplicates/drop-list").text == f"{other}\n"
        assert library.duplicates()[0].keep == str(keeper)
    found = api.get("/duplicates").json()
    assert {path: video["path"] for path, video in found["videos"].items()} == {
        str(each): str(each) for each in (first, second)
    }
    beyond = api.get("/duplicates?offset=1").json()
    assert (beyond["groups"], beyond["count"], beyond["spare_bytes"]) == ([], 1, first.stat().st_size)
    (leak,) = api.get("/leaks", params={"paths": str(second.parent), "against": str(first.parent)}).json()["leaks"]
    assert (leak["query"], leak["path"]) == (str(second), str(first))


def test_duplicates_follow_a_file_that_goes_or_comes_back(library, api, tmp_path):
    original = footage.video(tmp_path / "here/a.mp4")
    twin = footage.save(tmp_path / "drive/b.mp4", original.read_bytes())
    library.index(original.parent, twin.parent)

    def advice():
        return [(group["keep"], group["drop"]) for group in api.get("/duplicates").json()["groups"]]

    assert advice() == [(str(original), [str(twin)])]
    original.parent.rename(tmp_path / "away")
    assert advice() == [(str(twin), [])]
    (tmp_path / "away").rename(original.parent)
    assert advice() == [(str(original), [str(twin)])]
    original.parent.rename(tmp_path / "away")
    footage.save(original, b"the drive is back, with something else in its place")
    assert advice() == []


def test_jobs_report_progress_and_can_be_cancelled(library, api, tmp_path):
    for number in range(12):
        footage.video(tmp_path / f"in/{number}.mp4", [("china", 1 + number / 10)])

    job = api.post("/jobs", json={"paths": [str(tmp_path / "in")]}).json()
    assert api.post("/jobs", json={}).status_code == 409
    assert finished(api, api.delete(f"/jobs/{job['id']}").json())["state"] == "cancelled"
    counts = api.get("/status").json()["counts"]
    assert (sum(counts.values()), counts["waiting"] > 0) == (12, True)
    done = finished(api, api.post("/jobs", json={}).json())
    assert (done["state"], done["report"]["stage_done"]) == ("done", done["report"]["stage_total"])
    assert api.get("/status").json()["counts"] == {"indexed": 12}


def test_a_folder_outlasts_a_job_that_never_began_and_a_broken_link_is_listed(library, api, tmp_path, monkeypatch):
    def fail(*_):
        raise KinodexError("The download broke off.")

    waiting = short(tmp_path / "in/a.mp4")
    short(tmp_path / "in/skip.mp4")
    link = tmp_path / "in/link.mp4"
    link.symlink_to(tmp_path / "gone.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(IndexOptions, "check", fail)
        job = api.post("/jobs", json={"paths": [str(tmp_path / "in")], "exclude": ["skip*"]}).json()
        assert finished(api, job)["error"] == "The download broke off."
    assert [(file["path"], file["state"]) for file in api.get("/status").json()["files"]] == [(str(waiting), "waiting")]
    finished(api, api.post("/jobs", json={}).json())
    (failed,) = api.get("/status?state=failed").json()["files"]
    assert (failed["path"], "broken link" in failed["reason"]) == (str(link), True)


def test_a_frame_is_the_one_on_screen_then_though_it_came_long_before(library, tmp_path):
    shades = [np.full((120, 160, 3), shade, np.uint8) for shade in (40, 120, 200)]
    slides = footage.write(tmp_path / "slides.mp4", shades, times=[0, 5, 10], options={"bf": "0"})
    shown = [np.mean(library.frame(slides, at)) for at in (0, 4, 5, 9, 10.09)]
    assert shown == pytest.approx([40, 40, 120, 120, 200], abs=4)
