"""`kinodex serve` and `kinodex mcp`."""

import signal
from contextlib import ExitStack
from typing import Annotated

import typer

from kinodex import extras
from kinodex.cli.options import Context, JsonOption, LibraryOption, begin
from kinodex.cli.output import print_json, say
from kinodex.library import Library


def serve(
    context: Context,
    host: Annotated[
        str,
        typer.Option("--host", metavar="ADDRESS", description="0.0.0.0 lets in other machines that have the token."),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(ge=0, le=65535, metavar="NUMBER", description="0 takes any that is free.")
    ] = 8765,
    open_browser: Annotated[bool, typer.Option("--open", description="Open the page in a browser.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start the web page and the HTTP API.

    Example: kinodex serve --open
    """
    from kinodex.server import app, guard, tokens

    opened, as_json = begin(context, library, as_json)

    def on_ready(listening: app.Listening) -> None:
        url = f"{listening.address}/?token={listening.token}"
        if open_browser:
            until_stopped.enter_context(tokens.opened_in_browser(url))
        if not tokens.make_logs_private():
            url = url.replace(listening.token, "TOKEN")
        openapi = listening.address + guard.OPENAPI_PATH
        say(f"Kinodex is at {url} - press Ctrl-C to stop.")
        say(f"Scripts find the token in {listening.token_file} and the API's description at {openapi}")
        if as_json:
            print_json([{"url": url, "token_file": str(listening.token_file), "openapi": openapi}])

    # Uvicorn sends itself this signal again once it has stopped, and the token's file must still be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as until_stopped:
        app.serve(opened, host, port, on_ready)


def mcp(context: Context, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Offer the library to an assistant, by the Model Context Protocol on standard input and output.

    Example: kinodex mcp
    """
    extras.require("mcp", "serve the Model Context Protocol")
    from kinodex.server.mcp_tools import create_server

    # Not `begin`, which would take standard output away for --json. The protocol is JSON Lines as it is.
    with Library(library or context.obj.library) as opened:
        create_server(opened).run()
