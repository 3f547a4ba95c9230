"""What is stored only gets better: a pass replaces another once it is whole, and not before."""

import json
import sys
from contextlib import contextmanager

import pytest
from footage import video

from kinodex import Library
from kinodex.indexing.status import MOST_TRIES
from kinodex.media.workers import pool
from kinodex.store import compressed

SHOTS = [(name, 7) for name in ["chelsea", "rocket", "coffee", "china", "flower"] * 2]
FAILING_WORKER = """
import os, time
from kinodex.errors import UnreadableError
from kinodex.media.types import Ending, Job
from kinodex.media.workers import worker
real = worker._WORK[Job]
def fail(job, beat):
    for number, answer in enumerate(real(job, beat)):
        if number == {after}:
            {misdeed}
        yield answer
worker._WORK[Job] = fail
worker.main()
"""
MISDEEDS = {
    "crash": (1, "os.abort()"),
    "crash at once": (0, "os.abort()"),
    "stall": (1, "time.sleep(600)"),
    "read error": (1, "raise OSError(5, 'Input/output error')"),
    "cut short": (1, "yield Ending(b'', 'cut off at 30.0 s'); return"),
    "other bytes": (3, "yield Ending(b'rotten', None); return"),
}


class Stop(Exception):
    pass


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return video(tmp_path_factory.mktemp("take") / "take.mp4", SHOTS, size=(96, 72))


@pytest.fixture(scope="module")
def thorough(tmp_path_factory, take, tiny_model):
    with Library(tmp_path_factory.mktemp("thorough")) as library:
        library.index(take, model=tiny_model(), effort="thorough")
        yield library


@pytest.fixture
def failing(monkeypatch):
    @contextmanager
    def workers_that(kind):
        after, misdeed = MISDEEDS[kind]
        with monkeypatch.context() as patch:
            script = FAILING_WORKER.format(after=after, misdeed=misdeed)
            patch.setattr(pool, "WORKER_COMMAND", [sys.executable, "-c", script])
            patch.setattr(pool, "PATIENCE_SECONDS", 4 if kind == "stall" else 60)
            yield

    return workers_that


def moments(library):
    return [(hit.start, hit.end, hit.score) for hit in library.search("a cat", k=50)]


def captions(library):
    frames = library.search("anything", by="video", explain=True)[0].explanation.frames
    return {frame.caption for frame in frames}


def narration_file(folder):
    (folder / "narration.json").write_text(json.dumps([{"video_file": "take", "caption_1": "all of it"}]))
    return folder / "narration.json"


def stop_at_first_commit(report):
    if report.footage_seconds:
        raise Stop


@pytest.mark.parametrize("kind", MISDEEDS)
def test_a_higher_effort_that_fails_keeps_the_first_pass_and_is_tried_again(library, take, thorough, failing, kind):
    library.index(take, effort="fast")
    before = moments(library)
    with failing(kind):
        report = library.index(take, effort="thorough")
    (status,) = library.status()
    assert (report.indexed, report.problems) == (0, [status])
    assert (status.state, status.duration, "the first is kept" in status.reason) == ("indexed", 70, True)
    assert moments(library) == before
    assert library.index(take).indexed == 1
    assert moments(library) == moments(thorough) != before
    assert (library.status()[0].reason, library.index(take).unchanged, library.check()) == (None, 1, [])


def test_a_second_pass_that_always_fails_is_left_until_it_is_asked_for(library, take, failing):
    library.index(take, effort="fast")
    with failing("crash at once"):
        library.index(take, effort="thorough")
        tried = [bool(library.index(take).problems) for _ in range(MOST_TRIES)]
    assert tried == [True] * (MOST_TRIES - 1) + [False]
    assert library.index(take, effort="thorough").indexed == 1


@pytest.mark.parametrize("cached", [False, True])
def test_searches_see_the_old_pass_until_the_new_is_whole(library, take, thorough, monkeypatch, cached):
    if cached:
        monkeypatch.setattr(compressed, "FROM_ROWS", 16)
        monkeypatch.setattr(compressed, "_MOST_LEFT_OUT", 0)
    # Another video's rows come after the draft's, so an index that goes on from its last row would miss those.
    other = video(take.parent.parent / "other.mp4", [(name, 3) for name, _ in SHOTS * 2], size=(96, 72))
    library.index(take, effort="fast")

    def found():
        return [(hit.start, hit.end, hit.score) for hit in library.search("a cat", take, k=50)]

    before = found()
    monkeypatch.setattr("kinodex.indexing.indexer._PICTURES_PER_CORE", 0.01)
    if cached:
        library.index(other)
    with pytest.raises(Stop):
        library.index(take, effort="thorough", on_progress=stop_at_first_commit)
    library.index(video(other.with_stem("third"), size=(96, 72)), other)
    assert compressed.cache_file(library.folder, library.store.encoder).exists() == cached
    assert found() == before
    assert 0 < library.index(take).footage_seconds < 70
    assert found() == moments(thorough)


def test_another_model_that_fails_leaves_the_whole_video_searchable(library, take, tiny_model, failing, tmp_path):
    library.index(take, narration=narration_file(tmp_path))
    with failing("crash"):
        report = library.index(model=tiny_model("clip"))
    assert "the first is kept" in report.problems[0].reason
    assert library.model_name == tiny_model("clip")
    steps = library.profile(library.search("a cat")[0].video_id, "a cat")
    assert sum(step.end - step.start for step in steps) == pytest.approx(70)
    assert captions(library) == {"all of it"}
    assert library.index(take).footage_seconds == 70
    assert (library.status()[0].reason, captions(library)) == (None, {"all of it"})


def test_a_change_of_model_that_is_stopped_leaves_the_old_one_in_use(library, take, tiny_model):
    library.index(take)
    before = moments(library)
    with pytest.raises(Stop):
        library.index(model=tiny_model("clip"), on_progress=stop_at_first_commit)
    assert library.index(take).unchanged == 1
    library.prune()
    assert (library.model_name, moments(library)) == (tiny_model(), before)
    assert library.index().footage_seconds < 70
    assert (library.model_name, library.status()[0].state) == (tiny_model("clip"), "indexed")


def test_captions_keep_their_vectors_from_the_moment_of_replacement(library, take, tmp_path):
    def stop_once_replaced(report):
        if report.indexed:
            raise Stop

    library.index(take, effort="fast", narration=narration_file(tmp_path))
    with pytest.raises(Stop):
        library.index(take, effort="thorough", on_progress=stop_once_replaced)
    assert captions(library) == {"all of it"}


def test_a_merge_takes_a_higher_effort_only_if_it_is_whole(library, take, thorough, tiny_model, failing, tmp_path):
    library.index(take, effort="fast", narration=narration_file(tmp_path))
    before = moments(library)
    with Library(tmp_path / "cut short") as other, failing("crash"):
        other.index(take, model=tiny_model(), effort="thorough")
        assert other.status()[0].state == "partial"
    library.merge(other.folder)
    assert moments(library) == before
    library.merge(thorough.folder)
    assert (moments(library), captions(library)) == (moments(thorough), {"all of it"})


def test_a_merge_carries_what_the_user_said_is_no_duplicate(library, take, tmp_path):
    library.index(take, effort="fast")
    library.store.database.query("INSERT INTO not_duplicates VALUES (x'01', x'02')")
    with Library(tmp_path / "all") as merged:
        for _ in range(2):
            merged.merge(library.folder)
        assert merged.store.database.query("SELECT * FROM not_duplicates") == [(b"\1", b"\2")]
