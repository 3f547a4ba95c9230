"""Who may ask: whoever holds the token, and never another site's page."""

import hmac
import ipaddress
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinodex.server.replies import refusal

MAX_JSON_BYTES = 4 * 2**20
MAX_UPLOAD_BYTES = 2**30
OPENAPI_PATH = "/api/v1/openapi.json"
UPLOAD_PATHS = ("/api/v1/search", "/api/v1/copies", "/api/v1/uploads")
CREDENTIAL_PARAMETERS = ("token", "key")
_NO_TOKEN = "The token is missing or wrong. Open the address that `kinodex serve` printed when it last started."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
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
    def __init__(self, app: ASGIApp, token: str | None, any_host: bool) -> None:
        self._app = app
        self._credentials = None if token is None else _Credentials(token)
        self._any_host = any_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        objection = self._objection(Request(scope)) if scope["type"] == "http" else None
        responder = objection or self._app
        await responder(scope, receive, send_with_headers)

    def _objection(self, request: Request) -> Response | None:
        headers = request.headers
        path = request.scope["path"]
        host = headers.get("host", "")
        # A site that points a name of its own at 127.0.0.1 still sends that name.
        if not (self._any_host or is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0])):
            return refusal(403, "The Host header is not this machine's. Use localhost or 127.0.0.1.")
        foreign = headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        embedded = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and path != "/"
        if foreign or embedded:
            return refusal(403, "This request's Origin is another site, and only Kinodex's own page may ask.")
        objection = self._credentials and self._credentials.objection(request)
        if objection:
            return objection
        limit = MAX_UPLOAD_BYTES if path in UPLOAD_PATHS else MAX_JSON_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return refusal(413, f"The body is past the limit of {limit // 2**20:,} MB.")
        if "transfer-encoding" in headers and path not in UPLOAD_PATHS:
            return refusal(411, "Send a Content-Length with the body.")
        return None


class _Credentials:
    """The token, and the two halves that a browser is given in its place.

    A browser sends its cookies to every port of a host, and so to other users' servers. So its cookie opens the API
    only together with a key, which the page keeps in storage that is the port's own. The key, in turn, shows in the
    addresses of pictures, and is worth nothing without the cookie.
    """

    def __init__(self, token: str) -> None:
        self._token = token
        self._cookie = hmac.digest(token.encode(), b"cookie", "sha256")[:16].hex()
        self._key = hmac.digest(token.encode(), b"key", "sha256")[:16].hex()

    def objection(self, request: Request) -> Response | None:
        path = request.scope["path"]
        parameters = request.query_params
        if path == "/" and _is_same(parameters.get("token"), self._token):
            return self._sign_in(request)
        cookie = request.cookies.get(_cookie_name(request))
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered = [cookie, parameters.get("token"), bearer if scheme.lower() in ("bearer", "token") else None]
        if any(_is_same(each, self._token) for each in offered):
            return None
        holds_nothing_private = path in ("/", OPENAPI_PATH) or path.startswith("/page/")
        if _is_same(cookie, self._cookie) and (holds_nothing_private or _is_same(parameters.get("key"), self._key)):
            return None
        response = PlainTextResponse(_NO_TOKEN, 401) if path == "/" else refusal(401, _NO_TOKEN)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    def _sign_in(self, request: Request) -> Response:
        rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        address = f"/?{rest}" if rest else "/"
        # A script's cookies go only where its owner sends them, and it has no page to keep a key.
        is_browser = "text/html" in request.headers.get("accept", "")
        entry = RedirectResponse(f"{address}#key={self._key}" if is_browser else address, 303)
        cookie = self._cookie if is_browser else self._token
        entry.set_cookie(_cookie_name(request), cookie, httponly=True, samesite="lax")
        return entry


def _cookie_name(request: Request) -> str:
    """By the port that the browser sees, so that two servers, or tunnels to them, do not sign each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"kinodex-{port}" if port.isascii() and port.isdigit() else "kinodex"


def _is_same(given: str | None, secret: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), secret.encode())
