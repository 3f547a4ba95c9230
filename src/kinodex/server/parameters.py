"""Parameters have Python's names, and one that is not understood is an error rather than left out."""

from collections import Counter
from collections.abc import Callable, Container, Coroutine
from typing import Annotated, Any, get_origin
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, model_validator

from kinodex.server.guard import CREDENTIAL_PARAMETERS

OTHER_NAMES = {"q": "text", "path": "paths", "video_ids": "videos", "moments": "hits"}
"""Each serves wherever a route has the name beside it, and not itself."""
Id = Annotated[int, Field(ge=1, lt=2**63)]
Seconds = Annotated[float, Field(ge=0, le=1e7, allow_inf_nan=False)]
Offset = Annotated[int, Field(ge=0, lt=2**31, description="How many to skip.")]
Limit = Annotated[int, Field(ge=0, lt=2**31, description="The most to give.")]


class Parameters(BaseModel):
    """Of a query string or a JSON body."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _with_own_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        renamed = {_own_name(name, cls.model_fields): value for name, value in given.items()}
        if len(renamed) < len(given):
            raise ValueError("one parameter is given under two names")
        return renamed


class Paging(Parameters):
    offset: Offset = 0
    limit: Limit | None = None

    def page_of[Item](self, items: list[Item]) -> list[Item]:
        return items[self.offset :][: self.limit]


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        fields = [field for field in get_flat_params(self.dependant) if isinstance(field.field_info, Query)]
        models = [each.field_info.annotation for each in self.dependant.query_params]
        annotations = {field.alias: field.field_info.annotation for field in fields}
        for model in models:
            if isinstance(model, type) and issubclass(model, Parameters):
                annotations |= {name: field.annotation for name, field in model.model_fields.items()}
        may_repeat = {name: get_origin(annotation) is list for name, annotation in annotations.items()}

        async def handle_strictly(request: Request) -> Response:
            request.scope["query_string"] = _checked(request.scope["query_string"], may_repeat)
            return await handle(Request(request.scope, request.receive))

        return handle_strictly


def strict_router() -> APIRouter:
    return APIRouter(route_class=_StrictRoute)


def _checked(query: bytes, may_repeat: dict[str, bool]) -> bytes:
    # Latin-1 carries any bytes through unchanged.
    given = parse_qsl(query.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    pairs = [(_own_name(name, may_repeat), value) for name, value in given if name not in CREDENTIAL_PARAMETERS]
    for name, count in Counter(name for name, _ in pairs).items():
        if name not in may_repeat:
            known = ", ".join(may_repeat) or "none"
            raise HTTPException(422, f"There is no parameter {name!a:.60}. This route takes {known}.")
        if count > 1 and not may_repeat[name]:
            raise HTTPException(422, f"{name} is given {count} times. Give it once.")
    return urlencode(pairs, encoding="latin-1").encode()


def _own_name(name: str, known: Container[str]) -> str:
    return OTHER_NAMES[name] if name not in known and OTHER_NAMES.get(name, "") in known else name
