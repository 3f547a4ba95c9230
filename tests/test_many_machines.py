import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import footage
import fsspec
import httpx
import psutil
import pytest

from kinodex import KinodexError, Library

SECRET = "never-to-be-stored-7f3a"
RAY = Path(sys.executable).with_name("ray")


BOTH_NODES_ARE_UP = """
import sys, time, ray
ray.init(sys.argv[1])
while ray.cluster_resources().get("CPU", 0) < 2:
    time.sleep(0.2)
"""
DOOMED_DRIVER = """
import os, sys, kinodex
library, address, model = sys.argv[1:]
def die_after_a_commit(report):
    if report.footage_seconds:
        os.kill(os.getpid(), 9)
kinodex.Library(library).index("s3://archive/videos", ray=address, model=model, on_progress=die_after_a_commit)
"""


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, KinodexError, psutil.Error):
            if found := condition():
                return found
        time.sleep(0.05)
    pytest.fail("it never happened")


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in [*psutil.Process(process.pid).children(recursive=True), psutil.Process(process.pid)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def running(*command, env=None):
    process = subprocess.Popen(list(map(str, command)), env=env)
    try:
        yield process
    finally:
        kill_tree(process)


def contents(folder):
    """Everything that a library holds of its videos, by file name and without its ids."""
    with Library(folder) as library:
        rows = library.store.database.query(
            "SELECT path, digest, duration, timing, complete, position, start_seconds, end_seconds, hubness, vector, "
            "jpeg FROM files JOIN videos ON videos.id = files.video_id JOIN passes USING (video_id) "
            "JOIN samples ON pass_id = passes.id JOIN thumbnails ON sample_id = samples.id"
        )
    return sorted((os.path.basename(path), *rest[:7], round(rest[7], 5), *rest[8:]) for path, *rest in rows)


@pytest.fixture(scope="module")
def archive(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("archive") / "videos"
    for number in range(6):
        footage.write(folder / f"{number}.mp4", footage.scene("china", number, 65, (96, 64), 5), 5)
    footage.save(folder / "twin.mp4", (folder / "0.mp4").read_bytes())
    footage.save(folder / "junk.mp4", b"junk")
    footage.save(folder / "1.srt", b"1\n00:00:40,000 --> 00:00:42,000\nwords in a bucket\n")
    with Library(folder.parent / "local") as library:
        library.index(folder, model=tiny_model())
    return folder


@pytest.fixture(scope="module")
def bucket(tmp_path_factory, archive):
    """The environment in which s3://archive holds the videos."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on PATH")
    folder, ports = tmp_path_factory.mktemp("weed"), iter(free_ports(8))
    keys = {
        "name": "test",
        "credentials": [{"accessKey": "tester", "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [keys]}))
    flags = {
        f"{part}.port{kind}": next(ports) for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    endpoint = f"http://127.0.0.1:{flags['s3.port']}"
    flags |= {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3.config": folder / "s3.json",
        "volume.max": 4,
    }
    flags |= {
        "master.volumeSizeLimitMB": 64,
        "master.telemetry": "false",
        "master.raftHashicorp": "true",
        "s3.port.iceberg": 0,
    }
    with running("weed", "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())):
        wait_for(lambda: not socket.create_connection(("127.0.0.1", flags["s3.port"])).close())
        system = fsspec.filesystem("s3", key="tester", secret=SECRET, endpoint_url=endpoint)
        wait_for(lambda: not system.mkdir("archive"))
        for file in archive.iterdir():
            system.pipe(f"archive/videos/{file.name}", file.read_bytes())
        credentials = {
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        yield os.environ | credentials | {"AWS_ENDPOINT_URL": endpoint}


@pytest.mark.slow
def test_a_bucket_is_indexed_searched_played_and_exported(bucket, archive, tiny_model, tmp_path, cli, serve):
    library = tmp_path / "library"
    assert (
        cli(library, "index", "s3://archive/videos/", "--model", tiny_model(), "--json", env=bucket).lines[0]["indexed"]
        == 6
    )
    assert contents(library) == contents(archive.parent / "local")
    assert cli(library, "index", "--json", env=bucket).lines[0]["unchanged"] == 8
    (hit,) = cli(library, "search", '"in a bucket"', "--export", tmp_path / "clip.mp4", "--json", env=bucket).lines
    assert (hit["path"], hit["start"], hit["online"]) == ("s3://archive/videos/1.mp4", 40.5, True)
    with av.open(tmp_path / "clip.mp4") as clip:
        assert len(list(clip.decode(video=0))) in (7, 8)
    media = httpx.URL(serve(library, env=bucket)).copy_with(path=f"/api/v1/media/{hit['video_id']}")
    part = httpx.get(media, headers={"Range": "bytes=10-99"}, trust_env=False)
    assert part.content == (archive / "1.mp4").read_bytes()[10:100]
    assert not any(SECRET.encode() in file.read_bytes() for file in library.rglob("*") if file.is_file())
    away = bucket | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_ports(1)[0]}"}
    assert {line["state"] for line in cli(library, "status", "--json", env=away).lines} == {"offline"}
    assert cli(library, "prune", "--yes", "--json", env=away).lines == []


@pytest.mark.parametrize(
    ("url", "changes", "cause"),
    [
        (
            "s3://archive/videos",
            {"AWS_SECRET_ACCESS_KEY": f"wrong-{SECRET}"},
            "credentials are missing or were refused",
        ),
        ("s3://nowhere/videos", {}, "no such bucket"),
        (f"s3://tester:{SECRET}@archive/videos", {}, "password or token"),
    ],
)
def test_a_bucket_that_cannot_be_read_changes_nothing(bucket, tmp_path, cli, url, changes, cause):
    done = cli(tmp_path / "library", "index", url, env=bucket | changes)
    assert (done.returncode, cause in done.stderr, SECRET in done.stderr) == (1, True, False)
    assert not (tmp_path / "library").exists()


@pytest.mark.slow
def test_two_nodes_match_a_local_run_though_the_driver_and_a_worker_are_killed(bucket, archive, tiny_model, tmp_path):
    port, *agents = free_ports(3)
    address, library = f"127.0.0.1:{port}", tmp_path / "library"
    # The cluster has a token of its own, and notices a dead node within seconds.
    env = bucket | {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_health_check_period_ms": "500",
        "RAY_health_check_initial_delay_ms": "500",
    }
    node = (
        RAY,
        "start",
        "--block",
        "--num-cpus=1",
        "--disable-usage-stats",
        "--node-ip-address=127.0.0.1",
        "--object-store-memory=200000000",
    )
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        # Only the head claims a GPU, and the other node must get work all the same.
        head = "--head", "--num-gpus=1", f"--port={port}", "--include-dashboard=false", f"--temp-dir={scratch}"
        stack.enter_context(running(*node, *head, f"--dashboard-agent-listen-port={agents[0]}", env=env))
        wait_for(lambda: not socket.create_connection(("127.0.0.1", port)).close())
        second = stack.enter_context(
            running(*node, f"--address={address}", f"--dashboard-agent-listen-port={agents[1]}", env=env)
        )
        subprocess.run([sys.executable, "-c", BOTH_NODES_ARE_UP, address], env=env, check=True, timeout=40)

        def is_decoding():
            workers = psutil.Process(second.pid).children(recursive=True)
            return any("kinodex.media.workers.worker" in each.cmdline() for each in workers)

        lost = subprocess.run(
            [sys.executable, "-c", DOOMED_DRIVER, library, address, tiny_model()], env=env, timeout=150
        )
        assert lost.returncode == -signal.SIGKILL
        wait_for(lambda: not is_decoding())
        words = ["index", "--ray", address, "--library", library, "--json", "s3://archive/videos"]
        driver = subprocess.Popen([sys.executable, "-m", "kinodex", *words], env=env, stdout=subprocess.PIPE)
        stack.callback(kill_tree, driver)
        wait_for(is_decoding)
        kill_tree(second)
        report = json.loads(driver.communicate(timeout=150)[0])
    assert contents(library) == contents(archive.parent / "local")
    assert 0 < report["footage_seconds"] < 6 * 65 - 29, "what was committed is not done again"


def test_an_unreachable_cluster_changes_nothing(archive, tmp_path):
    with pytest.raises(KinodexError, match="Cannot reach a Ray cluster"):
        Library(tmp_path / "library").index(archive, ray=f"127.0.0.1:{free_ports(1)[0]}")
    assert not (tmp_path / "library").exists()


def test_merged_libraries_equal_one_that_was_indexed_whole(archive, tiny_model, tmp_path, cli):
    files = sorted(archive.glob("*.mp4"))
    for name, some in (("a", files[:4]), ("b", files[3:])):
        with Library(tmp_path / name) as part:
            part.index(some, model=tiny_model())
    reports = [cli(tmp_path / "all", "merge", tmp_path / "a", tmp_path / "b", "--json").lines[0] for _ in range(2)]
    assert reports == [{"added": 6, "already_there": 2}, {"added": 0, "already_there": 8}]
    assert contents(tmp_path / "all") == contents(archive.parent / "local")
    with Library(tmp_path / "all") as merged:
        assert [hit.start for hit in merged.search('"a bucket"')] == [41]
        assert (merged.index(archive).frames_encoded, merged.check()) == (0, [])


def test_libraries_of_different_encoders_are_not_merged(archive, indexed, tmp_path):
    with pytest.raises(KinodexError, match="other weights"):
        Library(tmp_path / "all").merge(archive.parent / "local", indexed.folder)
    assert not (tmp_path / "all").exists()
