"""Whole commands."""

import os
import re
import subprocess
import sys
from functools import partial

import footage
import pytest
import typer
from typer.testing import CliRunner

from kinodex.cli.commands import app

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


def with_path(env, folder):
    return env | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), env.get("PYTHONPATH")]))}


@pytest.fixture
def spied(tmp_path):
    """An environment like a user's rather than CI's, which notes and blocks connections in every Python process."""
    footage.save(tmp_path / "spy" / "sitecustomize.py", SPY.encode())
    log = footage.save(tmp_path / "spy" / "log", b"")
    quieting = ("CI", "TF_BUILD", "JENKINS_URL", "OPENVINO_TELEMETRY_OPTOUT", "HF_HUB_DISABLE_TELEMETRY")
    env = {name: value for name, value in os.environ.items() if name not in quieting}
    return with_path(env, tmp_path / "spy") | {"SPY_LOG": str(log)}, log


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


@pytest.mark.parametrize(("chosen", "expected"), [({}, "20"), ({"OPENBLAS_THREAD_TIMEOUT": "26"}, "26")])
def test_blas_is_told_not_to_spin_before_numpy_is_loaded(chosen, expected):
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
    script = "import os, sys, kinodex; print(os.environ['OPENBLAS_THREAD_TIMEOUT'], 'numpy' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=env | chosen, text=True)
    assert printed.split() == [expected, "False"]


def test_exporting_opens_no_connection(cli, tmp_path, videos, tiny_model, spied):
    env, log = spied
    env |= {"KINODEX_CACHE": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    assert cli(tmp_path / "library", "index", videos, "--model", tiny_model(), env=env).returncode == 0
    assert "transformers" in log.read_text()
    assert "network" not in log.read_text()


@pytest.mark.slow
def test_without_torch_the_main_jobs_run_and_the_rest_name_their_extra(cli, tmp_path, videos, tiny_model):
    footage.save(tmp_path / "site" / "sitecustomize.py", b"import sys; sys.modules['torch'] = None")
    env = with_path(os.environ, tmp_path / "site") | {"KINODEX_CACHE": str(tmp_path / "cache")}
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
        (["search", "a", "red", "car"], 'kinodex search "a red car"'),
        (["search", "a cat", "--all", "-k", 3], "not both"),
        (["search", "a cat", "--force"], "Add --export"),
        (["label", footage.BUNNY], "--labels FILE"),
        (["label", footage.BUNNY, "--manifest", "all.xlsx"], ".csv or .jsonl"),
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
    footage.save(queries, 'a cat\n"never said"'.encode("utf-16"))
    done = cli(indexed.folder, "search", "--queries", queries, "-k", 1, "--json")
    assert [hit["query"] for hit in done.lines] == ["a cat"]
    assert done.stderr.startswith('"never said": The quoted words')


def test_all_gives_a_count_and_marks_and_order_have_options(cli, indexed, tmp_path):
    done = cli(indexed.folder, "search", "a cat", "--all", "--json")
    assert (len(done.lines), done.stderr) == (1, "1 match in 1 video.\n")
    cat = done.lines[0]["thumbnail_id"]
    assert f"id {cat})" not in cli(indexed.folder, "search", "a cat", "--wrong", cat).stdout
    assert f"id {cat})" in cli(indexed.folder, "search", "--like", cat, "-k", 1).stdout
    target = footage.save(tmp_path / "cut.otio", b"old")
    export = ["--export", target, "--force", "--alternatives"]
    hit = cli(indexed.folder, "search", "eine Rakete", "--then", "Kaffee", "-k", 2, *export, "--json").lines[0]
    assert (hit["start"], hit["end"]) == (3, 9)
    assert target.read_text().count('"kind": "Video"') == 2


def test_help_is_plain():
    for name in ["", *typer.main.get_command(app).commands]:
        done = CliRunner().invoke(app, [*name.split(), "-h"])
        assert done.exit_code == 0
        assert not re.search(r"<(bool|str|list)", done.output)
        assert "Example: kinodex" in done.output or name not in ("", "search", "describe", "label")


def test_an_interruption_during_start_up_prints_nothing(cli, tmp_path):
    hook = """
import sys
def interrupt(event, facts):
    if event == "import" and facts[0] == "numpy":
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
"""
    footage.save(tmp_path / "sitecustomize.py", hook.encode())
    done = cli(tmp_path / "library", "status", env=with_path(os.environ, tmp_path))
    assert (done.returncode, done.stderr) == (130, "")


def test_the_terminal_says_when_nothing_matches(cli, indexed):
    assert cli(indexed.folder, "search", "a giraffe").stdout.startswith("Nothing matches well")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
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
