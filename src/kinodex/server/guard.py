"""Who may ask: this machine's own pages, or whoever holds the token."""

import ipaddress
import secrets
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinodex.server.replies import refusal

MAX_JSON_BYTES = 4 * 2**20
MAX_UPLOAD_BYTES = 2**30
UPLOAD_PATHS = ("/api/v1/search", "/api/v1/copies")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = self._objection(Request(scope)) if scope["type"] == "http" else None
        responder = objection or self._app
        await responder(scope, receive, send_with_headers)

    def _objection(self, request: Request) -> Response | None:
        headers = request.headers
        path = request.scope["path"]
        host = headers.get("host", "")
        # A site that points a name of its own at 127.0.0.1 still sends that name.
        if self._token is None and not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
            return refusal(403, "The Host header is not this machine's. Use localhost or 127.0.0.1.")
        foreign = headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        embedded = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and path != "/"
        if foreign or embedded:
            return refusal(403, "This request's Origin is another site, and only Kinodex's own page may ask.")
        objection = None if self._token is None else self._without_token(request, self._token)
        if objection:
            return objection
        limit = MAX_UPLOAD_BYTES if path in UPLOAD_PATHS else MAX_JSON_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return refusal(413, f"The body is past the limit of {limit // 2**20:,} MB.")
        if "transfer-encoding" in headers and path not in UPLOAD_PATHS:
            return refusal(411, "Send a Content-Length with the body.")
        return None

    @staticmethod
    def _without_token(request: Request, token: str) -> Response | None:
        def is_right(given: str | None) -> bool:
            return secrets.compare_digest((given or "").encode(errors="replace"), token.encode())

        # Cookies are shared by all the ports of a host.
        _, port = request.scope.get("server") or ("", 0)
        cookie = f"kinodex-{port}"
        if request.scope["path"] == "/" and is_right(request.query_params.get("token")):
            rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            entry = RedirectResponse(f"/?{rest}" if rest else "/", 303)
            entry.set_cookie(cookie, token, httponly=True, samesite="lax")
            return entry
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if is_right(request.cookies.get(cookie)) or is_right(bearer):
            return None
        return refusal(401, "The token is missing or wrong. Open the address that `kinodex serve` printed.")
