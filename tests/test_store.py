"""The library's format, and its vector index."""

import errno
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from footage import THREE_SHOTS, video

from kinodex import KinodexError, Library
from kinodex.files.records import FileRecord, Stamp
from kinodex.media.types import Sample, VideoInfo
from kinodex.store import Store, compressed, schema
from kinodex.store.database import DATABASE_FILE
from kinodex.store.index_process import IndexProcess
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope


def run_sql(file, sql):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(sql)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


SPOILERS = {
    "newer than": lambda file: run_sql(file, "PRAGMA user_version = 99"),
    "damaged": lambda file: file.write_bytes(b"rubbish" * 1000),
    "not Kinodex's": lambda file: run_sql(file, "PRAGMA application_id = 7"),
    "not a Kinodex library": lambda file: file.rename(file.with_name("holiday.doc")),
}


@pytest.mark.parametrize("number", [errno.EIO, errno.EACCES])
def test_a_library_that_cannot_be_reached_is_not_taken_for_a_new_one(library, tmp_path, monkeypatch, number):
    library.index(video(tmp_path / "a.mp4"))
    library.close()
    true_stat = os.stat

    def failing_stat(path, **options):
        if str(path).endswith(DATABASE_FILE):
            raise OSError(number, os.strerror(number))
        return true_stat(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", failing_stat)
        with pytest.raises(KinodexError, match="Cannot use the library"):
            Library(library.folder)
        with pytest.raises(KinodexError, match="Cannot use the library"), library.store.database.writing():
            pass
    assert [file.state for file in library.status()] == ["indexed"]


@pytest.mark.parametrize("message", SPOILERS)
def test_what_cannot_be_opened_is_left_untouched(library, message):
    library.close()
    SPOILERS[message](library.folder / DATABASE_FILE)
    before = contents(library.folder)
    with pytest.raises(KinodexError, match=message):
        Library(library.folder)
    assert contents(library.folder) == before


@pytest.mark.slow
def test_doctor_finds_damage_deep_in_the_file(library, tmp_path, cli):
    library.index(video(tmp_path / "a.mp4"))
    assert cli(library.folder, "doctor").returncode == 0
    library.close()
    file = library.folder / DATABASE_FILE
    file.write_bytes(file.read_bytes()[:-12288] + b"\xff" * 12288)
    done = cli(library.folder, "doctor")
    assert done.returncode == 1
    assert "damaged" in done.stdout + done.stderr


def test_a_migration_keeps_the_library_and_a_failed_one_changes_nothing(library, tmp_path, monkeypatch):
    library.index(video(tmp_path / "a.mp4"))
    hits, released = library.search("a cat"), schema.MIGRATIONS
    library.close()
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, "DELETE FROM samples; SELECT nonsense"])
    with pytest.raises(KinodexError):
        Library(library.folder)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, "ALTER TABLE videos ADD COLUMN note"])
    with Library(library.folder) as upgraded:
        assert upgraded.search("a cat") == hits
    run_sql(library.folder / DATABASE_FILE, "SELECT note FROM videos")


def test_reading_makes_no_library(tmp_path):
    with Library(tmp_path / "new") as library:
        assert library.status() == library.prune() == library.check() == []
    assert not (tmp_path / "new").exists()


def add_video(store, path, vectors):
    with store.database.transaction():
        video_id = store.videos.add(1, path.encode(), VideoInfo(1, 1, None, None))
        store.files.put(FileRecord(os.path.normpath(path), "", "", "", Stamp(1, 1, 1, ""), video_id))
        samples = [Sample(0, 1, 0, 0, (0, 0, 1, 1), b"", 0)] * len(vectors)
        store.samples.append(store.videos.begin_pass(video_id, "test", 2), samples, vectors, vectors[:, 0] ** 2)


@pytest.fixture(params=["FAISS", "NumPy"])
def either_index(request, tmp_path_factory, monkeypatch):
    if request.param == "NumPy":
        hiding = tmp_path_factory.mktemp("hiding")
        (hiding / "sitecustomize.py").write_text("import sys; sys.modules['faiss'] = None")
        monkeypatch.setenv("PYTHONPATH", str(hiding), prepend=os.pathsep)


def test_an_inverted_file_finds_near_vectors_in_the_lists_that_it_probes(either_index):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3000, 62)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    index = IndexProcess()
    index.train(vectors[::2], lists=20)
    for some in np.split(vectors, 2):
        index.add(some)
    scores, rows = index.search(vectors[::30] + rng.normal(0, 0.02, (100, 62)).astype(np.float32), 2, probed_lists=3)
    assert rows[:, 0].tolist() == list(range(0, 3000, 30))
    assert scores[:, 0].mean() == pytest.approx(0.9, abs=0.06)


def test_the_compressed_index_never_hides_rows(tmp_path, monkeypatch, either_index):
    monkeypatch.setattr(compressed, "FROM_ROWS", 1000)
    vectors = np.random.default_rng(0).normal(size=(3010, 64)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    store = Store(tmp_path)
    index = VectorIndex(store.database, "test")

    def nearest(rows, scope):
        return [ids.tolist() for ids in index.nearest(vectors[rows], 5, scope)]

    with store.database.writing():
        store.use_model("test", "test")
        add_video(store, "/big/a", vectors[:2997])
        add_video(store, "/small/a", vectors[2997:3000])
        store.update_caches()
        add_video(store, "/new/a", vectors[3000:])
    cache = compressed.cache_file(tmp_path, "test")
    assert len(compressed.CompressedIndex.load(cache, store.samples).id) == 3000
    for _ in ("with the cache", "with a damaged cache"):
        assert [ids[0] for ids in nearest([5, 2998, 3005], Scope())] == [6, 2999, 3006]
        assert sorted(nearest([5], Scope((os.path.normpath("/small"),)))[0]) == [2998, 2999, 3000]
        cache.write_bytes(cache.read_bytes()[:-99] + bytes(99))
        assert compressed.CompressedIndex.load(cache, store.samples) is None
    store.database.close()


def test_the_compressed_index_is_built_while_indexing_goes_on(library, tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "FROM_ROWS", 18)
    monkeypatch.setattr("kinodex.store._CACHE_SECONDS", 0.02)
    cache, built_meanwhile = compressed.cache_file(library.folder, library.store.encoder), []

    def wait_for_it(report):
        for _ in range(1000 if report.footage_seconds > 60 else 0):
            if cache.exists():
                return built_meanwhile.append(True)
            time.sleep(0.02)
        return None

    library.index(video(tmp_path / "a.mp4", THREE_SHOTS * 7), on_progress=wait_for_it)
    assert built_meanwhile


def test_the_compressed_index_outlives_its_newest_sample_but_not_a_restored_backup(tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "FROM_ROWS", 100)
    vectors = np.random.default_rng(0).normal(size=(330, 16)).astype(np.float32)
    store = Store(tmp_path)

    def is_used():
        return compressed.CompressedIndex.load(compressed.cache_file(tmp_path, "test"), store.samples) is not None

    with store.database.writing():
        store.use_model("test", "test")
        add_video(store, "/a", vectors[:300])
        store.database.close()
        backup = (tmp_path / DATABASE_FILE).read_bytes()
        add_video(store, "/b", vectors[300:310])
        store.update_caches()
        store.videos.remove_pass(2, "test")
        assert is_used()
        store.database.close()
        (tmp_path / DATABASE_FILE).write_bytes(backup)
        assert not is_used()
        add_video(store, "/c", vectors[310:315])
        add_video(store, "/d", vectors[315:])
        assert not is_used()
        store.videos.remove_pass(3, "test")
        assert not is_used()
    store.database.close()


def test_faiss_stays_out_of_the_searching_process_and_is_started_again_if_it_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "FROM_ROWS", 100)
    vectors = np.random.default_rng(0).normal(size=(300, 16)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    store = Store(tmp_path)
    with store.database.writing():
        store.use_model("test", "test")
        add_video(store, "/a", vectors)
        store.update_caches()
    index = VectorIndex(store.database, "test")
    processes = []
    for _ in range(2):
        assert index.nearest(vectors[7:8], 1, Scope())[0].tolist() == [8]
        processes.append(index._compressed.codes._process)
        if len(processes) == 1:
            processes[0].kill()
            processes[0].wait()
    assert "faiss" not in sys.modules
    assert processes[1].poll() is None
    del index
    assert processes[1].poll() is not None
    store.database.close()


def test_a_child_keeps_its_lifeline_apart_from_standard_input():
    """On Windows, a library that asks about standard input would wait for as long as that is being read."""
    child = (
        "import os, time; from kinodex.lifeline import exit_with_parent; "
        "exit_with_parent(); print(os.read(0, 1), flush=True); time.sleep(99)"
    )
    with subprocess.Popen([sys.executable, "-c", child], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"b''"
        process.stdin.close()
        assert process.wait(30) == 1
