"""`kinodex serve`."""

import threading
import webbrowser
from typing import Annotated

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, begin
from kinodex.cli.output import print_json, say


def serve(
    context: Context,
    host: Annotated[
        str,
        typer.Option(
            "--host", metavar="ADDRESS", help="Any but this machine's loopback needs a token, which is made for you."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="NUMBER", help="0 takes any that is free.")] = 8765,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start the web page and the HTTP API.

    Example: kinodex serve --open
    """
    from kinodex.server import app

    opened, as_json = begin(context, library, as_json)

    def on_ready(url: str) -> None:
        say(f"Kinodex is at {url} - press Ctrl-C to stop.")
        if as_json:
            print_json([{"url": url}])
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    app.serve(opened, host, port, on_ready)
