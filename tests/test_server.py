import io
import os
import sys
import tempfile
import zipfile

import av
import footage
import pytest
from fastapi.testclient import TestClient
from hypothesis import Phase, settings
from PIL import Image

from kinodex import Library
from kinodex.media.workers import pool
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


def test_pythons_names_and_the_short_ones_mean_the_same(api, videos):
    trip = str(videos / "trip")
    hits = api.get("/search", params={"text": "a cat", "paths": trip}).json()["hits"]
    assert {hit["path"] for hit in hits} == {str(videos / "trip/sights.mkv")}
    assert api.get("/search", params={"q": "a cat", "path": trip}).json()["hits"] == hits
    for name in ("path", "paths"):
        assert api.post("/label", json={"labels": ["a cat"], name: [trip]}).json()["count"] == 1


@pytest.mark.parametrize("wanted", [{"camera": "static"}, {"shot": "wide"}])
def test_camera_and_shot_size_filter_as_in_python(api, indexed, wanted):
    hits = api.get("/search", params=wanted).json()["hits"]
    assert hits == [vars(hit) for hit in indexed.search(**wanted)]


def test_an_unknown_field_of_a_body_is_refused(api, cat):
    bodies = {
        "/label": {"labels": ["a cat"], "folder": "/"},
        "/jobs": {"folder": "/"},
        "/export": {"hits": [cat | {"folder": "/"}], "format": "csv"},
    }
    for route, body in bodies.items():
        reply = api.post(route, json=body)
        assert (reply.status_code, "folder'" in reply.json()["detail"]) == (422, True)
    assert api.post("/label", json={"labels": ["a"], "path": [], "paths": []}).status_code == 422


def test_pages_of_hits_add_up_to_the_list(api):
    whole = api.get("/search", params={"q": "a cat", "k": 100}).json()
    pages = [api.get("/search", params={"q": "a cat", "k": 3, "offset": at}).json() for at in range(0, 12, 3)]
    assert [hit for page in pages for hit in page["hits"]] == whole["hits"][:12]
    assert (pages[0]["more"], whole["more"], len(whole["hits"]) > 3) == (True, False, True)
    everything = api.get("/search", params={"q": "a cat", "all": True}).json()
    counted = api.get("/search", params={"q": "a cat", "all": True, "limit": 0}).json()
    assert (counted["hits"], counted["count"], counted["more"]) == ([], len(everything["hits"]), True)


def test_a_kept_upload_is_searched_traced_and_played(api, cat):
    still = api.post("/uploads?name=a.jpg", content=(ASSETS / "pictures/rocket.jpg").read_bytes()).json()
    assert (still["kind"], still["name"]) == ("picture", "a.jpg")
    assert api.get("/search", params={"upload": still["id"]}).json()["hits"][0]["start"] == 3
    steps = api.get("/profile", params={"video_id": cat["video_id"], "upload": still["id"]}).json()["steps"]
    assert max(steps, key=lambda step: step["score"])["start"] == 3
    clip = api.post("/uploads", content=footage.BUNNY.read_bytes()).json()
    assert (clip["kind"], clip["width"], round(clip["duration"])) == ("video", 1280, 5)
    traced = api.get("/copies", params={"upload": clip["id"]}).json()
    (copy,) = traced["copies"]
    assert (copy["query"], traced["videos"][copy["path"]]["online"]) == ("upload", True)
    address = f"/uploads/{clip['id']}"
    assert api.get(f"{address}/media").content == footage.BUNNY.read_bytes()
    with av.open(io.BytesIO(api.get(f"{address}/media/preview?start=1&end=1.2").content)) as preview:
        assert len(list(preview.decode(video=0))) == 5
    assert Image.open(io.BytesIO(api.get(f"{address}/still").content)).size == (1024, 576)
    assert [api.request(method, address).status_code for method in ("DELETE", "GET")] == [200, 404]
    assert api.post("/uploads", content=b"junk").json()["detail"].startswith("Cannot read the upload: not a video")


def test_a_crash_of_a_decoder_costs_that_request_only(library, tmp_path, monkeypatch):
    library.index(footage.video(tmp_path / "a.mp4"))
    still = (ASSETS / "pictures/rocket.jpg").read_bytes()
    with client_for(library) as api:
        with monkeypatch.context() as patch:
            patch.setattr(pool, "WORKER_COMMAND", [sys.executable, "-c", "import os; os.abort()"])
            replies = [api.post("/search", content=still), api.get("/media/1/preview?start=0&end=1")]
            replies.append(
                api.post("/export", json={"hits": [{"video_id": 1, "start": 0, "end": 1}], "format": "clips"})
            )
        assert [(reply.status_code, "crashed" in reply.json()["detail"]) for reply in replies] == [(422, True)] * 3
        assert api.post("/search", content=still).is_success
        assert api.get("/media/1/preview?start=0&end=1").is_success


@pytest.mark.parametrize(
    ("status", "is_crash"),
    [(0xC0000005, True), (0xC0000409, True), (0xC000013A, False), (0xC0000017, False), (1, False)],
)
def test_a_crash_on_windows_is_told_from_a_stop(status, is_crash):
    assert bool(pool.crash_of(status)) == is_crash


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
    assert Image.open(io.BytesIO(api.get(f"/videos/{cat['video_id']}/frame?time=4&side=160").content)).size == (
        160,
        120,
    )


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
        ("/search?q=a&folder=/", 422, "no parameter 'folder'. This route takes text, "),
        ("/library?limit=1", 422, "no parameter 'limit'"),
        ("/search?q=a&k=1&k=2", 422, "k is given 2 times"),
        ("/search?q=a&text=b", 422, "text is given 2 times"),
        ("/search?q=a&limit=2", 400, "goes with `all`"),
        ("/search?upload=gone", 404, "no longer kept"),
        ("/leaks?paths=/", 422, "against: "),
        ("/videos/1/frame?time=999", 400, "no frame at 999"),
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


@pytest.fixture(scope="module")
def schema(tmp_path_factory, tiny_model):
    """Jobs are left to their own test: a made-up path such as / would have the whole machine indexed."""
    import schemathesis

    folder = tmp_path_factory.mktemp("fuzzed")
    with Library(folder / "library") as library:
        library.index(footage.video(folder / "a.mp4"), model=tiny_model())
        app = create_app(library)
        app.state.jobs._run = lambda job, _: setattr(job, "state", "done")
        app.state.real_describe, library.describe = (
            library.describe,
            lambda path, quick: app.state.real_describe(path, quick=True),
        )
        yield schemathesis.openapi.from_dict(app.openapi()), TestClient(app, base_url="http://localhost")


@pytest.mark.slow
def test_no_request_that_schemathesis_makes_is_a_server_error(schema):
    import schemathesis
    from hypothesis import given

    document, client = schema
    tried = []
    for operation in (found.ok() for found in document.get_all_operations()):
        for mode in schemathesis.GenerationMode:
            if mode.is_positive or operation.query or operation.path_parameters:

                @given(operation.as_strategy(generation_mode=mode))
                @settings(max_examples=8, phases=[Phase.generate])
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
