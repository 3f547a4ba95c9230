"""The application, and running it."""

import errno
import os
import re
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.responses import FileResponse
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from kinodex.errors import KinodexError
from kinodex.library import Library
from kinodex.server.guard import Guard, is_loopback
from kinodex.server.jobs import Jobs
from kinodex.server.replies import explain_error
from kinodex.server.routes import ROUTERS

_PAGE = Path(__file__).with_name("page")
_LEAST_TOKEN_LENGTH = 16
_SECONDS_TO_STOP = 10


def create_app(library: Library, token: str | None = None) -> FastAPI:
    """With no token it answers only to this machine's own names, so it must listen on loopback."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        warming = threading.Thread(target=_warm_up, args=(library,), daemon=True)
        warming.start()
        with TemporaryDirectory(prefix="kinodex-previews-") as previews:
            app.state.previews = Path(previews)
            yield
        # The library is closed next, and must not be in use then.
        app.state.jobs.stop(_SECONDS_TO_STOP)
        warming.join(_SECONDS_TO_STOP)

    # FastAPI's own pages of documentation load scripts from the internet.
    app = FastAPI(
        title="Kinodex",
        version=version("kinodex"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.library = library
    app.state.jobs = Jobs(library)
    app.state.instance = secrets.token_hex(4)
    for router in ROUTERS:
        app.include_router(router, prefix="/api/v1")
    for kind in (KinodexError, RequestValidationError):
        app.add_exception_handler(kind, explain_error)
    app.router.routes.append(Route("/", lambda _: FileResponse(_PAGE / "index.html")))
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_middleware(Guard, token=token)
    return app


def serve(library: Library, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Run until interrupted. `on_ready` is given the address to open, with its token if it needs one."""
    token = _token_for(host)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        # No access log: it would hold the token, and every query.
        settings = uvicorn.Config(
            create_app(library, token), log_level="warning", access_log=False, timeout_graceful_shutdown=2
        )
        query = f"?token={token}" if token else ""
        on_ready(f"http://{_name_in_url(host)}:{listener.getsockname()[1]}/{query}")
        uvicorn.Server(settings).run([listener])


def _token_for(host: str) -> str | None:
    token = os.environ.get("KINODEX_TOKEN")
    if not token:
        return None if is_loopback(host) else secrets.token_urlsafe(24)
    if len(token) < _LEAST_TOKEN_LENGTH or not re.fullmatch(r"[\w.~-]+", token, re.ASCII):
        raise KinodexError(
            f"KINODEX_TOKEN needs {_LEAST_TOKEN_LENGTH} or more letters, digits, hyphens or underscores."
        )
    return token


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
