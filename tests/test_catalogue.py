"""Files come, go, move and change; the library keeps track and encodes each content once."""

import os
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path

import footage
import pytest
from footage import save, video
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from kinodex import Library
from kinodex.files import volumes
from kinodex.files.hashes import sampled_digest
from kinodex.indexing import identity


def states(library):
    return {Path(status.path).name: status.state for status in library.status()}


def test_a_move_or_copy_costs_no_encoding(library, tmp_path):
    folder = tmp_path / "v"
    shutil.copy2(video(folder / "a.mp4"), folder / "twin.mp4")
    first = library.index(folder)
    assert (first.indexed, first.recognised) == (1, 1)
    (folder / "a.mp4").rename(folder / "renamed.mov")
    save(folder / "copy.mp4", (folder / "twin.mp4").read_bytes())
    second = library.index(folder)
    assert (second.frames_encoded, second.recognised, second.unchanged) == (0, 2, 1)
    assert states(library) == {"copy.mp4": "indexed", "renamed.mov": "indexed", "twin.mp4": "indexed"}


def test_files_that_differ_only_between_the_sampled_pieces_are_two_videos(library, tmp_path):
    one = video(tmp_path / "v" / "a.mp4")
    data = bytearray(one.read_bytes())
    data[len(data) // 4] ^= 1
    other = save(tmp_path / "v" / "b.mp4", data)
    assert sampled_digest(str(one)) == sampled_digest(str(other))
    assert library.index(tmp_path / "v").indexed == 2


def test_a_change_is_noticed_even_if_size_and_time_are_kept(library, tmp_path):
    path = video(tmp_path / "a.mp4")
    library.index(path)
    before, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 4] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert library.index(path).indexed == 1


def test_a_file_that_is_being_written_waits(library, tmp_path):
    path, stop = tmp_path / "a.ts", threading.Event()
    data = video(path).read_bytes()

    def record():
        while not stop.wait(0.1):
            path.write_bytes(data[:5000])

    path.write_bytes(data[:4000])
    recorder = threading.Thread(target=record)
    recorder.start()
    report = library.index(path)
    stop.set()
    recorder.join()
    assert (report.frames_encoded, library.status()[0].state) == (0, "skipped")
    assert library.index(save(path, data)).indexed == 1


def test_a_drive_goes_offline_and_returns_elsewhere_unread(library, tmp_path, monkeypatch):
    video(tmp_path / "E" / "a.mp4")
    library.index(tmp_path / "E")
    shutil.copytree(tmp_path / "E", tmp_path / "F")
    (tmp_path / "E" / "a.mp4").unlink()
    library.index(tmp_path / "E")
    assert library.prune() == []
    assert states(library) == {"a.mp4": "offline"}
    monkeypatch.setattr(identity, "full_digest", lambda _: pytest.fail("the drive was read again"))
    assert library.index(tmp_path / "F").frames_encoded == 0
    assert [(status.path, status.state) for status in library.status()] == [(str(tmp_path / "F" / "a.mp4"), "indexed")]


def test_another_card_in_the_same_slot_does_not_replace_the_first(library, tmp_path, monkeypatch):
    path = tmp_path / "card" / "MVI_0001.MP4"
    for card, shot in (("first", ("china", 2)), ("second", ("rocket", 3))):
        monkeypatch.setattr(volumes, "volume_id", lambda _, card=card: card)
        library.index(video(path, [shot], format="mp4").parent)
    assert sorted((status.duration, status.state) for status in library.status()) == [(2, "offline"), (3, "indexed")]
    assert len(library.search("anything", by="video")) == 2


def test_prune_asks_first_and_forgets_an_unplugged_drive_only_when_told(library, tmp_path):
    for number, name in enumerate(["home/kept.mp4", "home/deleted.mp4", "drive/away.mp4"], 1):
        video(tmp_path / name, [("china", number)])
    library.index(tmp_path / "home", tmp_path / "drive")
    (tmp_path / "home" / "deleted.mp4").unlink()
    shutil.rmtree(tmp_path / "drive")
    asked = []
    assert library.prune(confirm=asked.extend) == []
    assert len(states(library)) == 3
    assert library.prune() == asked
    assert states(library) == {"kept.mp4": "indexed", "away.mp4": "offline"}
    library.prune(tmp_path / "drive")
    assert [Path(hit.path).name for hit in library.search("anything")] == ["kept.mp4"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_awkward_names_and_link_loops(library, tmp_path):
    folder = tmp_path / "v"
    deep = Path(*["d" * 200] * 8) / "deep.mp4"
    names = [os.fsdecode(b"caf\xe9.mp4"), "caf\u00e9.mp4", "cafe\u0301.mp4", "two\nlines.mp4", "-dash.mp4", deep]
    names += ["concat:a|b.mp4", "50%d.mp4"]
    for number, name in enumerate(names, 2):
        save(folder / name, video(tmp_path / "made.mp4", [("china", number / 10)]).read_bytes())
    (folder / "loop").symlink_to(folder)
    (folder / "self").symlink_to(folder / "self")
    (folder / "alias.mp4").symlink_to(folder / "-dash.mp4")
    library.index(folder)
    assert {(s.path, s.state) for s in library.status()} == {(str(folder / name), "indexed") for name in names}


def test_more_effort_is_spent_only_when_asked_for(library, tmp_path):
    path = video(tmp_path / "a.mp4")
    efforts = ["fast", None, "thorough", "balanced"]
    assert [library.index(path, effort=effort).indexed for effort in efforts] == [1, 0, 1, 0]


def test_watch_follows_new_footage(library, tmp_path):
    (tmp_path / "v").mkdir()
    stop = threading.Event()
    threading.Timer(1.5, video, [tmp_path / "v" / "new" / "a.mp4"]).start()
    deadline = threading.Timer(40, stop.set)
    deadline.start()
    for report in library.watch(tmp_path / "v", stop=stop):
        if report.indexed:
            stop.set()
    deadline.cancel()
    assert states(library) == {"a.mp4": "indexed"}


def test_any_sequence_of_events(tmp_path, tiny_model):
    """Each content lasts another number of seconds, which shows what the library takes a file to hold."""
    contents = {n: video(tmp_path / f"{n}.mp4", [("china", n)], size=(64, 48)).read_bytes() for n in (1, 2, 3, 4)}
    names, lengths, clock = st.sampled_from("abcd"), st.sampled_from(list(contents)), iter(range(10**6))

    class Drive(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.home = Path(tempfile.mkdtemp(dir=tmp_path))
            self.drive = self.home / "drive"
            footage.save(self.drive / "notes.txt", b"")
            self.library = Library(self.home / "library")
            self.library.index(self.drive, model=tiny_model())
            self.plugged, self.on_disk, self.known, self.encoded = True, {}, {}, set()

        def teardown(self):
            self.library.close()

        def path(self, name):
            return self.drive / f"{name}.mp4"

        @precondition(lambda self: self.plugged)
        @rule(name=names, length=lengths)
        def add_or_change(self, name, length):
            os.utime(save(self.path(name), contents[length]), (time.time() - 10**6 + next(clock),) * 2)
            self.on_disk[name] = length

        @precondition(lambda self: self.plugged and self.on_disk)
        @rule(data=st.data(), to=st.none() | names)
        def move_or_delete(self, data, to):
            name = data.draw(st.sampled_from(sorted(self.on_disk)))
            length = self.on_disk.pop(name)
            if to:
                self.path(name).replace(self.path(to))
                self.on_disk[to] = length
            else:
                self.path(name).unlink()

        @rule()
        def unplug_or_plug_in(self):
            if self.plugged:
                self.drive.rename(self.home / "away")
                self.drive.mkdir()
            else:
                self.drive.rmdir()
                (self.home / "away").rename(self.drive)
            self.plugged = not self.plugged

        @rule()
        def index(self):
            report = self.library.index(self.drive)
            here = self.on_disk if self.plugged else {}
            assert report.indexed == len(set(here.values()) - self.encoded)
            self.encoded |= set(here.values())
            now = {Path(status.path).stem: round(status.duration) for status in self.library.status()}
            assert now.items() >= here.items()
            # A path is dropped only in favour of another that holds the same video.
            assert {length for name, length in self.known.items() if name not in here} <= set(now.values())
            self.known = now

        @rule()
        def prune(self):
            gone = {name for name in self.known if self.plugged and name not in self.on_disk}
            assert {Path(status.path).stem for status in self.library.prune()} == gone
            self.known = {name: length for name, length in self.known.items() if name not in gone}
            self.encoded = set(self.known.values())

        @invariant()
        def what_is_known_is_searchable(self):
            online = {name: self.plugged and name in self.on_disk for name in self.known}
            assert states(self.library) == {f"{n}.mp4": "indexed" if on else "offline" for n, on in online.items()}
            if self.known:
                hits = self.library.search("anything", by="video")
                assert sorted(round(hit.end) for hit in hits) == sorted(set(self.known.values()))

    run_state_machine_as_test(Drive, settings=settings(max_examples=25, stateful_step_count=25))
