"""Paths and words as Windows has them. What needs Windows itself runs under `.ci/plain-install test windows`."""

import os
import sys
from pathlib import Path

import footage
import pytest

from kinodex import KinodexError, Selection
from kinodex.cli import expanded
from kinodex.export.timelines import sequence
from kinodex.files import storage, windows_paths

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="it needs Windows")
LONG = "\\".join(["a folder with a long name"] * 11)


@pytest.mark.parametrize(
    ("path", "opened_as"),
    [
        (r"C:\Videos\a.mp4", r"C:\Videos\a.mp4"),
        (rf"C:\{LONG}", rf"\\?\C:\{LONG}"),
        (rf"\\nas\share\{LONG}", rf"\\?\UNC\nas\share\{LONG}"),
        (r"D:\Day 1.\a.mp4", r"\\?\D:\Day 1.\a.mp4"),
        (r"D:\AUX.mov", r"\\?\D:\AUX.mov"),
        (r"D:\Takes\a:b.mov", r"\\?\D:\Takes\a:b.mov"),
        (r"D:\auxiliary\con 2.mov", r"D:\auxiliary\con 2.mov"),
        (rf"C:\..\{LONG}", rf"C:\..\{LONG}"),
        (LONG, LONG),
    ],
)
def test_only_what_windows_cannot_open_plainly_is_extended(path, opened_as):
    assert windows_paths.extended(path) == windows_paths.extended(opened_as) == opened_as
    assert windows_paths.plain(opened_as) == path


def test_wildcards_are_filled_in_but_patterns_and_queries_are_left(tmp_path, monkeypatch):
    for name in ("b.mp4", "a.mp4"):
        footage.save(tmp_path / "[2024]" / name, b"")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRICE", "9")
    kept = ["--exclude", "*/*.mp4", "--exclude=*", "is it $PRICE or %PRICE%?"]
    files = [os.path.join("[2024]", name) for name in ("a.mp4", "b.mp4")]
    assert expanded([*kept, os.path.join("[2024]", "*.mp4"), "~"]) == [*kept, *files, str(Path.home())]


@on_windows
def test_a_long_path_is_one_file_however_it_is_typed_and_can_be_exported(library, tmp_path):
    file = tmp_path / LONG / "Take.mp4"
    footage.video(storage.native(str(file)))
    assert {storage.absolute(each) for each in (file, rf"\\?\{file}", file.as_posix())} == {str(file)}
    library.index(rf"\\?\{tmp_path / 'a folder with a long name'}")
    assert library.search("a cat")[0].path == str(file)
    hits = [Selection(str(file), 0, 1)]
    library.export(hits, tmp_path / "cut.xml")
    assert f"<pathurl>file://localhost/{file.drive}/" in (tmp_path / "cut.xml").read_text("utf-8")
    (clip,) = library.export(hits, f"{file.parent}\\clips\\")
    assert storage.is_file(clip)
    for name in ("nul.xml", "10:30.xml", "what?.mp4"):
        with pytest.raises(KinodexError, match="Windows does not allow"):
            library.export(hits, tmp_path / name)


@pytest.mark.parametrize(
    ("path", "url"),
    [
        ("/Volumes/Day 1/a#1: é.mov", "file:///Volumes/Day%201/a%231%3A%20%C3%A9.mov"),
        ("D:\\Day 1\\a#1.mov", "file:///D:/Day%201/a%231.mov"),
        ("\\\\nas\\raw footage\\a.mov", "file://nas/raw%20footage/a.mov"),
    ],
)
def test_a_timeline_links_to_a_file_that_any_system_indexed(path, url):
    assert sequence._file_url(path) == url


def test_a_video_that_another_system_indexed_is_named_by_its_path_there(library, tmp_path):
    path = "/Volumes/Day 1/a.mp4" if sys.platform == "win32" else r"D:\Day 1\a.mp4"
    video = footage.video(tmp_path / "a.mp4")
    library.index(video)
    Path(video).unlink()
    library.store.database.query("UPDATE files SET path = ?", os.fsencode(path))
    assert library.knows(path)
    assert library.video(path).duration == 9
    assert [(file.path, file.state) for file in library.status(path)] == [(path, "offline")]
    assert library.rank_captions(path, ["a cat"])[0].caption == "a cat"
    (written,) = library.export([Selection(path=path, start=1, end=2)], tmp_path / "cut.xml")
    assert "/Day%201/a.mp4" in Path(written).read_text()
