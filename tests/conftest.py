import json
import os
import shutil
import subprocess
import sys
from functools import cache as cache_results
from pathlib import Path

import footage
import pytest
from hypothesis import HealthCheck, settings

from kinodex import Library
from kinodex.models import DEFAULT_MODEL, cache, downloads

# Two test processes share the cores, and torch's threads would spin while they wait for one.
os.environ["OMP_NUM_THREADS"] = "1"
# Otherwise any test with a subtitle would load the sentence model. Those that are about meaning turn it on.
os.environ["KINODEX_SENTENCE_MODEL"] = "none"
# The tests download voices by themselves.
downloads.bound_timeouts()
settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_model():
    """Prepared in the user's own cache, so that it is downloaded and exported only once."""
    cache.prepare(DEFAULT_MODEL)
    return DEFAULT_MODEL


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Makes and prepares a checkpoint of a kind, and removes its export afterwards."""
    import tiny_models

    made, exports = {}, []

    def make(kind="siglip"):
        if kind not in made:
            made[kind] = tiny_models.save(kind, tmp_path_factory.mktemp(kind))
            with pytest.MonkeyPatch.context() as patch:
                tiny_models.export_in_this_process(patch)
                exports.append(cache.prepare(made[kind]))
        return made[kind]

    yield make
    for export in exports:
        shutil.rmtree(export)
        export.with_suffix(".lock").unlink(missing_ok=True)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Makes a deeper checkpoint, which is not prepared."""
    import tiny_models

    return cache_results(lambda kind, layers: Path(tiny_models.save(kind, tmp_path_factory.mktemp(kind), layers)))


@pytest.fixture
def own_cache(tmp_path, tiny_model, real_model, monkeypatch):
    """A cache for the exports and workspaces that a test makes, which starts with the exports made so far."""
    tiny_model()
    (tmp_path / "cache/models").mkdir(parents=True)
    for card in cache.cache_folder().glob("models/*/card.json"):
        (tmp_path / "cache/models" / card.parent.name).symlink_to(card.parent)
    monkeypatch.setenv("KINODEX_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def library(tmp_path, tiny_model):
    """An empty library on a tiny model, for tests that are not about what pictures mean."""
    with Library(tmp_path / "library") as opened:
        opened.index([], model=tiny_model())
        yield opened


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    footage.video(folder / "three.mp4", size=(320, 240))
    footage.video(folder / "trip" / "sights.mkv", [("china", 4), ("flower", 4), ("astronaut", 4)], size=(320, 240))
    footage.save(folder / "bunny.mp4", footage.BUNNY.read_bytes())
    os.utime(folder / "bunny.mp4", (1_212_000_000,) * 2)
    return folder


@pytest.fixture(scope="session")
def indexed(tmp_path_factory, videos, real_model):
    """`videos`, indexed with the real model. Tests leave it as it is."""
    with Library(tmp_path_factory.mktemp("indexed")) as opened:
        opened.index(videos)
        yield opened


@pytest.fixture(scope="session")
def cli():
    def run(library, *words, env=None):
        command = [sys.executable, "-m", "kinodex", *map(str, words), "--library", str(library)]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, env=env, timeout=200)
        done.lines = [json.loads(line) for line in done.stdout.splitlines()] if "--json" in words else None
        return done

    return run


@pytest.fixture(scope="module")
def serve():
    """Starts `kinodex serve` on a free port, and gives its address."""
    servers = []

    def start(library, env=None):
        command = [sys.executable, "-m", "kinodex", "serve", "--port", "0", "--library", str(library), "--json"]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, env=env))
        return json.loads(servers[-1].stdout.readline())["url"]

    yield start
    for server in servers:
        server.terminate()
        server.communicate(timeout=30)
