import json
import os

import av
import footage
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinodex import KinodexError, Library, extras
from kinodex.text import terms

SRT = """1
00:00:00,500 --> 00:00:02,000
I once had a rocket, and the <i>quarterly</i>

2
00:00:02,000 --> 00:00:04,000
budget review went badly at the café.

3
00:00:05,000 --> 00:00:06,000
我们明天去北京开会
"""


@pytest.fixture(scope="module")
def talk(tmp_path_factory, real_model):
    folder = tmp_path_factory.mktemp("talk") / "Holidays"
    footage.video(folder / "meeting.mp4", [("coffee", 7)], size=(320, 240))
    footage.video(folder / "Okonkwo" / "BeachDay2019.mp4", [("china", 3), ("rocket", 3)], size=(320, 240))
    footage.save(folder / "Meeting.en.SRT", SRT.replace("\n", "\r\n").encode("utf-16"))
    footage.save(folder / "Okonkwo" / "BeachDay2019.srt", bytes(range(256)))
    with Library(folder.parent / "library") as library:
        library.report = library.index(folder)
        yield library


def first(library, text, **options):
    hit = library.search(text, **options)[0]
    return os.path.basename(hit.path), hit.matched


def test_a_phrase_is_found_across_cues_at_its_own_second(talk):
    hit = talk.search("The quarterly budget review went badly!")[0]
    assert (hit.matched, hit.confident, hit.end) == (["subtitles"], True, 4.0)
    assert 1.4 < hit.start < 2
    assert "budget review" in hit.words


def test_talk_of_a_thing_comes_after_the_thing_itself(talk):
    assert [hit.matched for hit in talk.search("a rocket", k=2)] == [["picture"], ["subtitles"]]


@pytest.mark.parametrize("text", ["开会", '"CAFE"', "budgets"])
def test_scripts_accents_and_endings(talk, text):
    name, matched = first(talk, text)
    assert (name, matched[-1]) == ("meeting.mp4", "subtitles")


@pytest.mark.parametrize("text", ["okonkwo", "beach day 2019", "beachday2019"])
def test_names_of_files_and_folders(talk, text):
    assert "name" in first(talk, text)[1]
    assert first(talk, text)[0] == "BeachDay2019.mp4"


def test_folders_above_the_one_that_was_indexed_are_not_names(talk):
    assert not talk.search('"pytest"')


def test_quoted_words_must_appear(talk):
    assert [hit.matched[-1] for hit in talk.search('a launch pad "rocket"')] == ["subtitles"]
    assert not talk.search('"review budget"')
    assert not talk.search('"budgets"')
    assert not talk.search('"budget" "okonkwo"')
    assert talk.search('a rocket "okonkwo"')[0].start == 3
    assert not talk.search('"budget"', max_duration=6.5)
    assert first(talk, 'a 12" and a 14" rocket')[1] == ["picture"]


@given(
    st.lists(
        st.sampled_from([*"\"*():^-+{},'\\", " OR ", " NEAR", "NOT ", "spoken:", "budget", " ", "\0", "\udc80"]),
        min_size=1,
        max_size=6,
    )
)
def test_punctuation_is_never_syntax(talk, parts):
    text = "".join(parts) + " review"
    assert talk.search(text) or text.count('"') > 1
    assert all(term.isalnum() for term in terms(text))


def test_a_broken_subtitle_file_is_reported_and_stops_nothing(talk):
    assert talk.report.indexed == 2
    assert [(os.path.basename(p.path), p.state) for p in talk.report.problems] == [("BeachDay2019.srt", "skipped")]


def test_words_follow_their_files(library, tmp_path):
    video = footage.video(tmp_path / "in/alpha.mp4")
    library.index(video.parent)
    sidecar = footage.save(video.with_suffix(".vtt"), b"WEBVTT\n\n00:01.000 --> 00:02.000\nfirst words\n")
    library.index(video.parent)
    assert library.search('"first words"')[0].start == 1
    sidecar.write_text("WEBVTT\n\n00:01.000 --> 00:02.000\nother words now\n")
    library.index(video.parent)
    assert [bool(library.search(f'"{word}"')) for word in ("first", "other", "alpha")] == [False, True, True]
    video.rename(video.with_stem("beta"))
    library.index(video.parent)
    assert [bool(library.search(f'"{word}"')) for word in ("other", "alpha", "beta")] == [False, False, True]
    assert not library.check()


def test_embedded_subtitles(library, tmp_path):
    (tmp_path / "words.srt").write_text(SRT, encoding="utf-8")
    plain = footage.video(tmp_path / "plain.mp4")
    with av.open(plain) as video, av.open(tmp_path / "words.srt") as words, av.open(tmp_path / "film.mkv", "w") as film:
        streams = [film.add_stream_from_template(each.streams[0]) for each in (video, words)]
        for source, stream in zip((video, words), streams, strict=True):
            for packet in (packet for packet in source.demux() if packet.size):
                packet.stream = stream
                film.mux(packet)
    library.index(footage.settle(tmp_path / "film.mkv"))
    hit = library.search('"budget review"')[0]
    assert (hit.matched[-1], hit.start) == ("subtitles", pytest.approx(2, abs=0.25))
    assert "<i>" not in library.search('"quarterly"')[0].words


def test_speech_is_found_and_music_and_silence_are_passed_over(library, tmp_path):
    import voices

    said = voices.spoken("The harbour bridge will close for repairs on Monday.")
    sound = np.concatenate([voices.tune(4), np.zeros(2 * voices.RATE), said])
    folder = footage.video(tmp_path / "in/silent.mp4", [("china", 11)]).parent
    voices.dub(folder / "silent.mp4", sound, folder / "news.mp4")
    voices.dub(folder / "silent.mp4", voices.tune(10), folder / "music.mp4")
    library.index(folder)
    report = library.index(folder, speech="openai/whisper-tiny")
    assert (report.problems, report.frames_encoded) == ([], 0)
    hit = library.search("bridge will close for repairs")[0]
    assert (os.path.basename(hit.path), hit.matched[-1], hit.start) == (
        "news.mp4",
        "speech",
        pytest.approx(6.6, abs=0.7),
    )
    said_in = {
        name: [p for p in library.describe(folder / name, quick=True) if p.kind == "speech"]
        for name in os.listdir(folder)
    }
    assert {name for name, passages in said_in.items() if passages} == {"news.mp4"}
    assert library.index(folder, speech="openai/whisper-tiny").sound_seconds == 0


def test_a_missing_extra_is_named_before_any_work(tmp_path, videos, monkeypatch):
    monkeypatch.setitem(extras._MODULES, "speech", ("not_installed",))
    with pytest.raises(KinodexError, match=r'pip install "\.\[speech\]"'):
        Library(tmp_path / "library").index(videos, speech=True)
    assert not (tmp_path / "library").exists()


@pytest.mark.slow
def test_different_frames_get_different_captions(indexed, videos):
    texts = [passage.text for passage in indexed.describe(videos / "three.mp4")]
    assert len(set(texts)) == 3
    assert "cat" in texts[0] and "cup" in texts[2]


def test_captions_are_ranked_for_a_video(indexed, videos, tmp_path, cli):
    (tmp_path / "labels.txt").write_bytes("\ufeffa motorway\r\n\r\na cartoon rabbit\r\nsoup\r\n".encode())
    lines = cli(indexed.folder, "describe", videos / "bunny.mp4", "--captions", tmp_path / "labels.txt", "--json").lines
    assert [lines[0]["caption"], len(lines)] == ["a cartoon rabbit", 3]
    assert lines[0]["score"] == pytest.approx(indexed.search("a cartoon rabbit", by="video")[0].score, abs=1e-4)


def test_explain_names_the_frame_and_the_word(indexed):
    explanation = indexed.search("there is a cat", explain=True)[0].explanation
    assert max(explanation.words, key=lambda word: word.weight).term == "cat"
    assert sum(frame.weight for frame in explanation.frames) == pytest.approx(1, abs=0.01)
    assert any("cat" in concept.term for concept in explanation.concepts)


def test_narration_is_imported_and_outlives_a_change_of_model(library, tmp_path, tiny_model):
    video = footage.video(tmp_path / "in/video7.mp4")
    entry = {"video_file": "video7", **{f"caption_{n}": f"part {(n - 1) // 4}" for n in range(12, 0, -1)}}
    (tmp_path / "narration.json").write_text(json.dumps([entry]))
    library.index(video, narration=tmp_path / "narration.json")
    library.index(model=tiny_model("clip"))
    library.prune()
    frames = library.search("anything", by="video", explain=True)[0].explanation.frames
    assert [frame.caption for frame in frames] == [f"part {int(frame.time // 3)}" for frame in frames]
