"""Drives come and go. macOS and Windows are played by stand-ins for the few calls that name a drive."""

import ctypes
import os
import shutil
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest
from footage import video

from kinodex.files import volume_ids, volumes

FORMATTED = 1_600_000_000


def offline(library):
    reasons = {Path(file.path).name: file.reason for file in library.status() if file.state == "offline"}
    return {name: "unplugged" if "not connected" in reason else "deleted" for name, reason in reasons.items()}


@pytest.fixture
def drive(monkeypatch):
    """The drive that every path is on. Its fields may be changed."""
    drive = SimpleNamespace(platform="darwin", number=1, made=FORMATTED, uuid=b"A" * 16, source=b"/dev/disk4s1")

    def getattrlist(_path, request, reply, _size, _options):
        count, _, _, wanted, *_ = struct.unpack("=2H5I", request)
        by_reference = struct.pack("=iI", 8, len(drive.source) + 1) + drive.source + b"\0"
        answer = {0x80040000: drive.uuid, 0x80008000: by_reference}[wanted]
        if count != 5 or answer is None:
            return -1
        reply.raw = struct.pack("=I", 4 + len(answer)) + answer
        return 0

    system = SimpleNamespace(
        **vars(os)
        | {
            "stat": lambda _: SimpleNamespace(st_dev=drive.number, st_birthtime=drive.made),
            "statvfs": lambda _: SimpleNamespace(f_fsid=drive.number),
        }
    )
    library = SimpleNamespace(**vars(ctypes) | {"CDLL": lambda _: SimpleNamespace(getattrlist=getattrlist)})
    for name, stand_in in {"sys": drive, "os": system, "ctypes": library}.items():
        monkeypatch.setattr(volume_ids, name, stand_in)
    return drive


@pytest.fixture
def card(tmp_path):
    for number, name in enumerate(["kept", "gone"], 1):
        video(tmp_path / "card" / f"{name}.mp4", [("china", number)])
    return tmp_path / "card"


def index_as_before(library, folder, monkeypatch):
    """With the ids that libraries of formats 1 and 2 hold."""
    with monkeypatch.context() as patch:
        patch.setattr(volumes, "volume_id", volume_ids._numbered_id)
        library.index(folder)


@pytest.mark.parametrize(
    ("kind", "another"),
    [
        ({}, {"uuid": b"B" * 16}),
        ({"uuid": None, "source": b"//ann:secret@nas/footage"}, {"source": b"//ann@nas/other"}),
    ],
    ids=["disk", "share"],
)
def test_a_drive_on_a_mac_is_the_same_when_mounted_again(library, card, drive, kind, another):
    vars(drive).update(kind)
    library.index(card)
    (card / "gone.mp4").unlink()
    drive.number += 1
    assert offline(library) == {"gone.mp4": "deleted"}
    assert "secret" not in volume_ids.volume_id("/")
    drive.number -= 1
    vars(drive).update(another)
    assert offline(library) == {"gone.mp4": "unplugged"}


def test_an_old_id_on_a_mac_is_judged_by_when_the_drive_was_formatted(library, card, drive, monkeypatch):
    index_as_before(library, card, monkeypatch)
    (card / "gone.mp4").unlink()
    drive.number += 1
    assert offline(library) == {"gone.mp4": "deleted"}
    drive.made += 1
    assert offline(library) == {"gone.mp4": "unplugged"}


def test_an_old_id_of_a_fat_card_is_renewed_by_a_file_that_is_untouched(library, card, drive, monkeypatch):
    drive.made = 0
    index_as_before(library, card, monkeypatch)
    (card / "gone.mp4").unlink()
    assert offline(library) == {"gone.mp4": "unplugged"}, "any card in that slot has the same number"
    assert library.index(card).unchanged == 1
    assert offline(library) == {"gone.mp4": "deleted"}


def test_a_changed_file_replaces_its_record_under_an_old_id(library, card, drive, monkeypatch):
    index_as_before(library, card, monkeypatch)
    video(card / "gone.mp4", [("rocket", 3)])
    library.index(card / "gone.mp4")
    assert sorted(file.duration for file in library.status()) == [1, 3]


def test_a_drive_on_windows_is_the_same_under_a_later_python(library, card, drive, monkeypatch):
    vars(drive).update(platform="win32", number=0x1234ABCD, made=0)
    index_as_before(library, card, monkeypatch)
    (card / "gone.mp4").unlink()
    earlier = volume_ids.volume_id("E:\\")
    vars(drive).update(number=0x9999_9999_1234_ABCD, made=FORMATTED)
    assert (volume_ids.volume_id("E:\\"), offline(library)) == (earlier, {"gone.mp4": "deleted"})
    drive.number += 1
    assert offline(library) == {"gone.mp4": "unplugged"}


def test_a_share_on_linux_is_known_by_its_address(drive, tmp_path, monkeypatch):
    drive.platform = "linux"
    table = tmp_path / "mountinfo"
    monkeypatch.setattr(volume_ids, "_MOUNT_TABLE", table)
    monkeypatch.setattr(volume_ids, "_BY_UUID", tmp_path / "none")
    ids = []
    for drive.number, source in enumerate(["nas:/footage", "nas:/footage", "nas:/other"], 50):
        table.write_text(f"36 35 0:{drive.number} / /mnt/the\\040nas rw shared:1 - nfs4 {source} rw,vers=4.2\n")
        ids.append(volume_ids.volume_id("/mnt/the nas"))
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize("indexed", ["media", "media/card"])
@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_prune_of_a_folder_keeps_a_drive_below_it(library, tmp_path, monkeypatch, cli, indexed, mount_point_stays):
    mount = video(tmp_path / "media/card/away.mp4", [("china", 1)]).parent
    deleted = video(tmp_path / "media/deleted.mp4", [("china", 2)])
    (tmp_path / "media/notes.txt").touch()
    real = volumes.Volumes.of
    with monkeypatch.context() as patch:
        on_card = volumes.Volume("the card", str(mount))
        patch.setattr(volumes.Volumes, "of", lambda *given: on_card if str(mount) in given[1] else real(*given))
        library.index(tmp_path / indexed, deleted)
    deleted.unlink()
    shutil.rmtree(mount)
    if mount_point_stays:
        mount.mkdir()
    question = cli(library.folder, "prune", mount.parent, "--unplugged").stderr.splitlines()
    assert question[:2] == ["This forgets 1 deleted file:", f"  {deleted}"]
    assert ("not connected" in question[2], question[3]) == (True, f"  {mount / 'away.mp4'}")
    assert [file.path for file in library.prune(mount.parent)] == [str(deleted)]
    assert [file.path for file in library.prune(mount)] == [str(mount / "away.mp4")]


def test_prune_of_a_slot_keeps_the_card_that_was_in_it_before(library, card, drive):
    library.index(card)
    shutil.rmtree(card)
    drive.uuid = b"B" * 16
    library.index(video(card / "new.mp4").parent)
    assert library.prune(card) == []


def test_a_parent_folder_with_nothing_new_in_it_is_remembered(library, tmp_path):
    library.index(video(tmp_path / "v/day 1/a.mp4").parent)
    assert library.index(tmp_path / "v").unchanged == 1
    video(tmp_path / "v/day 2/b.mp4", [("china", 2)])
    assert library.index().indexed == 1
    shutil.rmtree(tmp_path / "v")
    assert len(library.prune(tmp_path / "v")) == 2
    assert library.store.roots.all() == []
