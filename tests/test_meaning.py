"""Finding a line by what it means, by what it sounds like, and by its numbers; and hearing every sound track."""

import os
import subprocess
import sys
from itertools import pairwise

import footage
import numpy as np
import pytest
import soundtracks
from hypothesis import given
from hypothesis import strategies as st

from kinodex import Library
from kinodex.media.decoding.sound_pieces import in_pieces
from kinodex.media.types import SOUND_RATE, Cue
from kinodex.models import checkpoints
from kinodex.models.sentences import DEFAULT_SENTENCE_MODEL
from kinodex.models.sentences.encoder import SentenceEncoder
from kinodex.search.blending import Found
from kinodex.search.meant_lines import with_meant
from kinodex.search.moments import ScoredSpan
from kinodex.search.numbers import spellings, with_digits

LINES = [
    "My father was a fisherman.",
    "These days my sister keeps me in the orchard.",
    "We moved here in 1970.",
    "There were twenty-one of us.",
    "The bank refused",
    "to lend us anything.",
    "I have always loved kittens.",
]


def subtitle(video, lines):
    blocks = [f"00:{2 * at:02}.000 --> 00:{2 * at + 1:02}.900\n{line}\n" for at, line in enumerate(lines)]
    footage.save(video.with_suffix(".vtt"), "\n".join(["WEBVTT\n", *blocks]).encode())
    return video


@pytest.fixture(scope="module")
def talk(tmp_path_factory, real_model):
    folder = tmp_path_factory.mktemp("meaning")
    subtitle(footage.video(folder / "in/a.mp4", [("astronaut", 14)], drift=0), LINES)
    footage.video(folder / "in/b.mp4")
    with pytest.MonkeyPatch.context() as patch, Library(folder / "library") as library:
        patch.delenv("KINODEX_SENTENCE_MODEL")
        library.index(folder / "in")
        yield library


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("He talks about his dad catching fish", 0),
        ("Mein Vater war Fischer", 0),
        ("she says that they could not get a loan", 4),
        ("keeps bees", 1),
        ("nineteen seventy", 2),
        ('"here in nineteen seventy"', 2),
        ('"21 of us"', 3),
        ('"twenty"', 3),
    ],
)
def test_a_line_is_found_in_other_words(talk, text, line):
    hit = talk.search(text)[0]
    assert (hit.matched[-1], hit.start // 2, hit.confident) == ("subtitles", line, True)
    assert LINES[line] in hit.words


def test_other_words_are_not_taken_for_misheard_ones(talk):
    assert not talk.search('"keeps bees"')
    assert not talk.search('"nineteen eighty"')
    assert not talk.search("keeps guitars", all=True)


@pytest.mark.parametrize("text", ["a cat", "a cat that I have always loved", "his dad caught fish", "a rocket"])
def test_talk_hides_no_picture_and_hits_stay_in_order(talk, text):
    hits = talk.search(text)
    assert (hits[0].matched == ["picture"]) == ("fish" not in text)
    for field in ("score", "probability"):
        values = [getattr(hit, field) for hit in hits]
        assert values == sorted(values, reverse=True)


PLACES = st.tuples(st.integers(0, 2), st.integers(0, 4), st.floats(0, 1))


@given(st.lists(PLACES, unique_by=lambda place: place[:2]), st.lists(PLACES, max_size=4), st.booleans(), st.booleans())
def test_lines_fit_among_any_pictures_and_pass_no_confident_one_unasked(pictures, lines, by_video, is_asked):
    def found(places, kind):
        for video, start, probability in sorted(places, key=lambda place: -place[2]):
            span = ScoredSpan(video, start, start + 1, start, probability / 10, 0, None, None, None)
            yield Found(span, probability, [kind], words=f"{video} {start}" if kind == "speech" else None)

    seen = list(found({place[: 1 if by_video else 2]: place for place in pictures}.values(), "picture"))
    confident = [each for each in seen if each.confident]
    hits = with_meant(
        seen,
        list(found(lines, "speech")),
        lambda *_: False,
        by_video=by_video,
        asks_for_speech=is_asked,
        sounds_retold=by_video,
    )
    assert is_asked or hits[: len(confident)] == confident
    assert all(a.span.score >= b.span.score and a.probability >= b.probability for a, b in pairwise(hits))
    assert len({(hit.span.pass_id, by_video or hit.span.start_seconds) for hit in hits}) == len(hits)


def test_the_graph_gives_the_vectors_of_transformers(talk):
    import torch
    from transformers import AutoModel, AutoTokenizer

    texts = ["My father was a fisherman.", "我们明天去北京开会", "Ça  coûte 12 € ?", "and on " * 100]
    checkpoint = checkpoints.fetch(DEFAULT_SENTENCE_MODEL, "sentences")
    given_ids = AutoTokenizer.from_pretrained(checkpoint)(texts, truncation=True, max_length=128)["input_ids"]
    model = AutoModel.from_pretrained(checkpoint)
    expected = [model(torch.tensor([ids])).last_hidden_state[0].mean(0).detach().numpy() for ids in given_ids]
    vectors = SentenceEncoder(DEFAULT_SENTENCE_MODEL, for_queries=True)(texts)
    assert ((vectors * expected).sum(axis=1) / np.linalg.norm(expected, axis=1)).min() > 0.995


def test_the_model_is_wanted_only_for_words_and_its_lack_loses_nothing(library, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("KINODEX_SENTENCE_MODEL", str(tmp_path))
    video = footage.video(tmp_path / "in/a.mp4")
    library.index(video)
    library.search("anything")
    assert not caplog.text
    library.index(subtitle(video, LINES[:1]))
    assert "not yet by their meaning" in caplog.text
    assert library.search('"fisherman"')


@given(st.integers(0, 10**12 - 1) | st.integers(0, 2200))
def test_every_spelling_of_a_number_reads_as_it(number):
    ways = spellings([str(number)])
    assert len(ways) > 1
    assert {tuple(with_digits(way)) for way in ways} == {(str(number),)}


def test_a_logo_floods_nothing_and_a_passing_line_has_its_span(library, tmp_path):
    tracks = library.store.text_tracks
    for number in range(4):
        video = footage.video(tmp_path / f"in/{number}.mp4", [("china", 6 + number)], size=(64, 48))
        library.index(video)
        cues = [Cue(0, 6 + number, "OCEAN TV"), *([Cue(2, 4, "Ada Obi, Ocean Institute")] * (number == 3))]
        with library.store.database.writing(), library.store.database.transaction():
            tracks.append(tracks.begin(library.video(video).id, "screen_text"), cues, 6 + number)

    def read(text):
        return [(hit.words, hit.start, hit.end) for hit in library.search(text) if "screen_text" in hit.matched]

    assert [words for words, _, _ in read("ocean")] == ["Ada Obi, Ocean Institute"]
    assert read('"institute"') == [("Ada Obi, Ocean Institute", 2, 4)]
    assert (len(read("ocean tv")), len(read('"ocean tv"'))) == (1, 4)


def test_whisper_is_prepared_without_torch(tmp_path):
    pytest.importorskip("ctranslate2")
    script = (
        "import sys; sys.modules['torch'] = None; from kinodex.models.export_process import export; "
        "export('speech', *sys.argv[1:]); import ctranslate2; ctranslate2.models.Whisper(sys.argv[2] + '/model')"
    )
    checkpoint = checkpoints.fetch("openai/whisper-tiny", "speech")
    assert subprocess.run([sys.executable, "-c", script, checkpoint, tmp_path]).returncode == 0


def test_every_voice_is_heard_once(library, tmp_path):
    import voices

    def track(text, delay):
        said = voices.spoken(text)
        times = np.arange(5 * soundtracks.RATE) / soundtracks.RATE - delay
        return np.interp(times * voices.RATE, np.arange(len(said)), said, 0, 0)[None]

    question = track("Where did you spend the winter?", 0)
    tracks = [0 * question, question, question / 4, track("We stayed in the mountains.", 2.5)]
    video = soundtracks.with_sound(tmp_path / "talk.mov", footage.frames([("china", 5)]), 10, tracks)
    report = library.index(video, speech="openai/whisper-tiny")
    said = [passage for passage in library.describe(video, quick=True) if passage.kind == "speech"]
    assert [("winter" in each.text, "mountains" in each.text) for each in said] == [(True, False), (False, True)]
    assert library.search('"mountains"')[0].start > 2.5
    assert (report.problems, report.text_tracks["speech"], round(report.sound_seconds)) == ([], 1, 10)
    assert os.path.basename(library.search('"winter"')[0].path) == "talk.mov"


def test_long_tracks_are_cut_at_the_same_places_and_lose_nothing():
    tracks = np.random.default_rng(0).normal(0, 0.1, (2, 320 * SOUND_RATE)).astype(np.float32)
    steps = range(0, tracks.shape[1], SOUND_RATE)
    pieces = list(
        in_pieces(((at, tracks[at, None, step : step + SOUND_RATE]) for step in steps for at in (0, 1)), 2, 7)
    )
    assert [piece.track for piece in pieces] == [0, 1, 0, 1]
    assert pieces[0].end_seconds == pieces[2].start_seconds == pieces[3].start_seconds
    for at in (0, 1):
        assert np.array_equal(np.concatenate([piece.samples for piece in pieces[at::2]]), tracks[at])
