import io
import os
import tempfile
import time
import zipfile

import av
import footage
import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import settings
from PIL import Image

from kinodex import Library
from kinodex.models.card import ASSETS
from kinodex.server import guard
from kinodex.server.app import create_app


def client_for(library, token=None):
    return TestClient(create_app(library, token), base_url="http://127.0.0.1:8765/api/v1")


@pytest.fixture(scope="module")
def api(indexed):
    with client_for(indexed) as client:
        yield client


@pytest.fixture(scope="module")
def cat(api):
    return api.get("/search", params={"q": "a cat", "k": 3}).json()["hits"][0]


def test_search_is_the_librarys(api, indexed, cat):
    assert cat == vars(indexed.search("a cat", k=3)[0])
    assert api.get("/search", params={"like": cat["thumbnail_id"]}).json()["hits"][0]["path"] == cat["path"]
    steps = api.get("/profile", params={"video_id": cat["video_id"], "q": "a cat"}).json()["steps"]
    assert max(steps, key=lambda step: step["score"])["start"] == cat["start"]


def test_uploads_are_searched_limited_and_removed(api, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert api.post("/search", content=(ASSETS / "pictures/rocket.jpg").read_bytes()).json()["hits"][0]["start"] == 3
    assert api.post("/search", content=footage.BUNNY.read_bytes()).json()["hits"][0]["path"].endswith("bunny.mp4")
    (copy,) = api.post("/copies", content=footage.BUNNY.read_bytes()).json()["copies"]
    assert (copy["query"], copy["is_copy"]) == ("upload", True)
    junk = api.post("/search", content=b"junk")
    assert (junk.status_code, "the upload: not a video" in junk.json()["detail"]) == (422, True)
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 10)
    assert [api.post("/search", content=body).status_code for body in (bytes(11), iter([bytes(6)] * 2))] == [413, 413]
    assert not os.listdir(tmp_path)


def test_media_by_ranges_previews_and_thumbnails(api, cat):
    whole, media = open(cat["path"], "rb").read(), f"/media/{cat['video_id']}"  # noqa: SIM115
    assert api.get(media).content == whole
    for asked, wanted in (("5-9", whole[5:10]), ("100-", whole[100:]), ("-7", whole[-7:])):
        part = api.get(media, headers={"Range": f"bytes={asked}"})
        assert (part.status_code, part.content) == (206, wanted)
    assert api.get(media, headers={"Range": f"bytes={len(whole)}-"}).status_code == 416
    with av.open(io.BytesIO(api.get(f"{media}/preview?start=3&end=5").content)) as preview:
        assert len(list(preview.decode(video=0))) == 20
    width, height = Image.open(io.BytesIO(api.get(f"/thumbnails/{cat['thumbnail_id']}").content)).size
    assert width / height == pytest.approx(4 / 3, abs=0.01)


def test_export_and_describe(api, cat):
    reply = api.post("/export", json={"moments": [cat, cat], "format": "clips"})
    assert len(zipfile.ZipFile(io.BytesIO(reply.content)).namelist()) == 2
    assert api.post("/export", json={"moments": [cat], "format": "edl"}).text.startswith("TITLE: kinodex")
    assert "cat" in api.get("/describe", params={"video_id": cat["video_id"]}).json()["passages"][0]["text"]
    ranked = api.post("/describe", json={"video_id": cat["video_id"], "captions": ["a bus", "a cat"]}).json()
    assert ranked["captions"][0]["caption"] == "a cat"


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/search", 400, "query is empty"),
        ("/search?q=a&k=0", 422, "k: "),
        ("/search?q=a&since=01/02/2024", 400, "either way round"),
        ("/search?q=a&path=%00", 400, "cannot be the name"),
        ("/search?q=a&path=memory://somewhere", 400, "command line"),
        ("/media/999", 404, "no video 999"),
        ("/thumbnails/999999", 404, "no frame"),
        ("/media/1/preview?start=0&end=999", 400, "60 s at most"),
        ("/jobs/5", 404, "no job"),
    ],
)
def test_a_bad_request_names_its_cause(api, path, status, cause):
    reply = api.get(path)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test:8765"},
        {"Host": "127.0.0.1.rebound.test"},
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_neither_read_nor_start_a_job(api, headers):
    assert api.get("/library", headers=headers).status_code == 403
    assert api.post("/jobs", json={}, headers=headers).status_code == 403
    assert api.get("/jobs").json() == {"jobs": []}


def test_a_file_that_was_replaced_is_not_served(library, tmp_path):
    library.index(video := footage.video(tmp_path / "a.mp4"))
    video.write_text("a secret")
    with client_for(library) as api:
        assert api.get("/media/1").status_code == 404


def test_duplicates_follow_a_file_that_goes_or_comes_back(library, tmp_path):
    original = footage.video(tmp_path / "here/a.mp4")
    twin = footage.save(tmp_path / "drive/b.mp4", original.read_bytes())
    library.index(original.parent, twin.parent)
    with client_for(library) as api:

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


def test_jobs_report_progress_and_can_be_cancelled(library, tmp_path):
    for number in range(12):
        footage.video(tmp_path / f"in/{number}.mp4", [("china", 1 + number / 10)])

    def finished(job):
        while job["state"] in ("running", "cancelling"):
            time.sleep(0.05)
            job = api.get(f"/jobs/{job['id']}").json()
        return job

    with client_for(library) as api:
        job = api.post("/jobs", json={"paths": [str(tmp_path / "in")]}).json()
        assert api.post("/jobs", json={}).status_code == 409
        assert finished(api.delete(f"/jobs/{job['id']}").json())["state"] == "cancelled"
        done = finished(api.post("/jobs", json={"paths": [str(tmp_path / "in")]}).json())
        assert (done["state"], done["report"]["stage_done"]) == ("done", done["report"]["stage_total"])
        assert api.get("/status").json()["counts"] == {"indexed": 12}


@pytest.fixture(scope="module")
def schema(tmp_path_factory, tiny_model):
    """Jobs are left to their own test: a made-up path such as / would have the whole machine indexed."""
    folder = tmp_path_factory.mktemp("fuzzed")
    with Library(folder / "library") as library:
        library.index(footage.video(folder / "a.mp4"), model=tiny_model())
        app = create_app(library)
        app.state.previews = folder
        app.state.jobs._run = lambda job, _: setattr(job, "state", "done")
        app.state.real_describe, library.describe = (
            library.describe,
            lambda path, quick: app.state.real_describe(path, quick=True),
        )
        yield schemathesis.openapi.from_dict(app.openapi()), TestClient(app, base_url="http://localhost")


def test_no_request_that_schemathesis_makes_is_a_server_error(schema):
    from hypothesis import given

    document, client = schema
    tried = []
    for operation in (found.ok() for found in document.get_all_operations()):
        for mode in schemathesis.GenerationMode:
            if mode.is_positive or operation.query or operation.path_parameters:

                @given(operation.as_strategy(generation_mode=mode))
                @settings(max_examples=12)
                def ask(case):
                    request = case.as_transport_kwargs(base_url="http://localhost")
                    body = (
                        {"content": request["data"]}
                        if isinstance(request.get("data"), bytes)
                        else {"json": request.get("json")}
                    )
                    reply = client.request(request["method"], request["url"], params=request["params"], **body)
                    tried.append(reply.status_code)
                    assert reply.status_code < 500

                ask()
    assert {200, 400, 404, 422} <= set(tried)
