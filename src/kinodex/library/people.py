"""Who is in a library's videos."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from PIL import Image

from kinodex.errors import KinodexError, LibraryBusyError, NotFoundError
from kinodex.files.storage import PathLike, absolute
from kinodex.files.volumes import Volumes
from kinodex.indexing import naming
from kinodex.library.base import LibraryBase, as_list, check_type
from kinodex.media.pictures import as_shown, read_picture
from kinodex.search.hits import best_file
from kinodex.store.faces import LARGEST_ID, StoredFace
from kinodex.store.people import Person

Picture = PathLike | Image.Image


@dataclass(frozen=True)
class Face:
    """One appearance or, without a video and times, a photograph."""

    id: int
    person_id: int
    video_id: int | None
    path: str | None
    start: float | None
    end: float | None
    time: float | None
    """Of the best view of it."""
    confirmed: bool
    """Whether the user said whose it is. New faces are compared with those."""


class KnowingPeople(LibraryBase):
    """A `person` is an id, or a name in any letter case."""

    def people(self, *, limit: int | None = None, offset: int = 0) -> list[Person]:
        """Those who have a name, and then the other groups of faces by how long they are seen."""
        return self.store.people.listed(*_page(limit, offset))

    def person(self, person: int | str) -> Person:
        with self.store.database.snapshot():
            return self.store.people.get(self._person_id(person))

    def faces(self, person: int | str, *, limit: int | None = None, offset: int = 0) -> list[Face]:
        """A person's photographs, and then their appearances."""
        volumes = Volumes()
        with self.store.database.snapshot():
            faces = self.store.faces.searched_of_person(self._person_id(person), *_page(limit, offset))
            videos = {face.video_id for face in faces if face.video_id}
            paths = {video_id: best_file(self.store, volumes, [video_id]).path for video_id in videos}
        return [_shown(face, paths.get(face.video_id or 0)) for face in faces]

    def face_picture(self, face_id: int) -> bytes:
        """A JPEG, 112 pixels square."""
        check_type("face_id", face_id, int, "a face's id")
        with self.store.database.snapshot():
            return self.store.faces.picture(face_id)

    def add_person(self, name: str, *pictures: Picture | Iterable[Picture]) -> Person:
        """Know someone by photographs, in the videos so far and those to come. A known name gets more of them."""
        name = _checked_name(name)
        given = [picture for group in pictures for picture in as_list(group)]
        if not given:
            raise KinodexError(f"Give at least one photograph of {name}.")
        photographs = naming.photographs_of(_opened(picture, number) for number, picture in enumerate(given, 1))
        with self._changing_people():
            return self.store.people.get(naming.add_person(self.store, name, photographs))

    def name_person(self, person: int | str, name: str) -> Person:
        """Name a group, or rename a person. A group that is given a known name joins that person."""
        name = _checked_name(name)
        self._person_id(person)
        with self._changing_people():
            return self.store.people.get(naming.name_person(self.store, self._person_id(person), name))

    def merge_people(self, into: int | str, *others: int | str | Iterable[int | str]) -> Person:
        """Make them one, with the id of `into` and the first name among them."""
        self._person_id(into)
        with self._changing_people():
            ids = [self._person_id(other) for group in others for other in as_list(group)]
            return self.store.people.get(naming.merge_people(self.store, self._person_id(into), ids))

    def correct_faces(self, face_ids: int | Iterable[int], person: int | str | None = None) -> None:
        """Say whose these faces are, which may be a new name. With no `person`, say only that they are misfiled."""
        ids = as_list(face_ids)
        if not ids:
            raise KinodexError("Give at least one face's id.")
        for face_id in ids:
            check_type("face_ids", face_id, int, "faces' ids")
            self.store.faces.get(face_id)
        with self._changing_people():
            naming.correct_faces(self.store, ids, None if person is None else self._known_or_new(person))

    def forget_person(self, person: int | str, *, faces: bool = False) -> None:
        """Remove a name and its photographs without trace. Their appearances stay as a group, unless `faces` is set."""
        check_type("faces", faces, bool, "True or False")
        self._person_id(person)
        with self.store.database.erasing():
            naming.forget_person(self.store, self._person_id(person), with_faces=faces)

    def erase_faces(self) -> int:
        """Remove every face and name without trace, and stop looking for faces. Returns how many there were."""
        if not self.store.database.exists:
            return 0
        with self.store.database.erasing():
            for given in self.store.roots.stages():
                if given.stage == "faces":
                    self.store.roots.take_stage(given)
            return self.store.faces.remove_all()

    @contextmanager
    def _changing_people(self) -> Iterator[None]:
        """Indexing may hold the writer's lock for hours. These changes are short, and fit between its commits."""
        with ExitStack() as stack:
            with suppress(LibraryBusyError):
                stack.enter_context(self.store.database.writing())
            with self.store.database.transaction():
                yield
                self.store.people.note_change()

    def _person_id(self, person: int | str) -> int:
        check_type("person", person, int | str, "a name or an id")
        return self.store.people.find(person)

    def _known_or_new(self, person: int | str) -> int:
        try:
            return self._person_id(person)
        except NotFoundError:
            if not isinstance(person, str) or person.strip().isdecimal():
                raise
            return self.store.people.add(_checked_name(person))


def _checked_name(name: str) -> str:
    check_type("name", name, str, "text")
    return naming.checked_name(name)


def _page(limit: int | None, offset: int) -> tuple[int, int]:
    check_type("limit", limit, int | None, "a whole number")
    check_type("offset", offset, int, "a whole number")
    if offset < 0 or (limit or 0) < 0:
        raise KinodexError("`limit` and `offset` cannot be negative.")
    return -1 if limit is None else min(limit, LARGEST_ID), min(offset, LARGEST_ID)


def _opened(picture: Picture, number: int) -> tuple[str, Image.Image]:
    check_type("pictures", picture, str | os.PathLike | Image.Image, "paths or Pillow images")
    if isinstance(picture, Image.Image):
        return f"picture {number}", as_shown(picture)
    return os.fspath(picture), read_picture(absolute(picture))


def _shown(face: StoredFace, path: str | None) -> Face:
    def timed(seconds: float) -> float | None:
        return round(seconds, 3) if face.video_id else None

    return Face(
        id=face.id,
        person_id=face.person_id,
        video_id=face.video_id,
        path=path,
        start=timed(face.start_seconds),
        end=timed(face.end_seconds),
        time=timed(face.time_seconds),
        confirmed=bool(face.confirmed),
    )
