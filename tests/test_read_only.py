"""Libraries that cannot be written, on real mounts that only the test's own process sees."""

import json
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from footage import save, video

from kinodex import Library
from kinodex.store import Store, connections, schema
from kinodex.store.database import DATABASE_FILE, UnwritableError

FORMATS = Path(__file__).with_name("formats")
# Each copies the library $1 to a small disk at $2, spoils that disk, and runs the rest of its arguments.
_MOUNT = 'mount -t tmpfs -o size=4m none "$2" && cp -r "$1"/. "$2" && {} && shift 2 && exec "$@"'
DISKS = {
    "read-only": _MOUNT.format('mount -o remount,ro "$2"'),
    "full": _MOUNT.format('! cat /dev/zero > "$2/filler" 2> /dev/null'),
}
READER = """
import json, sys
from kinodex import KinodexError, Library
with Library(sys.argv[1]) as library:
    store = library.store
    rows = store.samples.of_pass(store.videos.pass_over(1, store.encoder).id)
    try:
        store.database.query("INSERT INTO not_duplicates VALUES (x'01', x'02')")
        refused = False
    except KinodexError:
        refused = True
    print(json.dumps({
        "states": [file.state for file in library.status()],
        "samples": len(rows),
        "thumbnail": store.samples.thumbnail(int(rows.id[0])).jpeg[:2].hex(),
        "said": [cue.text for cue in store.text_tracks.spoken([["hello"]], 5, None)],
        "logged": store.database.setting("logged"),
        "last id": store.samples.last_id_given(),
        "problems": library.check(),
        "refused": refused,
    }))
"""


def on_disk(kind, library, *command):
    """Run a command with `library` on such a disk, at `library.with_name("disk")`."""
    disk = library.with_name("disk")
    disk.mkdir(exist_ok=True)
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "mount", "-t", "tmpfs", "none", disk]).returncode:
        pytest.skip("needs to mount a tmpfs in a namespace of its own")
    words = [*private, "sh", "-c", DISKS[kind], "sh", library, disk, *command]
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=100)


def with_a_log(library, copy):
    """A copy that is made while a commit is still in the log, as after a kill. Backups often leave the -shm out."""
    with closing(sqlite3.connect(library / DATABASE_FILE, isolation_level=None)) as connection:
        connection.execute("INSERT INTO settings VALUES ('logged', 1)")
        return shutil.copytree(library, copy, ignore=shutil.ignore_patterns("*-shm"))


@pytest.mark.parametrize("version", [1, 3, "current"])
def test_a_log_is_read_where_its_shared_index_cannot_be_made(tmp_path, version):
    """It needs no mounts, so it runs on Windows too."""
    library = shutil.copytree(FORMATS / f"library-{3 if version == 'current' else version}", tmp_path / "library")
    if version == "current":
        Library(library).close()
    file = with_a_log(library, tmp_path / "cöpy #1 100%") / DATABASE_FILE
    file.with_name(f"{DATABASE_FILE}-shm").mkdir()
    before = file.read_bytes()
    with closing(connections.open_library(file, read_only=True)) as opened:
        assert opened.execute("SELECT count(*) FROM settings WHERE name = 'logged'").fetchone() == (1,)
        assert opened.execute("SELECT count(*) FROM samples").fetchone()[0] > 0
    assert file.read_bytes() == before


@pytest.mark.parametrize("logged", [False, True], ids=["no log", "log"])
@pytest.mark.parametrize("version", [1, 2, "current"])
@pytest.mark.parametrize("kind", DISKS)
def test_a_library_that_cannot_be_written_is_read_whole(tmp_path, kind, version, logged):
    library = shutil.copytree(FORMATS / f"library-{2 if version == 'current' else version}", tmp_path / "library")
    if version == "current":
        Library(library).close()
    if logged:
        library = with_a_log(library, tmp_path / "logged")
    done = on_disk(kind, library, sys.executable, "-c", READER, tmp_path / "disk")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "states": ["offline"],
        "samples": 3,
        "thumbnail": "ffd8",
        "said": [] if version == 1 else ["Hello"],
        "logged": 1 if logged else None,
        "last id": 3,
        "problems": [],
        "refused": True,
    }


@pytest.mark.parametrize("kind", DISKS)
def test_commands_that_index_first_carry_on_with_what_is_there(library, tmp_path, kind):
    known = video(tmp_path / "v" / "known.mp4")
    save(known.with_stem("twin"), known.read_bytes())
    library.index(known.parent)
    library.close()
    video(tmp_path / "v" / "new.mp4", [("china", 2)])

    def kinodex(*words):
        command = [sys.executable, "-m", "kinodex", *words, known.parent, "--library", tmp_path / "disk", "--json"]
        return on_disk(kind, library.folder, *command)

    found = kinodex("search", "a cat", "-k", 1)
    assert (json.loads(found.stdout)["path"], "read-only or its disk is full" in found.stderr) == (str(known), True)
    assert Path(json.loads(kinodex("duplicates").stdout)["keep"]).parent == known.parent
    refused = kinodex("index")
    assert (refused.returncode, refused.stderr.count("\n"), "free space" in refused.stderr) == (1, 1, True)


def test_a_reader_that_cannot_write_follows_what_the_owner_writes(library, tmp_path):
    library.close()
    reader = Store(library.folder, read_only=True)
    assert reader.videos.totals() == (0, 0)
    library.index(video(tmp_path / "a.mp4"))
    assert reader.videos.totals() == (1, 9)
    with pytest.raises(UnwritableError):
        reader.database.set_setting("model", "another")
    reader.database.close()


def test_a_merge_leaves_an_old_library_in_its_format(tmp_path):
    old = shutil.copytree(FORMATS / "library-2", tmp_path / "old")
    with Library(tmp_path / "all") as library:
        assert library.merge(old).added == 1
        assert [cue.text for cue in library.store.text_tracks.spoken([["hello"]], 5, None)] == ["Hello"]
    assert (old / DATABASE_FILE).read_bytes() == (FORMATS / "library-2" / DATABASE_FILE).read_bytes()


def test_no_script_alters_a_table_that_is_read_in_place():
    definitions = {}
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.create_function("date_in_name", 1, lambda _: None)
        for script in schema.MIGRATIONS:
            connection.executescript(script)
            for name, sql in connection.execute("SELECT name, sql FROM sqlite_master"):
                assert name not in schema.BULKY_TABLES or definitions.setdefault(name, sql) == sql
    assert set(definitions) == set(schema.BULKY_TABLES)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize("made_beforehand", [False, True])
def test_a_library_is_its_owners_alone(tmp_path, tiny_model, made_beforehand):
    folder = tmp_path / "library"
    if made_beforehand:
        folder.mkdir()
    with Library(folder) as library:
        library.index(video(tmp_path / "a.mp4"), model=tiny_model())
        made = list(folder.rglob("*")) if made_beforehand else [folder, *folder.rglob("*")]
        assert [path.name for path in made if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
