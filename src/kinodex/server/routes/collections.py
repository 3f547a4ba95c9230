"""Routes for collections of moments."""

from dataclasses import dataclass

from pydantic import Field

from kinodex.library.collecting import CollectionSummary, MomentCollection
from kinodex.server.moments import ChosenMoment
from kinodex.server.parameters import Id, Parameters, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import TheLibrary

router = strict_router()


class NewCollection(Parameters):
    name: str
    moments: list[ChosenMoment] = Field([], description="In order.")


class CollectionChange(Parameters):
    name: str | None = None
    moments: list[ChosenMoment] | None = Field(None, description="In place of all it had.")
    revision: int | None = Field(None, ge=0, lt=2**62, description="If it has a later one by now, the answer is 409.")


@dataclass
class CollectionList:
    collections: list[CollectionSummary]


@router.get("/collections", response_model=CollectionList)
def list_collections(library: TheLibrary) -> Reply:
    return Reply(CollectionList(library.collections()))


@router.post("/collections", response_model=MomentCollection, status_code=201)
def add_collection(library: TheLibrary, asked: NewCollection) -> Reply:
    return Reply(library.add_collection(asked.name, [each.moment() for each in asked.moments]), 201)


@router.get("/collections/{collection_id}", response_model=MomentCollection)
def get_collection(library: TheLibrary, collection_id: Id) -> Reply:
    """Each moment with the place where its video is now."""
    return Reply(library.collection(collection_id))


@router.put("/collections/{collection_id}", response_model=MomentCollection)
def change_collection(library: TheLibrary, collection_id: Id, asked: CollectionChange) -> Reply:
    moments = None if asked.moments is None else [each.moment() for each in asked.moments]
    return Reply(library.change_collection(collection_id, name=asked.name, moments=moments, revision=asked.revision))


@router.delete("/collections/{collection_id}", response_model=MomentCollection)
def remove_collection(library: TheLibrary, collection_id: Id) -> Reply:
    """The answer is the collection as it was."""
    return Reply(library.remove_collection(collection_id))
