"""A new user's first commands, on a plain install. `.ci/plain-install test SYSTEM` runs it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import footage
import httpx
import numpy as np
import pytest
import tiny_models

import kinodex
from kinodex.store.index_process import IndexProcess

KINODEX = [sys.executable, "-m", "kinodex"]


def run(*words):
    done = subprocess.run([*KINODEX, *map(str, words), "--json"], capture_output=True, timeout=400)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """A video and its copy, indexed with a model that the command has to prepare."""
    home = tmp_path_factory.mktemp("first run")
    folder = home / "Vidéos [2024] #1"
    shutil.copy(footage.video(folder / "海.mp4"), folder / "copy of it.mp4")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("KINODEX_CACHE", str(home / "cache"))
        patch.setenv("KINODEX_LIBRARY", str(home / "library 100%"))
        run("index", folder, "--model", tiny_models.save("siglip", home / "model"))
        yield folder


def test_it_is_the_installed_wheel_that_runs():
    assert "site-packages" in Path(kinodex.__file__).parts


def test_a_picture_is_found_and_put_on_a_timeline(videos):
    footage.picture("rocket").save("still.png")
    (hit,) = run("search", "--image", "still.png", "-k", 1, "--export", "cut.otio")
    assert (Path(hit["path"]).parent, round(hit["start"]), round(hit["end"])) == (videos, 3, 6)
    (clip,) = json.loads(Path("cut.otio").read_bytes())["tracks"]["children"][0]["children"]
    url = clip["media_references"]["DEFAULT_MEDIA"]["target_url"]
    assert Path.from_uri(url).samefile(hit["path"])


def test_a_sentence_is_searched_and_its_hit_is_cut_out(videos):
    run("search", "a rocket", "-k", 1, "--export", "clip.mp4")
    assert Path("clip.mp4").read_bytes()[4:8] == b"ftyp"


def test_the_copy_is_spare(videos):
    (group,) = run("duplicates")
    assert (group["kind"], len(group["drop"])) == ("identical", 1)


def test_the_page_is_served(videos):
    with subprocess.Popen([*KINODEX, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            url = httpx.URL(json.loads(server.stdout.readline())["url"])
            with httpx.Client(base_url=url.copy_with(query=None), timeout=120, follow_redirects=True) as client:
                assert "<title>" in client.get(url).text
                assert "javascript" in client.get("/page/app.js").headers["content-type"]
                hit = client.get("/api/v1/search", params={"text": "a rocket"}).json()["hits"][0]
                assert Path(hit["path"]).parent == videos
        finally:
            server.kill()


def test_the_vector_index_filters():
    vectors = np.random.default_rng(0).normal(size=(700, 16)).astype(np.float32)
    index = IndexProcess()
    index.train(vectors, lists=1)
    index.add(vectors)
    _, rows = index.search(vectors[:1], 3, allowed=np.isin(np.arange(700), [0, 699]))
    assert rows.tolist() == [[0, 699, -1]]
