"""JSON replies, and errors as a status with one line that names the cause."""

import json
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse

from kinodex.errors import LibraryBusyError, NotFoundError, UnreadableError

_STATUSES = {NotFoundError: 404, LibraryBusyError: 409, UnreadableError: 422}


class Reply(JSONResponse):
    """Of dataclasses. In ASCII, since a file's name may hold bytes that are no text."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=vars, separators=(",", ":")).encode()


def refusal(status: int, detail: str) -> Reply:
    return Reply({"detail": detail}, status)


def explain_error(_: Request, error: Exception) -> Reply:
    if isinstance(error, RequestValidationError):
        causes = (f"{'.'.join(map(str, each['loc'][1:])) or 'body'}: {each['msg']}" for each in error.errors()[:3])
        return refusal(422, "; ".join(causes))
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    return refusal(status, str(error))
