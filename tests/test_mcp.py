import base64
import io
import os
import sys

import anyio
import footage
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from kinodex.server.mcp_tools import create_server


def call(library, tool, **arguments):
    async def talk():
        async with Client(create_server(library)) as client:
            return await client.call_tool(tool, arguments)

    return anyio.run(talk)


def test_a_client_searches_looks_describes_traces_and_exports(indexed, videos, tmp_path):
    command = ["-m", "kinodex", "mcp", "--library", str(indexed.folder)]
    revision = indexed.store.database.setting("revision")

    async def talk():
        async with Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))) as client:

            async def ask(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return result.structured_content or result.content

            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["export"]
            assert (await ask("overview"))["videos"] == 3
            (hit,) = (await ask("search", text="a cat", k=1))["hits"]
            assert hit == vars(indexed.search("a cat", k=1)[0])
            shown = await ask("frames", video_id=hit["video_id"], start=hit["start"], end=hit["end"], count=2)
            assert [block.type for block in shown] == ["text", "image"] * 2
            assert Image.open(io.BytesIO(base64.b64decode(shown[1].data))).size == (320, 240)
            (passage,) = (await ask("describe", video_id=hit["video_id"], end=2))["passages"]
            assert "cat" in passage["text"]
            (copy,) = (await ask("trace", path=str(footage.BUNNY)))["copies"]
            assert copy["path"] == str(videos / "bunny.mp4")
            assert (await ask("export", hits=[hit], to=str(tmp_path / "cut.edl")))["files"] == [
                str(tmp_path / "cut.edl")
            ]

    anyio.run(talk)
    assert "three.mp4" in (tmp_path / "cut.edl").read_text()
    assert indexed.store.database.setting("revision") == revision


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("search", {"text": "a cat", "folder": "/"}, "no argument 'folder'"),
        ("search", {"text": "a cat", "since": "01/02/2024"}, "either way round"),
        ("trace", {"path": "memory://somewhere"}, "command line"),
        ("describe", {}, "either a video_id or a path"),
        ("frames", {"video_id": 1, "start": 900, "end": 901}, "has no span"),
        ("export", {"to": "cut.edl"}, "full path"),
    ],
)
def test_a_mistake_is_explained_to_the_model(indexed, tool, arguments, cause):
    result = call(indexed, tool, **arguments)
    assert (result.is_error, cause in result.content[0].text) == (True, True)


def test_an_export_replaces_nothing(indexed, tmp_path):
    (mine := tmp_path / "cut.csv").write_text("mine")
    result = call(indexed, "export", hits=[{"video_id": 1, "start": 0, "end": 1}], to=str(mine))
    assert (result.is_error, "exists" in result.content[0].text, mine.read_text()) == (True, True, "mine")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_text_spoils_no_answer(library, tmp_path):
    library.index(footage.video(tmp_path / os.fsdecode(b"caf\xe9.mp4"), [("coffee", 1)]))
    (hit,) = call(library, "search", text="coffee").structured_content["hits"]
    assert hit["path"].endswith("caf?.mp4")
    assert not call(library, "export", hits=[hit], to=str(tmp_path / "cut.csv")).is_error
