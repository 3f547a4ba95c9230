"""Whole commands."""

import os
import subprocess
import sys
from functools import partial

import footage
import pytest

SPY = """
import atexit, os, sys
def note(what):
    with open(os.environ["SPY_LOG"], "a") as log:
        print(what, file=log)
def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "urllib.Request"):
        note(f"network {event}")
        raise OSError("no connections in this test")
sys.addaudithook(audit)
atexit.register(lambda: [note(name) for name in ("torch", "transformers", "openvino") if name in sys.modules])
"""


@pytest.fixture
def spied(tmp_path):
    """An environment like a user's rather than CI's, which notes and blocks connections in every Python process."""
    footage.save(tmp_path / "spy" / "sitecustomize.py", SPY.encode())
    log = footage.save(tmp_path / "spy" / "log", b"")
    quieting = ("CI", "TF_BUILD", "JENKINS_URL", "OPENVINO_TELEMETRY_OPTOUT", "HF_HUB_DISABLE_TELEMETRY")
    env = {name: value for name, value in os.environ.items() if name not in quieting}
    return env | {"PYTHONPATH": str(tmp_path / "spy"), "SPY_LOG": str(log)}, log


def test_one_command_indexes_and_searches_with_no_connection_and_no_torch(cli, tmp_path, videos, real_model, spied):
    env, log = spied
    done = cli(tmp_path / "library", "search", "a cup of coffee", videos, "-k", 2, "--json", env=env)
    first, second = done.lines
    assert first.items() >= {"query": "a cup of coffee", "rank": 1, "path": str(videos / "three.mp4")}.items()
    assert (first["start"], first["end"], first["confident"], second["confident"]) == (6, 9, True, False)
    assert "Indexed 3 files" in done.stderr
    assert set(log.read_text().split()) - {"torch", "transformers"} == {"openvino"}
    log.write_text("")
    cli(tmp_path / "library", "search", "a cat", videos, env=env)
    assert log.read_text() == "openvino\n"
    log.write_text("")
    assert cli(tmp_path / "library", "index", videos, "--json", env=env).lines[0]["unchanged"] == 3
    assert log.read_text() == "", "a scan that finds nothing new loads no model"


def test_exporting_opens_no_connection(cli, tmp_path, videos, tiny_model, spied):
    env, log = spied
    env |= {"KINODEX_CACHE": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    assert cli(tmp_path / "library", "index", videos, "--model", tiny_model(), env=env).returncode == 0
    assert "transformers" in log.read_text()
    assert "network" not in log.read_text()


def test_without_torch_the_main_jobs_run_and_the_rest_name_their_extra(cli, tmp_path, videos, tiny_model):
    footage.save(tmp_path / "site" / "sitecustomize.py", b"import sys; sys.modules['torch'] = None")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "KINODEX_CACHE": str(tmp_path / "cache")}
    run = partial(cli, tmp_path / "library", env=env)
    assert run("index", videos, "--model", tiny_model(), "--json").lines[0]["indexed"] == 3
    assert len(run("search", "a cat", "-k", 2, "--json").lines) == 2
    assert run("describe", videos / "three.mp4", "--json").lines[0]["labels"]
    assert [run(*words).returncode for words in (["duplicates"], ["doctor"], ["copies", footage.BUNNY])] == [0, 0, 0]
    for words in (["index", "--narrate"], ["copies", footage.BUNNY, "--shortlist", tmp_path]):
        assert 'pip install ".[torch]"' in run(*words).stderr


def test_the_documented_script_needs_no_main_guard(tmp_path, videos, real_model):
    script = f"""
import kinodex
print("ran")
with kinodex.Library("footage.kinodex") as library:
    library.index({str(videos / "three.mp4")!r})
    for hit in library.search("a rocket", k=1):
        print(hit.start, hit.end)
"""
    footage.save(tmp_path / "script.py", script.encode())
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "ran\n3.0 6.0\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["index", "/no/such/folder"], "does not exist"),
        (["search", "a cat", "/no/such/folder"], "does not exist"),
        (["search", " "], "query is empty"),
        (["search", "a cat"], "kinodex index FOLDER"),
        (["search", "--image", "/no/such.jpg"], "not a file"),
        (["search", "--queries", "/no/such.txt"], "Cannot read"),
        (["search", "a cat", "--since", "03/04/2020"], "YYYY-MM-DD"),
        (["index", footage.BUNNY, "--model", "nobody/nothing"], "Cannot download the model"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, words, message):
    done = cli(tmp_path / "library", *words, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert message in done.stderr


def test_a_query_file_as_windows_saves_it(cli, indexed, videos, tmp_path):
    queries = footage.save(tmp_path / "q.txt", "\ufeffa cat\r\n\r\n  une fusée \r\n".encode())
    hits = cli(indexed.folder, "search", "--queries", queries, videos, "-k", 1, "--json").lines
    assert [(hit["query"], hit["start"]) for hit in hits] == [("a cat", 0), ("une fusée", 3)]
    footage.save(queries, "a cat".encode("utf-16"))
    assert "Save it as UTF-8" in cli(indexed.folder, "search", "--queries", queries).stderr


def test_the_terminal_says_when_nothing_matches(cli, indexed):
    assert cli(indexed.folder, "search", "a giraffe").stdout.startswith("Nothing matches well")


def test_names_stay_text(cli, library, tmp_path):
    name = os.fsdecode(b"\x1b[2J[bold]\xe9\n.mp4")
    footage.save(tmp_path / "v" / name, footage.video(tmp_path / "a.mp4").read_bytes())
    footage.save(tmp_path / "v" / f"bad{name}", b"")
    for words in (["search", "a cat", tmp_path / "v"], ["status"]):
        done = cli(library.folder, *words)
        assert "\x1b" not in done.stdout + done.stderr
        assert r"\x1b[2J[bold]\udce9\n.mp4" in done.stdout
    assert cli(library.folder, "status", "--json").lines[0]["path"] == str(tmp_path / "v" / name)


def test_prune_lists_first_and_needs_a_yes(cli, library, tmp_path):
    path = footage.video(tmp_path / "a.mp4")
    library.index(path)
    path.unlink()
    refused = cli(library.folder, "prune")
    assert (refused.returncode, str(path) in refused.stderr, len(library.status())) == (1, True, 1)
    assert cli(library.folder, "prune", "--yes", "--json").lines[0]["path"] == str(path)
    assert library.status() == []
