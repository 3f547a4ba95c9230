"""Kills, full disks, bad decoders and other processes."""

import signal
import subprocess
import sys
import time

import psutil
import pytest
from footage import video

from kinodex import KinodexError, Library
from kinodex.errors import LibraryBusyError
from kinodex.media.workers import pool
from kinodex.store.samples import Samples

NAMES = ["chelsea", "rocket", "coffee", "china", "flower", "camera", "bunny", "text"]
SLOW_INDEXER = """
import sys, time, kinodex
def tell(report):
    if report.footage_seconds:
        print(flush=True)
        time.sleep(60)
kinodex.Library(sys.argv[1]).index(sys.argv[2], on_progress=tell)
"""


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    return video(tmp_path_factory.mktemp("long") / "long.mp4", [(name, 7) for name in NAMES * 12], size=(96, 72))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, long_video, tiny_model):
    with Library(tmp_path_factory.mktemp("undisturbed")) as library:
        return library.index(long_video, model=tiny_model()).footage_seconds, library.search("a cat", k=50)


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_goes_on_inside_a_long_video(library, long_video, undisturbed, blow):
    command = [sys.executable, "-c", SLOW_INDEXER, library.folder, long_video]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as indexer:
        indexer.stdout.readline()
        workers = psutil.Process(indexer.pid).children()
        assert library.search("a cat"), "searches work during indexing"
        with pytest.raises(LibraryBusyError, match=str(indexer.pid)):
            library.index(long_video)
        indexer.send_signal(blow)
    assert workers
    for _ in range(100):
        if any(map(is_alive, workers)):
            time.sleep(0.1)
    assert not any(map(is_alive, workers))
    (status,) = library.status()
    assert status.state == "partial"
    total_seconds, hits = undisturbed
    assert library.index(long_video).footage_seconds == pytest.approx(total_seconds - status.duration, abs=0.01)
    assert library.search("a cat", k=50) == hits


def test_a_full_disk_loses_only_the_chunk_in_hand(library, long_video, undisturbed, monkeypatch):
    original = Samples.append

    def until_full(self, pass_id, *rest):
        if self.count(pass_id) > 40:
            self._query("PRAGMA max_page_count = 1")
        original(self, pass_id, *rest)

    with monkeypatch.context() as patch, pytest.raises(KinodexError, match="disk is full"):
        patch.setattr(Samples, "append", until_full)
        library.index(long_video)
    library.close()
    assert 0 < library.index(long_video).footage_seconds < undisturbed[0]
    assert library.search("a cat", k=50) == undisturbed[1]


@pytest.mark.parametrize(("misdeed", "reason"), [("os.abort()", "crashed"), ("time.sleep(600)", "hung")])
def test_a_decoder_that_crashes_or_hangs_costs_that_file_only(library, tmp_path, monkeypatch, misdeed, reason):
    worker = (
        "import os, time; from kinodex.media.workers import worker; real = worker.sample_video;"
        f"worker._WORK[worker.Job] = lambda job, beat: {misdeed} if job.path.endswith('_bad.mp4') else real(job, beat);"
        "worker.main()"
    )
    monkeypatch.setattr(pool, "WORKER_COMMAND", [sys.executable, "-c", worker])
    monkeypatch.setattr(pool, "PATIENCE_SECONDS", 4)
    for number, name in enumerate(["a_bad", "b_bad", "c", "d"], 1):
        video(tmp_path / "v" / f"{name}.mp4", [("china", number)])
    library.index(tmp_path / "v")
    statuses = library.status()
    assert [status.state for status in statuses] == ["failed", "failed", "indexed", "indexed"]
    assert reason in statuses[0].reason
