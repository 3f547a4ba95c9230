"""Routes for people and their faces."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from PIL import Image
from pydantic import Field
from starlette.responses import Response

from kinodex.errors import KinodexError
from kinodex.library.people import Face
from kinodex.server.parameters import Id, Paging, Parameters, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import TheLibrary, TheUploads
from kinodex.server.uploads import Uploads
from kinodex.store.people import Person

router = strict_router()


class NewPerson(Parameters):
    name: str
    uploads: list[str] = Field(min_length=1, description="The id of each photograph, which was sent to `/uploads`.")


class NewName(Parameters):
    name: str


class OtherPeople(Parameters):
    others: list[Id] = Field(min_length=1)


class Correction(Parameters):
    face_ids: list[Id] = Field(min_length=1)
    person: Id | str | None = Field(None, description="Whose they are: an id, or a name. Null only takes them out.")


@dataclass
class PersonList:
    people: list[Person]


@dataclass
class FaceList:
    faces: list[Face]


@dataclass
class ErasedFaces:
    erased: int


@router.get("/people", response_model=PersonList)
def list_people(library: TheLibrary, asked: Annotated[Paging, Query()]) -> Reply:
    """Those who have a name, and then the other groups of faces by how long they are seen."""
    return Reply(PersonList(library.people(limit=asked.limit, offset=asked.offset)))


@router.post("/people", response_model=Person, status_code=201)
def add_person(library: TheLibrary, uploads: TheUploads, asked: NewPerson) -> Reply:
    """Know someone by photographs. The uploads are then removed, so that forgetting the person leaves nothing."""
    ids = list(dict.fromkeys(asked.uploads))
    person = library.add_person(asked.name, [_photograph(uploads, upload_id) for upload_id in ids])
    for upload_id in ids:
        uploads.remove(upload_id)
    return Reply(person, 201)


@router.delete("/people", response_model=ErasedFaces)
def erase_faces(library: TheLibrary) -> Reply:
    """Remove every face and name without trace, and stop looking for faces."""
    return Reply(ErasedFaces(library.erase_faces()))


@router.get("/people/{person_id}", response_model=Person)
def get_person(library: TheLibrary, person_id: Id) -> Reply:
    return Reply(library.person(person_id))


@router.patch("/people/{person_id}", response_model=Person)
def name_person(library: TheLibrary, person_id: Id, asked: NewName) -> Reply:
    """Name a group, or rename a person. A group that is given a known name joins that person."""
    return Reply(library.name_person(person_id, asked.name))


@router.delete("/people/{person_id}", response_model=Person)
def forget_person(library: TheLibrary, person_id: Id, faces: bool = False) -> Reply:
    """Remove a name and its photographs, and with `faces` their appearances too. The answer is who they were."""
    person = library.person(person_id)
    library.forget_person(person_id, faces=faces)
    return Reply(person)


@router.post("/people/{person_id}/merge", response_model=Person)
def merge_people(library: TheLibrary, person_id: Id, asked: OtherPeople) -> Reply:
    return Reply(library.merge_people(person_id, asked.others))


@router.get("/people/{person_id}/faces", response_model=FaceList)
def list_faces(library: TheLibrary, person_id: Id, asked: Annotated[Paging, Query()]) -> Reply:
    """Their photographs, and then their appearances."""
    return Reply(FaceList(library.faces(person_id, limit=asked.limit, offset=asked.offset)))


@router.post("/faces/corrections", response_model=Correction)
def correct_faces(library: TheLibrary, asked: Correction) -> Reply:
    library.correct_faces(asked.face_ids, asked.person)
    return Reply(asked.model_dump())


@router.get("/faces/{face_id}", response_class=Response)
def face_picture(library: TheLibrary, face_id: Id) -> Response:
    """A JPEG, 112 pixels square."""
    return Response(library.face_picture(face_id), media_type="image/jpeg")


def _photograph(uploads: Uploads, upload_id: str) -> Image.Image:
    with uploads.using(upload_id) as upload:
        if upload.picture is None:
            raise KinodexError(f"{upload.facts.name or 'An upload'} is a video. Give photographs.")
        return upload.picture
