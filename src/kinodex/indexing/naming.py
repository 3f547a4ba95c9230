"""What the user says of people: names, photographs, merges and corrections. Each is one transaction."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from kinodex.errors import KinodexError
from kinodex.indexing.stages.faces import as_jpeg, quality_of
from kinodex.store import Store
from kinodex.store.face_groups import FaceGroups, gather_faces
from kinodex.store.faces import StoredFace, packed
from kinodex.store.people import name_key

_LONGEST_NAME = 200
# The detector misses a face that fills its picture, and finds it when the picture is smaller.
_PHOTOGRAPH_SHARES = (1.0, 0.5)
# A face that is this much smaller than the largest is a bystander's.
_BYSTANDER_SHARE = 0.7
_MIDDLE_SHARE = 0.1

Photograph = tuple[StoredFace, bytes]
"""Its face, and that face's picture."""


def checked_name(name: str) -> str:
    tidy = " ".join(name.split())
    is_plain = not any(unicodedata.category(character) in ("Cc", "Cs") for character in tidy)
    if not (is_plain and any(map(str.isalpha, name_key(tidy))) and len(tidy) <= _LONGEST_NAME):
        raise KinodexError(f"A name is plain text with a letter in it, of at most {_LONGEST_NAME} characters.")
    return tidy


def photographs_of(pictures: Iterable[tuple[str, Image.Image]]) -> list[Photograph]:
    """The face in each picture, which comes with what to call it in a message."""
    from kinodex.models.faces import FaceModels, aligned

    models = FaceModels()
    photographs = []
    for called, image in pictures:
        picture = np.asarray(image)
        found = [models.detect(picture, share) for share in _PHOTOGRAPH_SHARES]
        faces = max(found, key=lambda faces: (faces[0].side * faces[0].score ** 2) if faces else 0)
        if not faces:
            raise KinodexError(f"There is no face to be found in {called}. Give a clear, upright photograph.")
        faces = [face for face in faces if face.side >= _BYSTANDER_SHARE * faces[0].side]
        middle = complex(*image.size) / 2
        if len(faces) > 1:
            faces = [face for face in faces if abs(face.landmarks.mean() - middle) < _MIDDLE_SHARE * min(image.size)]
        if len(faces) != 1:
            raise KinodexError(f"There are several faces in {called}. Crop it to the one that you mean.")
        face_picture = aligned(picture, faces[0])
        (vector,) = models.encode([face_picture])
        if vector is None:
            raise KinodexError(f"The face in {called} is too unclear to know anyone by. Give another photograph.")
        stored = StoredFace(
            person_id=0,
            video_id=None,
            start_seconds=0.0,
            end_seconds=0.0,
            time_seconds=0.0,
            quality=quality_of(faces[0]),
            confirmed=True,
            vector=packed(vector),
        )
        photographs.append((stored, as_jpeg(face_picture)))
    return photographs


def add_person(store: Store, name: str, photographs: Sequence[Photograph]) -> int:
    person_id = store.people.called(name) or store.people.add(name)
    held = {face.vector for face in store.faces.of_person(person_id) if face.video_id is None}
    for face, jpeg in photographs:
        if face.vector not in held:
            store.faces.add(face._replace(person_id=person_id), jpeg)
            held.add(face.vector)
    gather_faces(store, person_id, from_named=True)
    return person_id


def name_person(store: Store, person_id: int, name: str) -> int:
    namesake = store.people.called(name)
    was_named = store.people.name_of(person_id) is not None
    if namesake not in (None, person_id):
        assert namesake
        if was_named:
            raise KinodexError(f"There is a {name} already. Merge the two if they are one, or choose another name.")
        return merge_people(store, namesake, [person_id])
    store.people.rename(person_id, name)
    if not was_named:
        _confirm_typical_face(store, person_id)
        gather_faces(store, person_id, from_named=False)
    return person_id


def merge_people(store: Store, into: int, others: Sequence[int]) -> int:
    """The first name among them stays."""
    people = list(dict.fromkeys([into, *others]))
    if len(people) < 2:
        raise KinodexError("Name two or more different people to merge.")
    name = next(filter(None, map(store.people.name_of, people)), None)
    for person_id in people:
        _confirm_typical_face(store, person_id)
    for person_id in people[1:]:
        store.people.join(person_id, into)
    store.people.rename(into, name)
    return into


def correct_faces(store: Store, face_ids: Sequence[int], person_id: int | None) -> None:
    """Only these faces move. With no person, each goes to whoever else it is like, and a photograph is removed."""
    faces = [store.faces.get(face_id) for face_id in dict.fromkeys(face_ids)]
    for face in faces:
        store.faces.set_wrong(face.id, face.person_id, wrong=True)
        store.faces.set_confirmed(face.id, confirmed=person_id is not None)
    if person_id is not None:
        for face in faces:
            store.faces.set_wrong(face.id, person_id, wrong=False)
        store.faces.move([face.id for face in faces], person_id)
        return
    left = {face.person_id for face in faces}
    groups = FaceGroups(store)
    groups.refresh()
    for face in faces:
        if face.video_id is None:
            store.faces.remove(face.id)
        else:
            groups.move(face, ruled_out={*left, *store.faces.ruled_out(face.id)})
    for person_id in left & set(store.people.names().values()):
        _confirm_typical_face(store, person_id)


def forget_person(store: Store, person_id: int, *, with_faces: bool) -> None:
    faces = store.faces.of_person(person_id)
    if with_faces or all(face.video_id is None for face in faces):
        store.people.remove(person_id)
        return
    if store.people.name_of(person_id) is None:
        raise KinodexError(f"Group {person_id} has no name to forget. To delete its faces, add --faces.")
    store.people.rename(person_id, None)
    for face in faces:
        if face.video_id is None:
            store.faces.remove(face.id)
        else:
            store.faces.set_confirmed(face.id, confirmed=False)


def _confirm_typical_face(store: Store, person_id: int) -> None:
    """The user's word for a group is taken for the face that is most like the rest, since some may be strays."""
    faces = store.faces.vectors(person_id)
    if len(faces.id) and not faces.confirmed.any():
        typical = np.argmax(faces.vector @ faces.vector.mean(axis=0))
        store.faces.set_confirmed(int(faces.id[typical]), confirmed=True)
