"""Moments as a client names them."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from pydantic import Field, model_validator

from kinodex.errors import KinodexError, NotFoundError
from kinodex.export.selection import Selection
from kinodex.library import Library
from kinodex.library.collecting import CollectedMoment
from kinodex.library.trouble import FORGOTTEN
from kinodex.search.hits import Hit
from kinodex.server.parameters import Id, Parameters, Seconds

_GIVEN_OUT = {field.name for kind in (Hit, CollectedMoment) for field in fields(kind)}


class ChosenMoment(Parameters):
    """A hit, or a moment of a collection, may be sent back whole."""

    video_id: Id | None = None
    content: str = Field("", description="As a collection gave it. It counts before `video_id`.")
    path: str = Field("", description="Which of the video's files to name, where it has several.")
    start: Seconds
    end: Seconds
    time: Seconds | None = None
    query: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_what_was_given_out(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if name in cls.model_fields or name not in _GIVEN_OUT}

    def moment(self) -> CollectedMoment:
        if self.video_id is None and not self.content:
            raise KinodexError("Each moment needs its `video_id`.")
        return CollectedMoment(**self.model_dump())


def selections(library: Library, chosen: Sequence[ChosenMoment], collection: int | str | None) -> list[Selection]:
    """What to export: the moments that are named, or else a collection's."""
    if collection is None:
        return [_selection(library, each.moment()) for each in chosen]
    if chosen:
        raise KinodexError("Give `hits` or a `collection`, not both.")
    return [_selection(library, moment) for moment in library.collection(collection).moments]


def _selection(library: Library, moment: CollectedMoment) -> Selection:
    """The id says which video it is. A path only chooses among that video's own."""
    if moment.video_id is None:
        raise NotFoundError(f"Cannot export {moment.path}. {FORGOTTEN.message}")
    found = library.video(moment.video_id)
    path = moment.path if moment.path in found.paths else found.path
    return Selection(path=path, start=moment.start, end=moment.end, query=moment.query, video_id=found.id)
