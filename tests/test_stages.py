"""The stage contract: one suite over Kinodex's own stages, and over a user's for each thing that a stage can need."""

import os
import shutil
import sys
from contextlib import contextmanager

import av
import footage
import numpy as np
import pytest

import kinodex
from kinodex import KinodexError, Library
from kinodex.cli.index import summarise
from kinodex.indexing.stages import STAGES, pieces
from kinodex.indexing.stages.faces import FindFaces
from kinodex.indexing.stages.names import Names
from kinodex.indexing.stages.narration import Narration
from kinodex.indexing.stages.screen_text import ScreenText
from kinodex.indexing.stages.speech import Speech
from kinodex.media.types import Cue
from kinodex.media.workers import pool
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.models import checkpoints
from kinodex.models.faces import DetectedFace

TRIALS = [*(each.__name__ for each in STAGES), "path", "sound", "thumbnails", "frames"]
SHORT_PIECES_OF_SOUND = """
from kinodex.media.decoding import sound
from kinodex.media.workers import worker
sound._PIECE, sound._QUIET_STEPS = 4 * 16000, 2
worker.main()
"""


class Stop(Exception):
    pass


class Own(kinodex.Stage):
    kind = "own"

    def __init__(self, needs, kind="own"):
        self.needs = needs
        self.kind = kind
        self.given = []

    def read(self, piece):
        self.given.append(piece)
        if self.needs == "path":
            return [(1, 2, "marmalade")]
        return [(piece.start_seconds, piece.end_seconds, "marmalade")]


class OneCaption:
    is_on_gpu = False

    def __call__(self, images):
        return ["marmalade"] * len(images)


class OneLine:
    def find(self, picture):
        return [np.array([[0, 0], [99, 0], [99, 20], [0, 20]], "f4")]

    def read(self, line):
        return "marmalade", 1.0


class OneFace:
    def detect(self, picture):
        return [
            DetectedFace(box=(0, 0, 1, 1), score=0.9, landmarks=np.array([9, 49, 29 + 20j, 9 + 40j, 49 + 40j]), side=80)
        ]

    def encode(self, faces):
        return np.eye(1, 128, dtype="f4")


class Trial:
    """One stage on a folder. It notes what the stage reads, and can make that fail."""

    def __init__(self, name, library, folder, monkeypatch):
        self.library = library
        self.folder = folder
        self.patch = monkeypatch
        self.name = name
        self.type = {each.__name__: each for each in STAGES}.get(name, Own)
        self.kind = self.type.kind
        self.version = "first"
        self.read = []
        self.prepared = 0
        self.fails = lambda: False
        read_batch = self.type.read_batch
        prepare = self.type.prepare

        def noting(stage, batch):
            if self.fails():
                raise RuntimeError("out of tape")
            self.read += batch
            return read_batch(stage, batch)

        def counting(stage):
            self.prepared += 1
            prepare(stage)

        monkeypatch.setattr(self.type, "read_batch", noting)
        monkeypatch.setattr(self.type, "prepare", counting)
        monkeypatch.setattr(self.type, "batch_size", 1)

    def index(self, **options):
        self.read = []
        if self.type is Own:
            options["stages"] = Own(self.name)
            options["stages"].version = self.version
        elif self.type in (Speech, Narration):
            options["speech" if self.type is Speech else "narrate"] = f"model/{self.version}"
        elif self.type is not Names:
            self.patch.setattr(self.type, "version", self.version)
            options |= {self.kind: True} if self.type in (ScreenText, FindFaces) else {}
        return self.library.index(self.folder, **options)

    def tracks(self):
        tracks = self.library.store.text_tracks
        return sorted((bool(track.complete), self.found_in(track)) for track in tracks.of_kind(self.kind))

    def found_in(self, track):
        store = self.library.store
        if self.type is FindFaces:
            return sorted((face.start_seconds, face.end_seconds) for face in store.faces.of_video(track.video_id))
        return [(round(cue.start_seconds, 1), cue.text) for cue in store.text_tracks.cues(track.id)]

    def stop_after_one_piece(self, report):
        if self.read:
            raise Stop


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages") / "marmalade"
    for name, shots in (("a", footage.THREE_SHOTS), ("b", footage.THREE_SHOTS[::-1])):
        footage.video(folder / f"{name}.mkv", shots, prepare=add_tone)
        footage.save(folder / f"{name}.srt", b"1\n00:00:01,000 --> 00:00:02,000\nmarmalade\n")
    return folder


def add_tone(container, _):
    stream = container.add_stream("pcm_s16le", 16000, layout="mono")
    frame = av.AudioFrame.from_ndarray((9000 * np.sin(np.arange(9 * 16000) / 5)).astype("i2")[None], "s16", "mono")
    frame.sample_rate = 16000
    frame.pts = 0
    for packet in stream.encode(frame):
        whole = bytes(packet)
        for start in range(0, len(whole), 3200):
            part = av.Packet(whole[start : start + 3200])
            part.stream, part.time_base = stream, packet.time_base
            part.pts = part.dts = start // 2
            container.mux(part)


@pytest.fixture(scope="module")
def sampled(tmp_path_factory, folder, tiny_model):
    """A library of `folder` in which no stage has run."""
    with Library(tmp_path_factory.mktemp("sampled")) as library:
        library.index(folder, model=tiny_model())
        library.store.database.query("DELETE FROM text_tracks")
    return library.folder


@pytest.fixture
def library(sampled, tmp_path):
    with Library(shutil.copytree(sampled, tmp_path / "library")) as opened:
        yield opened


@pytest.fixture(params=TRIALS)
def trial(request, library, folder, monkeypatch):
    """The models are stand-ins. test_words.py, test_screen_text.py and test_people.py run the real ones."""

    def listener(_name):
        return lambda sound: [Cue(sound.start_seconds, sound.end_seconds, "marmalade")]

    monkeypatch.setattr("kinodex.models.speech.Listener", listener)
    monkeypatch.setattr("kinodex.models.captioner.Captioner", lambda *_: OneCaption())
    monkeypatch.setattr("kinodex.models.screen_text.TextReader", OneLine)
    monkeypatch.setattr("kinodex.models.faces.FaceModels", OneFace)
    monkeypatch.setattr("kinodex.models.faces.read_models", list)
    monkeypatch.setattr(checkpoints, "fetch", lambda *_: None)
    monkeypatch.setattr(Narration, "same_from_cosine", None)
    monkeypatch.setattr(pool, "WORKER_COMMAND", [sys.executable, "-c", SHORT_PIECES_OF_SOUND])
    return Trial(request.param, library, folder, monkeypatch)


def test_text_is_stored_once_with_progress_and_can_be_searched(trial):
    steps = []
    report = trial.index(on_progress=lambda now: trial.read and steps.append((now.stage_done, now.stage_total)))
    assert (report.problems, report.text_tracks[trial.kind], (2, 2) in steps) == ([], 2, True)
    assert [complete and bool(cues) for complete, cues in trial.tracks()] == [True, True]
    for track in trial.library.store.text_tracks.of_kind("subtitles") if trial.kind != "subtitles" else []:
        trial.library.store.text_tracks.remove(track.id)
    hits = trial.library.search("marmalade", explain=True)
    if trial.kind == "narration":
        assert {frame.caption for frame in hits[0].explanation.frames} == {"marmalade"}
    elif trial.kind == "faces":
        assert [person.videos for person in trial.library.people()] == [2]
    else:
        assert any(trial.kind in hit.matched for hit in hits)
    trial.index()
    assert (trial.read, trial.prepared, trial.library.check()) == ([], 1, [])


def test_a_run_that_is_stopped_goes_on_where_it_was(trial):
    with pytest.raises(Stop):
        trial.index(on_progress=trial.stop_after_one_piece)
    assert len(trial.read) == 1
    trial.index()
    rest, resumed = len(trial.read), trial.tracks()
    trial.library.store.database.query("DELETE FROM text_tracks")
    trial.index()
    assert (1 + rest, resumed) == (len(trial.read), trial.tracks())


def test_a_failure_costs_one_video_and_is_tried_again(trial):
    failures = iter([True])
    trial.fails = lambda: next(failures, False)
    (problem,) = trial.index().problems
    assert (os.path.basename(problem.path)[0], "RuntimeError: out of tape" in problem.reason) == ("a", True)
    assert [complete for complete, _ in trial.tracks()] == [True]
    assert trial.index().problems == []
    assert [complete for complete, _ in trial.tracks()] == [True, True]


@pytest.mark.parametrize("trial", [name for name in TRIALS if name != Names.__name__], indirect=True)
def test_another_version_replaces_the_first_only_once_it_is_whole(trial):
    trial.index()
    first, pieces_in_all = trial.tracks(), len(trial.read)
    trial.version = "second"
    trial.fails = lambda: len(trial.read) >= (pieces_in_all > 2)
    assert len(trial.index().problems) == 2
    assert trial.tracks() == first
    assert {"first"} == {track.version.removeprefix("model/")[:5] for track in tracks_of(trial)}
    drafted = len(trial.read)
    trial.fails = lambda: False
    trial.index()
    assert (drafted + len(trial.read), trial.tracks()) == (pieces_in_all, first)
    assert all("second" in track.version for track in tracks_of(trial))
    assert trial.library.store.text_tracks.lacking_captions(trial.library.store.encoder) == []


def tracks_of(trial):
    return trial.library.store.text_tracks.of_kind(trial.kind)


@contextmanager
def unplugged(folder):
    away = folder.rename(folder.with_name("away"))
    folder.mkdir()
    try:
        yield
    finally:
        away.replace(folder)


def test_text_stays_while_its_drive_is_away(trial):
    trial.index()
    first = trial.tracks()
    trial.version = "second"
    with unplugged(trial.folder):
        assert trial.index().problems == []
    needs_no_file = trial.name in ("Narration", "thumbnails")
    assert (trial.tracks(), bool(trial.read)) == (first, needs_no_file)


def test_stages_that_need_frames_share_one_decoding(library, folder, monkeypatch):
    jobs, chunks = [], QueryDecoder.chunks
    monkeypatch.setattr(pieces.QueryDecoder, "chunks", lambda self, job: jobs.append(job) or chunks(self, job))
    stages = [Own("frames", "one"), Own("frames", "other"), Own("thumbnails", "small")]
    library.index(folder / "a.mkv", stages=stages)
    one, other, small = (stage.given for stage in stages)
    assert len(jobs) == 1
    assert len(one) == len(other) == len(small) >= 3
    for frame, thumbnail in zip(one, small, strict=True):
        assert (frame.image.size, frame.start_seconds) == (footage.SIZE, thumbnail.start_seconds)
        squashed = np.asarray(frame.image.resize(thumbnail.image.size), float)
        assert np.abs(squashed - thumbnail.image).mean() < 6


@pytest.mark.parametrize("trial", ["ScreenText"], indirect=True)
def test_text_faces_and_a_stage_of_ones_own_share_one_decoding(trial, monkeypatch):
    alone, together = Own("frames", "alone"), Own("frames", "together")
    trial.library.index(trial.folder, stages=alone)
    jobs, chunks = [], QueryDecoder.chunks
    monkeypatch.setattr(pieces.QueryDecoder, "chunks", lambda self, job: jobs.append(job) or chunks(self, job))
    report = trial.index(faces=True, stages=together)
    assert (len(jobs), report.text_tracks) == (2, {"screen_text": 2, "faces": 2, "together": 2})
    assert together.given == alone.given


@pytest.mark.parametrize("trial", ["ScreenText"], indirect=True)
def test_a_stage_that_fails_on_a_file_leaves_what_the_others_found(trial):
    trial.fails = lambda: True
    report = trial.index(faces=True)
    assert ["its text on screen was left out" in problem.reason for problem in report.problems] == [True, True]
    assert [person.videos for person in trial.library.people()] == [2]


@pytest.mark.parametrize("trial", ["Speech", "Narration", "ScreenText", "FindFaces"], indirect=True)
def test_a_folder_remembers_its_stages(trial, tmp_path):
    library = trial.library
    name = {"narration": "narrate"}.get(trial.kind, trial.kind)
    trial.folder = tmp_path / "given"
    (trial.folder / "quiet").mkdir(parents=True)
    trial.index()
    library.index(trial.folder / "quiet", without=name.replace("_", "-"))
    for seconds, place in enumerate(["given/new/a.mp4", "given/quiet/b.mp4", "given too/c.mp4"], 1):
        footage.video(tmp_path / place, [("china", seconds)])
    library.index(tmp_path)
    (track,) = tracks_of(trial)
    assert (library.video(track.video_id).path[-5:], "first" in track.version) == ("a.mp4", True)
    assert library.overview().stages == {str(trial.folder): [name], str(trial.folder / "quiet"): []}
    library.index(tmp_path, without=name)
    assert (library.overview().stages, len(tracks_of(trial))) == ({}, 1)


@pytest.mark.parametrize("trial", ["Speech"], indirect=True)
def test_copies_in_folders_with_different_models_are_not_read_by_each_in_turn(trial, tmp_path):
    trial.index()
    trial.folder = shutil.copytree(trial.folder, tmp_path / "copies")
    trial.version = "second"
    trial.index()
    assert "speech" not in trial.library.index().text_tracks
    assert {track.version for track in tracks_of(trial)} == {"model/second"}


@pytest.mark.parametrize("trial", ["ScreenText"], indirect=True)
def test_a_missing_extra_stops_a_run_only_if_that_asks_for_the_stage(trial, tmp_path, monkeypatch, caplog):
    trial.folder = tmp_path / "given"
    trial.folder.mkdir()
    trial.index()
    footage.video(trial.folder / "new.mp4", [("china", 1)])
    monkeypatch.setattr("kinodex.extras.is_installed", lambda extra: extra != "screen-text")
    with pytest.raises(KinodexError, match=r"pip install .*screen-text"):
        trial.index()
    assert trial.library.index(trial.folder).indexed == 1
    assert ("--screen-text is left for later" in caplog.text, tracks_of(trial)) == (True, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"without": "sound"}, "no stage"), ({"without": "speech", "speech": True}, "both"), ({"faces": 1}, "True or")],
)
def test_stages_that_make_no_sense_are_refused(tmp_path, folder, options, message):
    with pytest.raises(KinodexError, match=message):
        Library(tmp_path / "new").index(folder, **options)


def test_a_bad_piece_in_a_batch_of_several_videos_costs_its_own_video(library, folder):
    class Picky(Own):
        batch_size = 100

        def read(self, piece):
            return [(0, float("nan") if piece.path.endswith("a.mkv") else 1, "marmalade")]

    report = library.index(folder, stages=[Picky("path")])
    assert [os.path.basename(problem.path) for problem in report.problems] == ["a.mkv"]
    assert report.text_tracks["own"] == 1


def test_subtitles_that_can_no_longer_be_read_keep_their_words(library, tmp_path):
    film = footage.video(tmp_path / "v/film.mp4")
    sidecar = footage.save(film.with_suffix(".srt"), b"1\n00:00:01,000 --> 00:00:02,000\npelican\n")
    library.index(film)
    footage.save(sidecar, bytes(range(256)))
    assert [len(library.index(film).problems) for _ in range(2)] == [1, 0]
    assert library.search('"pelican"')


def test_subtitles_in_a_folder_of_their_own(library, tmp_path):
    places = {
        "show/Subs/e1/2_English.srt": "e1",
        "show/sub/E2.en.srt": "e2",
        "film/Subtitles/English.srt": "film",
        "show/Subs/English.srt": None,
    }
    for seconds, name in enumerate(["show/e1", "show/e2", "film/film"], 1):
        footage.video(tmp_path / f"v/{name}.mp4", [("china", seconds)])
    for number, place in enumerate(places):
        footage.save(tmp_path / "v" / place, f"1\n00:00:00,100 --> 00:00:00,900\nword{number}\n".encode())
    footage.save(tmp_path / "v/film/film.sub", b"\0\0\1\xba")
    footage.save(tmp_path / "v/film/film.idx", b"# VobSub index file")

    def owners():
        found = (library.search(f'"word{number}"') for number in range(len(places)))
        return [os.path.basename(hits[0].path)[:-4] if hits else None for hits in found]

    assert library.index(tmp_path / "v").problems == []
    assert owners() == list(places.values())
    shutil.rmtree(tmp_path / "v/show/Subs")
    library.index(tmp_path / "v")
    assert owners() == [None, "e2", "film", None]


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (Own, "Give an instance"),
        (Own("video"), "what it `needs`"),
        (Own("path", kind=""), "needs a `kind`"),
        (Own("path", kind="name"), "Two stages"),
        (type("Idle", (kinodex.Stage,), {"kind": "idle", "needs": "path"})(), "needs a `read`"),
    ],
)
def test_a_stage_that_breaks_the_contract_is_refused_before_any_work(tmp_path, folder, stage, message):
    with pytest.raises(KinodexError, match=message):
        Library(tmp_path / "new").index(folder, stages=[stage])
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("trial", ["Speech"], indirect=True)
def test_adding_speech_is_reported_as_that(trial, capsys):
    summarise(trial.index())
    assert capsys.readouterr().err.startswith("Transcribed 2 videos (0:18.0 of sound)")
