"""The application, and running it."""

import errno
import os
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kinodex.errors import KinodexError
from kinodex.library import Library
from kinodex.server.guard import OPENAPI_PATH, Guard, is_loopback
from kinodex.server.jobs import Jobs
from kinodex.server.page_files import PageFiles
from kinodex.server.parameters import OTHER_NAMES
from kinodex.server.previews import PreviewCache
from kinodex.server.replies import explain_error
from kinodex.server.routes import ROUTERS
from kinodex.server.tokens import choose_token, private_file, token_file
from kinodex.server.uploads import Uploads

_SECONDS_TO_STOP = 10
_DESCRIPTION = (
    "Send the token as `Authorization: Bearer TOKEN`. An unknown parameter is an error. "
    f"These other names serve too: {', '.join(f'`{other}` for `{own}`' for other, own in OTHER_NAMES.items())}."
)


@dataclass(frozen=True)
class Listening:
    address: str
    token: str
    token_file: Path


def create_app(library: Library, token: str | None = None, *, any_host: bool = False) -> FastAPI:
    """It answers only to this machine's own names, unless `any_host`. With no token, it must not listen at all."""
    scratch = TemporaryDirectory(prefix="kinodex-server-", ignore_cleanup_errors=True)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        warming = threading.Thread(target=_warm_up, args=(library,), daemon=True)
        warming.start()
        with scratch:
            yield
        # The library is closed next, and must not be in use then.
        app.state.jobs.stop(_SECONDS_TO_STOP)
        warming.join(_SECONDS_TO_STOP)

    # FastAPI's own pages of documentation load scripts from the internet.
    app = FastAPI(
        title="Kinodex",
        description=_DESCRIPTION,
        version=version("kinodex"),
        openapi_url=OPENAPI_PATH,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.library = library
    app.state.jobs = Jobs(library)
    app.state.previews = PreviewCache(Path(scratch.name))
    app.state.uploads = Uploads(library, Path(scratch.name).resolve())
    app.state.instance = secrets.token_hex(4)
    for router in ROUTERS:
        app.include_router(router, prefix="/api/v1")
    for kind in (KinodexError, RequestValidationError):
        app.add_exception_handler(kind, explain_error)
    page_files = PageFiles()

    async def page(request: Request) -> Response:
        return await page_files.get_response("index.html", request.scope)

    app.router.routes.append(Route("/", page))
    app.mount("/page", page_files)
    app.add_middleware(Guard, token=token, any_host=any_host)
    return app


def serve(library: Library, host: str, port: int, on_ready: Callable[[Listening], None]) -> None:
    """Run until interrupted."""
    token = choose_token()
    # Whoever sets the token may have put a proxy in front, under another name.
    app = create_app(library, token, any_host=not is_loopback(host) or bool(os.environ.get("KINODEX_TOKEN")))
    # No access log: it would hold the token, and every query.
    settings = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        bound, port = listener.getsockname()[:2]
        # Not `localhost`, which a browser may take for ::1, where another user can listen on the same port.
        name = _name_in_url(bound if is_loopback(host) else host)
        file = token_file(port)
        with private_file(file, token):
            on_ready(Listening(address=f"http://{name}:{port}", token=token, token_file=file))
            uvicorn.Server(settings).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise KinodexError(f"Port {port} is in use. Stop what is on it, or choose another with --port.") from error
        raise KinodexError(f"Cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}.") from error
    # Without this, each small reply waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _name_in_url(host: str) -> str:
    if host in ("", "0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


def _warm_up(library: Library) -> None:
    """The first search would otherwise wait for the model and the index."""
    with suppress(KinodexError):
        library.search("a first search", k=1)
