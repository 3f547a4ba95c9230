"""A file has its name only once it is whole."""

import errno
import os
import subprocess
import sys

import pytest

from kinodex import KinodexError
from kinodex.files.writing import new_file


def fail_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("links", [True, False])
def test_a_name_that_is_taken_meanwhile_is_left_alone(tmp_path, monkeypatch, links):
    if not links:
        monkeypatch.setattr(os, "link", fail_with(errno.EPERM))
    with new_file(tmp_path / "free") as draft:
        draft.write_text("ours")
    with pytest.raises(KinodexError, match="never overwrites"), new_file(tmp_path / "raced") as draft:
        draft.write_text("ours")
        (tmp_path / "raced").write_text("theirs")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"free": "ours", "raced": "theirs"}


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "list").write_text("old")
    monkeypatch.setattr(os, "fsync", fail_with(errno.ENOSPC))
    with pytest.raises(KinodexError, match="No space"), new_file(tmp_path / "list", force=True) as draft:
        draft.write_text("half")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"list": "old"}


def test_a_sudden_end_leaves_nothing_under_the_name(tmp_path):
    script = (
        "import os, pathlib, sys; from kinodex.files.writing import new_file\n"
        "with new_file(pathlib.Path(sys.argv[1])) as draft: draft.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "list"]).returncode == 9
    assert not (tmp_path / "list").exists()


def test_force_replaces_a_plain_file_and_keeps_it_private(tmp_path):
    (tmp_path / "list").touch(0o600)
    mode = (tmp_path / "list").stat().st_mode
    with new_file(tmp_path / "list", force=True) as draft:
        draft.write_text("new")
    assert ((tmp_path / "list").read_text(), (tmp_path / "list").stat().st_mode) == ("new", mode)
    with pytest.raises(KinodexError, match="not a plain file"), new_file(tmp_path, force=True):
        pass


def test_a_list_never_replaces_a_video(tmp_path):
    (tmp_path / "wedding.MOV").write_text("footage")
    with pytest.raises(KinodexError, match="is footage"), new_file(tmp_path / "wedding.MOV", force=True):
        pass
    assert (tmp_path / "wedding.MOV").read_text() == "footage"
