"""Untidy folders: what is found, what is left out, and what is said of it."""

import os
import random
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import footage
import pytest
from footage import save, video

from kinodex import KinodexError
from kinodex.cli.index import summarise
from kinodex.files import placeholders
from kinodex.files.dates import date_in_name
from kinodex.files.scan import videos_below
from kinodex.indexing import indexer
from kinodex.models.card import ASSETS

CONTAINERS = {
    "a.360": {"format": "mp4"},
    "b.MP": {"format": "mp4"},
    "no extension": {"format": "matroska"},
    "d.dat": {"format": "vob", "codec": "mpeg2video", "fps": 25},
    "e.rec": {"format": "mpegts"},
    "f.bin": {"format": "ivf", "codec": "libvpx"},
    "g.raw": {"format": "h264"},
    "h.mjp": {"format": "mjpeg", "codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "i.001": {"format": "avi"},
}


def searched(library, folder):
    return sorted(Path(file.path).relative_to(folder).as_posix() for file in library.status() if file.duration)


def clips(folder, *names):
    for number, name in enumerate(names, 2):
        video(folder / name, [("china", number / 10)], size=(64, 48))
    return folder


def test_unknown_files_are_judged_by_their_first_bytes_and_the_rest_summed_up(library, tmp_path, capsys):
    folder = tmp_path / "v"
    for number, (name, settings) in enumerate(CONTAINERS.items(), 8):
        video(folder / name, [("china", number / 10)], **settings)
    photograph = (ASSETS / "pictures/china.jpg").read_bytes()
    others = {
        "one.jpg": photograph,
        "two.JPG": photograph,
        "stereo.mpo": photograph * 2,
        "song.ogg": b"OggS" + bytes(24) + b"\x01vorbis",
        "memo.m4r": b"\0\0\0\x1cftypM4A " + bytes(40),
        "README": b"GIF89a is a format. " * 90,
        "index.ts": b"export {};\n",
        "go.mod": b"module x\n",
    }
    for name, content in others.items():
        save(folder / name, content)
    report = library.index(folder)
    assert searched(library, folder) == sorted(CONTAINERS)
    assert report.passed_over == {".jpg": 2, ".mpo": 1, ".ogg": 1, ".m4r": 1, "": 1, ".ts": 1, ".mod": 1}
    summarise(report)
    assert "Passed over, as not video: 2 .jpg, " in capsys.readouterr().err


@pytest.mark.parametrize("content", [b"\0 no video", b"\0\0\0\x18ftypisom"], ids=["skipped", "failed"])
def test_equal_files_that_are_refused_cost_time_in_proportion(library, tmp_path, monkeypatch, content):
    for number in range(60):
        save(tmp_path / f"v/{number}.mp4", content)
    hashed, digest = [], indexer.sampled_digest
    monkeypatch.setattr(indexer, "sampled_digest", lambda path: hashed.append(path) or digest(path))
    assert len(library.index(tmp_path / "v").problems) == 60
    assert len(hashed) < 2 * 60


@pytest.mark.skipif(os.name == "nt", reason="Windows reports no blocks at all")
def test_a_drive_that_reports_no_blocks_holds_no_placeholders(library, tmp_path, monkeypatch):
    class NoBlocks:
        st_blocks = 0

        def __init__(self, status):
            self.st_size = status.st_size

    is_hollow = placeholders.is_hollow
    monkeypatch.setattr(placeholders, "is_hollow", lambda path, status, at: is_hollow(path, NoBlocks(status), at))
    path = video(tmp_path / "a.mp4")
    assert path.stat().st_size > 4096
    assert library.index(path).indexed == 1


def test_exclusions_are_remembered_from_any_folder(library, tmp_path):
    names = ["shoot/take.mp4", "shoot/B-Roll/b.mp4", "shoot/x.TMP.mp4", "private/diary.mp4", "cut/Render Files/r.mp4"]
    folder = clips(tmp_path / "top/v", *names)
    save(folder / ".kinodexignore", "# mine\r\nprivate/\r\n".encode("utf-16"))
    report = library.index(folder, exclude=["b-roll", "*.tmp.mp4"])
    assert [os.path.basename(path) for path in report.excluded] == ["Render Files", "private", "B-Roll", "x.TMP.mp4"]
    for again in ([], [folder], [folder / "shoot"], [folder.parent]):
        assert library.index(*again).indexed == 0
    assert (searched(library, folder), library.videos_in(folder)) == (names[:1], [str(folder / names[0])])
    library.index(folder, exclude=["!b-roll", "!Render Files/"])
    library.index(folder / "private")
    assert library.index(folder).withdrawn == 0
    assert searched(library, folder) == sorted(set(names) - {"shoot/x.TMP.mp4"})


@pytest.mark.parametrize("typed", ["take*", "absolute", "v/take [1]*", r"./take \[1]*/"])
@pytest.mark.skipif(os.name == "nt", reason="Windows allows no * in a name")
def test_what_is_excluded_later_leaves_searches_and_returns_without_encoding(library, tmp_path, monkeypatch, typed):
    folder = clips(tmp_path / "v", "a.mp4", "take [1]*/b.mp4")
    monkeypatch.chdir(tmp_path)
    pattern = str(folder / "take [1]*") if typed == "absolute" else typed
    library.index(folder / "take [1]*")
    assert library.index(folder, exclude=pattern).withdrawn == 1
    library.index()
    assert [Path(hit.path).name for hit in library.search("anything", by="video")] == ["a.mp4"]
    report = library.index(folder, exclude=f"!{pattern}")
    assert (report.recognised, report.frames_encoded) == (1, 0)


def test_a_pattern_that_is_taken_back_is_no_longer_listed(library, tmp_path, cli):
    folder = clips(tmp_path / "v", "a.mp4", "private/b.mp4")
    library.index(folder, exclude=["private/", "*.tmp"])
    library.index(folder, exclude="!private/")
    assert library.overview().excluded == {str(folder): ["*.tmp", "!private/"]}
    library.index(folder, exclude="!*.tmp")
    assert "Excluded" not in cli(library.folder, "status").stderr
    library.index(folder, exclude="private/")
    assert "Excluded" in cli(library.folder, "status").stderr
    assert searched(library, folder) == ["a.mp4"]


def test_a_run_with_no_path_says_which_folders_are_not_there(library, tmp_path, capsys):
    card = clips(tmp_path / "card", "a.mp4")
    (tmp_path / "inbox").mkdir()
    library.index(card, tmp_path / "inbox")
    assert library.index().offline == []
    card.rename(tmp_path / "away")
    assert library.index(tmp_path / "inbox").offline == []
    report = library.index()
    summarise(report)
    assert report.offline == [str(card)]
    assert "Not there" in capsys.readouterr().err


def test_an_ignore_file_withdraws_what_was_indexed(library, tmp_path):
    folder = clips(tmp_path / "v", "a.mp4", "deep/private/b.mp4")
    library.index(folder)
    save(folder / "deep/.kinodexignore", b"/private\n")
    assert (library.index().withdrawn, searched(library, folder)) == (1, ["a.mp4"])


def test_a_pattern_applies_to_what_a_wildcard_names(library, tmp_path):
    folder = clips(tmp_path / "v", "a.mp4", "draft.mp4", "drafts/b.mp4")
    library.index(folder.iterdir(), exclude="draft*")
    library.index()
    assert searched(library, folder) == ["a.mp4"]


def test_a_folder_whose_ignore_file_cannot_be_read_is_not_indexed(library, tmp_path):
    folder = clips(tmp_path / "v", "a.mp4")
    save(folder / ".kinodexignore", bytes(range(256)) * 4)
    (problem,) = library.index(folder).problems
    assert (".kinodexignore" in problem.reason, searched(library, folder)) == (True, [])


@pytest.mark.parametrize("pattern", ["", "# note", "!", "trailing\\"])
@pytest.mark.skipif(os.name == "nt", reason="on Windows a backslash parts folders")
def test_a_pattern_that_could_match_nothing_is_refused(library, tmp_path, pattern):
    with pytest.raises(KinodexError, match="as a pattern"):
        library.index(tmp_path, exclude=pattern)


def test_exclusions_apply_below_a_url():
    import fsspec

    system = fsspec.filesystem("memory")
    files = {".kinodexignore": b"old/\n", "a.mp4": b"", "b.mov": b"", "x/old/c.mp4": b"", "d.rec": b"DKIF\0\0"}
    system.pipe({f"/excluding/{name}": content for name, content in files.items()})
    found = videos_below("memory://excluding", excluded={"memory://excluding": ["*.mov"]})
    system.rm("/excluding", recursive=True)
    assert found == ["memory://excluding/a.mp4", "memory://excluding/d.rec"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_patterns_mean_what_they_mean_to_git(tmp_path):
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"]
    for name in (f"{folder}{file}" for folder in folders for file in ("x.mp4", "y.mov")):
        save(tmp_path / name, b"")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    rng = random.Random(0)

    def pattern():
        parts = rng.choices(["a", "b", "*", "**", "x.mp4", "*.mov", "[ab]", "?"], k=rng.choice([1, 1, 2, 3]))
        return rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + "/".join(parts) + rng.choice(["", "", "/"])

    for _ in range(300):
        lines = {folder: [pattern() for _ in range(rng.randrange(4))] for folder in ("", "a")}
        for folder, its_lines in lines.items():
            (tmp_path / folder / ".gitignore").write_text("\n".join(its_lines))
        command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore", "*.m*"]
        kept = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()
        excluded = {str(tmp_path / folder): its_lines for folder, its_lines in lines.items()}
        found = [Path(path).relative_to(tmp_path).as_posix() for path in videos_below(str(tmp_path), excluded=excluded)]
        assert sorted(found) == sorted(kept), lines


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("VID-20190305-WA0001.mp4", "2019-03-05 12:00:00"),
        ("VID_20190305_231502.mp4", "2019-03-05 23:15:02"),
        ("PXL_20190305_231502123.TS.mp4", "2019-03-05 23:15:02"),
        ("DJI_20190305231502_0001_D.MP4", "2019-03-05 23:15:02"),
        ("Screen Recording 2019-03-05 at 9.15.02\u202fPM.mov", "2019-03-05 21:15:02"),
        ("2019-03-05 08-15-02.mkv", "2019-03-05 08:15:02"),
        ("2019.3.5 party.avi", "2019-03-05 12:00:00"),
        ("clip_20190305_987654.mp4", "2019-03-05 12:00:00"),
        ("Wedding 25.06.1994.mpg", "1994-06-25 12:00:00"),
        ("06-25-1994.mpg", "1994-06-25 12:00:00"),
        ("Gran, 1st June 1965.mov", "1965-06-01 12:00:00"),
        ("March 5, 2019.mp4", "2019-03-05 12:00:00"),
        ("2019年3月5日.mp4", "2019-03-05 12:00:00"),
        ("05.06.2019.mp4", None),
        ("1920x1080 2019.mp4", None),
        ("2019-02-30.mp4", None),
        ("20990101.mp4", None),
        ("7220190305123.mp4", None),
        ("20190305-1c2d-4e5f-8a9b-0c1d2e3f4a5b.mov", None),
        ("ab3f20190305cd4e11aa.mp4", None),
        ("2019-03-05/C0001.MP4", None),
    ],
)
def test_the_date_in_a_name(name, meant):
    if meant and meant < "1971" and os.name == "nt":
        pytest.skip("Windows has no local time that early to compare with")
    expected = meant and pytest.approx(datetime.fromisoformat(meant).timestamp(), abs=3600 * (meant < "1971"))
    assert date_in_name(name) == expected


def test_a_date_comes_from_the_tags_then_the_name_then_the_file(library, tmp_path):
    def tag(container, _):
        container.metadata["creation_time"] = "2017-06-01T12:00:00Z"

    video(tmp_path / "v/tagged 2018-06-01.mp4", [("china", 1)], prepare=tag)
    for seconds, name in enumerate(["named 2018-06-01.mp4", "plain.mp4"], 2):
        os.utime(video(tmp_path / "v" / name, [("china", seconds)]), (datetime(2019, 6, 1).timestamp(),) * 2)
    library.index(tmp_path / "v")
    found = [library.search("anything", by="video", since=year, until=year) for year in ("2017", "2018", "2019")]
    assert [[Path(hit.path).name[:5] for hit in hits] for hits in found] == [["tagge"], ["named"], ["plain"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda library: library.index(5), "not int"),
        (lambda library: library.index(None), "not NoneType"),
        (lambda library: library.status(b"/videos"), "not bytes"),
        (lambda library: library.index([], effort=3), "`effort` must be"),
        (lambda library: library.index([], speech=1), "`speech` must be"),
        (lambda library: library.index([], exclude=[3]), "`exclude` must be"),
        (lambda library: library.index([], on_progress=True), "`on_progress` must be"),
        (lambda library: library.prune(confirm=True), "`confirm` must be"),
        (lambda library: library.prune(unplugged="no"), "`unplugged` must be"),
        (lambda library: library.merge(library), "not Library"),
        (lambda library: library.proxy_of("a.mp4"), "`video_id` must be"),
    ],
)
def test_a_wrong_type_is_named(library, call, message):
    with pytest.raises(KinodexError, match=message):
        call(library)


def test_python_is_told_all_that_the_page_is(library, tmp_path):
    folder = footage.video(tmp_path / "v/day/a.mp4").parents[1]
    library.index(folder, exclude="old/")
    overview = library.overview()
    assert (overview.videos, overview.seconds, overview.roots) == (1, 9, [str(folder)])
    assert overview.excluded == {str(folder): ["old/"]}
    assert (library.knows(folder / "day"), library.knows(folder / "night")) == (True, False)
    assert (library.folders(folder).folders, library.folders(folder / "day").videos) == ([str(folder / "day")], 1)
