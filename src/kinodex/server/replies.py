"""JSON replies, and errors as a status with one line that names the cause."""

import json
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse

from kinodex.errors import LibraryBusyError, NotFoundError, UnreadableError
from kinodex.store.collections import StaleError

_STATUSES = {NotFoundError: 404, LibraryBusyError: 409, StaleError: 409, UnreadableError: 422}


class Reply(JSONResponse):
    """Of dataclasses. In ASCII, since a file's name may hold bytes that are no text."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=vars, separators=(",", ":")).encode()


def refusal(status: int, detail: str) -> Reply:
    return Reply({"detail": detail}, status)


def explain_error(_: Request, error: Exception) -> Reply:
    if isinstance(error, RequestValidationError):
        return refusal(422, "; ".join(map(_cause, error.errors()[:3])))
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    return refusal(status, str(error))


def _cause(problem: dict[str, Any]) -> str:
    place = ".".join(map(str, problem["loc"][1:])) or "body"
    return f"There is no parameter {place!r}" if problem["type"] == "extra_forbidden" else f"{place}: {problem['msg']}"
