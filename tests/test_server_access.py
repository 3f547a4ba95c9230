"""Who can ask the server, and where its token goes."""

import json
import mimetypes
import os
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from kinodex import Library
from kinodex.server import app

TOKEN = "sixteen-letters-long"
AS_A_BROWSER = {"Accept": "text/html,*/*"}


@pytest.fixture
def client(tmp_path):
    with Library(tmp_path / "library") as library:
        yield TestClient(app.create_app(library, TOKEN), base_url="http://127.0.0.1:8765")


def test_nothing_is_served_without_the_token(client):
    paths = ("/", "/?token=wrong", "/page/style.css", "/api/v1/library", "/api/v1/media/1", "/api/v1/openapi.json")
    assert {client.get(path).status_code for path in paths} == {401}
    assert client.post("/api/v1/jobs", json={}).status_code == 401
    assert client.get("/").text.startswith("The token is missing")
    assert client.get("/api/v1/library", headers={"Authorization": f"Bearer {TOKEN}"}).is_success
    assert client.get("/api/v1/library", params={"token": TOKEN}).is_success
    assert "token" not in str(client.get(f"/?token={TOKEN}").url)
    assert client.get("/api/v1/library").is_success


def test_a_browsers_cookie_which_other_ports_see_does_not_open_the_api(client):
    entry = client.get(f"/?token={TOKEN}&q=cat", headers=AS_A_BROWSER, follow_redirects=False)
    address, key = entry.headers["location"].split("#key=")
    cookie = client.cookies["kinodex-8765"]
    assert (address, TOKEN in cookie + key, "HttpOnly" in entry.headers["set-cookie"]) == ("/?q=cat", False, True)
    page = client.get("/", headers=AS_A_BROWSER)
    assert (page.status_code, key in page.text + str(page.headers)) == (200, False)
    assert client.get("/api/v1/library", params={"key": key}).is_success
    for parameters in ({}, {"key": cookie}, {"token": cookie}):
        assert client.get("/api/v1/library", params=parameters).status_code == 401
    client.cookies.clear()
    assert client.get("/api/v1/library", params={"key": key}).status_code == 401


def test_the_pages_files_have_their_types_whatever_the_system_says(client, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    client.get(f"/?token={TOKEN}")
    script = next(Path(app.__file__).with_name("page").glob("*.js")).name
    kinds = [client.get(path).headers["content-type"].split(";")[0] for path in ("/", f"/page/{script}")]
    assert kinds == ["text/html", "text/javascript"]


@pytest.mark.skipif(sys.platform != "linux", reason="chooses the browser and the home folder as Linux does")
def test_the_token_reaches_its_owner_and_nobody_else(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$@" > "$HOME/arguments.part"; mv "$HOME/arguments.part" "$HOME/arguments"\n')
    browser.chmod(0o700)
    log = tmp_path / "log"
    log.touch()
    log.chmod(0o644)
    env = os.environ | {"HOME": str(tmp_path), "XDG_STATE_HOME": "", "BROWSER": str(browser), "KINODEX_TOKEN": ""}
    command = [sys.executable, "-m", "kinodex", "serve", "--open", "--port", "0", "--json", "--library", tmp_path / "l"]
    with log.open("w") as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=env) as server:
        try:
            ready = json.loads(server.stdout.readline())
            token_file = Path(ready["token_file"])
            token = token_file.read_text()
            assert ready["url"].endswith(f"/?token={token}")
            assert httpx.get(ready["openapi"], trust_env=False).status_code == 401
            assert httpx.get(ready["openapi"], headers={"Authorization": f"Bearer {token}"}, trust_env=False).is_success
            deadline = time.monotonic() + 30
            while not (tmp_path / "arguments").exists() and time.monotonic() < deadline:
                time.sleep(0.05)
            (opening,) = tmp_path.glob("*.html")
            assert (tmp_path / "arguments").read_text().strip() == opening.as_uri()
            assert ready["url"] in opening.read_text()
            assert {stat.S_IMODE(file.stat().st_mode) for file in (token_file, opening, log)} == {0o600}
        finally:
            server.terminate()
    assert ready["url"] in log.read_text() and ready["openapi"] in log.read_text()
    assert not token_file.exists() and not opening.exists()


def test_each_start_makes_a_token_unless_one_is_given(tmp_path, monkeypatch):
    started = []
    listen = socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: listen(("127.0.0.1", 0)))
    monkeypatch.setattr(app.uvicorn.Server, "run", lambda *_: None)
    with Library(tmp_path) as library:
        for host in ("localhost", "0.0.0.0"):
            app.serve(library, host, 0, started.append)
        monkeypatch.setenv("KINODEX_TOKEN", TOKEN)
        app.serve(library, "localhost", 0, started.append)
    first, second, given = (each.token for each in started)
    assert (len(first), len(second), first == second, given) == (32, 32, False, TOKEN)
    assert started[0].address.startswith("http://127.0.0.1:")


def test_a_port_in_use_is_named(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = cli(tmp_path, "serve", "--port", taken.getsockname()[1])
    assert (refused.returncode, refused.stderr.count("\n"), "is in use" in refused.stderr) == (1, 1, True)
