"""Subtitles as programs and cameras write them, and other text as people save it."""

import av
import footage
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinodex import KinodexError
from kinodex.errors import UnreadableError
from kinodex.export.transcripts import write_cues
from kinodex.media.sidecars import read_subtitles
from kinodex.media.types import Cue
from kinodex.text import read_text


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("subtitles") / "words"

    def cues(content, frame_rate=None):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(round(a, 3), round(b, 3), text) for a, b, text in read_subtitles(str(file), frame_rate)]

    return cues


def subrip(*texts):
    return "".join(f"{n + 1}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 2:02},000\n{t}\n\n" for n, t in enumerate(texts))


def words(cues):
    return [text for *_, text in cues]


LEGACY = [
    ("cp1252", "Le pêcheur a déjà rangé ses filets près du château.", "Où êtes-vous allés cet été ?"),
    ("cp1252", "As lições começam às três, não é?", "O avô pôs o pão na mesa e saiu às pressas."),
    ("cp1250", "Pociąg odjeżdża późnym wieczorem z Łodzi.", "Proszę zamknąć drzwi i usiąść."),
    ("cp1251", "Завтра мы поедем на дачу к бабушке.", "Пожалуйста, закрой окно."),
    ("cp1253", "Αυτό το πλοίο φεύγει νωρίς το πρωί.", "Πού είναι τα κλειδιά μου;"),
    ("cp932", "明日は朝早く駅で会いましょう。", "この映画はとても面白かったです。"),
    ("utf-16", "Früh übt sich.", "北京"),
    ("utf-16-le", "Früh übt sich.", "Wer ein Meister werden will."),
]


@pytest.mark.parametrize(("encoding", "one", "two"), LEGACY)
def test_legacy_encodings(read, tmp_path, encoding, one, two):
    assert words(read(subrip(one, two).replace("\n", "\r\n").encode(encoding))) == [one, two]
    assert read_text(footage.save(tmp_path / "list.txt", f"{one}\r\n{two}\r".encode(encoding))) == f"{one}\n{two}\n"


def test_a_file_that_is_no_text_is_refused(tmp_path):
    with pytest.raises(KinodexError, match="is not text"):
        read_text(footage.save(tmp_path / "book.xlsx", b"PK\x03\x04" + bytes(range(256))))


def test_webvtt(read):
    text = (
        "\ufeffWEBVTT a title\n\nSTYLE\n::cue { color: red }\n\nREGION\nid:low\n\n"
        "first-id\n00:01.000 --> 00:02.500 line:0 region:low\n"
        "<v.loud Ann>salt &amp; <i>pepper</i> &lt;b&gt;&nbsp;{x}\n\n"
        "NOTE\nnot said\n\n7\n100:00:03.000 --> 100:00:04.000\n"
        "one<100:00:03.500><c.red> two</c>\n<ruby>漢<rt>かん</rt></ruby>\n\nNOTE the end"
    )
    assert read(text) == [(1, 2.5, "salt & pepper <b> {x}"), (360003, 360004, "one two 漢")]
    assert read("WEBVTT\n") == []


@pytest.mark.parametrize(
    ("text", "cues"),
    [
        (subrip("It was\n1969", "42", "Score:\n3"), [(0, 2, "It was 1969"), (2, 4, "42"), (4, 6, "Score: 3")]),
        ("1\n00:00:01 --> 00:00:03\nno fraction\n2\n0:0:4.5 --> 0:0:6.25 X1:40\nshort",
         [(1, 3, "no fraction"), (4.5, 6.25, "short")]),
        ("00:01,000 --> 00:02,000\nIn\n1969\n\n00:03,000 --> 00:04,000\nx", [(1, 2, "In 1969"), (3, 4, "x")]),
        (subrip("", "two\n\nparts", "{\\an8}<font color=red>1 < 2 > 0</font> R&D&copy"),
         [(2, 4, "two parts"), (4, 6, "1 < 2 > 0 R&D&copy")]),
        (subrip("from 00:00:01,000 to 00:00:02,000"), [(0, 2, "from 00:00:01,000 to 00:00:02,000")]),
        ("0:00:01.000,0:00:02.000\nfrom\nYouTube\n\n", [(1, 2, "from YouTube")]),
        ("[INFORMATION]\n[TITLE]x\n00:00:01.50,00:00:02.00\nSub[br]Viewer\n", [(1.5, 2, "Sub Viewer")]),
        ("[Script Info]\nScriptType: v4.00+\n[V4+ Styles]\n[Events]\n"
         + "Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\\i1}drawn\\Ntwice\n" * 2, [(1, 2, "drawn twice")]),
        ('<tt xmlns="http://www.w3.org/ns/ttml"><body><div><p begin="00:00:01.000" end="00:00:02.000">timed text</p>'
         "</div></body></tt>", [(1, 2, "timed text")]),
    ],
)  # fmt: skip
def test_subrip_and_its_relations(read, text, cues):
    assert read(text) == cues


def test_sami(read):
    text = (
        '<sami><head><title>no</title><style><!-- .ENCC {lang: en} --></style></head><body>\n<sync start="1000">'
        "<p class=ENCC id=Source>Ann<p class=ENCC>tea &amp;<br>cake<p class=FRCC><i>thé</i>\n"
        "<SYNC Start=2500><P Class=ENCC>&nbsp;\n<SYNC Start=3000><P Class=FRCC>&nbsp;\n"
        "<SYNC Start=5000><P Class=ENCC>bye"
    )
    assert read(text) == [(1, 2.5, "tea & cake"), (1, 3, "thé"), (5, 9, "bye")]


def test_microdvd_counts_frames_at_the_stated_rate_or_the_videos(read):
    lines = "{50}{100}{y:i}one|/two\n{150}{}three\n{200}{250}25\n"
    assert read(lines, 50) == [(1, 2, "one two"), (3, 4, "three"), (4, 5, "25")]
    assert read("{1}{1}25.000\n" + lines, 50)[0] == (2, 4, "one two")


@pytest.mark.parametrize(
    "shown",
    [
        ["a b", "a b", "a b\nc d", "c d", "c d\ne f"],
        ["a b", "a b\nc d", "a b\nc d\ne", "c d\ne\nf"],
        ["a", "a b", "a b\nc", "a b\nc d", "c d\ne f"],
    ],
)
def test_rolling_captions_say_each_word_once(read, shown):
    cues = read(subrip(*shown))
    assert (" ".join(words(cues)), cues[0][0], cues[-1][1]) == ("a b c d e f", 0, 2 * len(shown))


def test_what_is_really_said_twice_stays(read):
    said = ["No", "No way", "Run!", "Run!", "Where?", "Anywhere.", "Now?", "Now."]
    assert words(read(subrip(*said))) == said


TELEMETRY = [
    "<font>SrtCnt : {0}, DiffTime : 33ms\n2021-07-03 09:10:11,204,377\n[iso : 110] [shutter : 1/200.0]</font>",
    "F/2.8, SS 320.{0}, ISO 100, EV 0, DZOOM 1.000, GPS (8.1, 47.2, 19), D 24.3m, H 6.00m, H.S 2.10m/s, V.S 0.00m/s",
    "HOME(149.0251,-20.2532) 2017.08.05 14:11:5{0}\nGPS(149.0251,-20.2533,16) BAROMETER:1.9\nISO:100 Shutter:60 EV: 0",
    "Signal:4 CH:{0} FlightTime:12 SBat:15.9V GBat:7.6V Delay:27ms Bitrate:25.0Mbps",
]


@pytest.mark.parametrize("line", TELEMETRY)
def test_telemetry_is_not_dialogue(read, line):
    assert read(subrip(*map(line.format, range(4)))) == []


def test_talk_about_cameras_is_dialogue(read):
    said = ["Set ISO 100 and F/2.8, then fly at 5 m/s until you reach the shore.", "Result: 3, at 10:30 on 4 May 2020"]
    assert words(read(subrip(*said))) == said


def test_telemetry_inside_a_video_is_not_dialogue_either(tmp_path):
    (tmp_path / "drone.srt").write_text(subrip(*map(TELEMETRY[1].format, range(2))))
    (tmp_path / "talk.srt").write_text(subrip("one\ntwo"))
    parts = [footage.video(tmp_path / "plain.mp4", [("china", 4)]), tmp_path / "drone.srt", tmp_path / "talk.srt"]
    with av.open(tmp_path / "film.mkv", "w") as film:
        sources = [av.open(part) for part in parts]
        streams = [film.add_stream_from_template(source.streams[0]) for source in sources]
        for source, stream in zip(sources, streams, strict=True):
            for packet in (packet for packet in source.demux() if packet.size):
                packet.stream = stream
                film.mux(packet)
    assert list(map(words, footage.sampled(tmp_path / "film.mkv")[1].subtitles)) == [["one two"]]


@pytest.mark.parametrize(("content", "reason"), [(b"\0\0\x01\xba" + bytes(99), "pictures"), (b"Dear Ann", "not subt")])
def test_what_cannot_be_read_says_why(read, content, reason):
    with pytest.raises(UnreadableError, match=reason):
        read(content)


PIECES = ["WEBVTT", "\n", "\n\n", "0:01 --> 0:02", "1", "<", ">", "&#", "{1}", "{}", "<sync start=1>", "<p>", "a", "0"]


@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_text_gives_cues_or_a_refusal(read, pieces):
    try:
        assert all(0 <= start <= end and text.strip() for start, end, text in read("".join(pieces)))
    except UnreadableError as error:
        assert "not subtitles" in str(error)


@given(st.text("ab1 <>&;-/é", min_size=1).map(lambda text: " ".join(text.split())).filter(bool))
def test_written_webvtt_reads_back(read, tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "written.vtt"
    write_cues([Cue(3661.5, 3662, text)], file)
    assert read(file.read_bytes()) == [(3661.5, 3662, text)]
