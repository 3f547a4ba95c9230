"""Bringing another library's faces and names into one."""

from kinodex.store import Store
from kinodex.store.face_groups import FaceGroups, gather_faces


class FaceMerger:
    """People of one name are one person. Faces that the user has said nothing of are grouped afresh."""

    def __init__(self, into: Store, other: Store) -> None:
        self._into = into
        self._other = other
        self._groups = FaceGroups(into)
        self._unnamed: dict[int, int] = {}

    def copy_video(self, theirs: int, ours: int) -> None:
        into = self._into
        self._groups.refresh()
        for face in self._other.faces.of_video(theirs):
            jpeg = self._other.faces.picture(face.id)
            ruled_out = set(filter(None, map(self._namesake, self._other.faces.ruled_out(face.id))))
            person_id = self._namesake(face.person_id) or self._same_group(face.person_id)
            if person_id:
                face_id = into.faces.add(face._replace(video_id=ours, person_id=person_id), jpeg)
            else:
                face_id = self._groups.add(face._replace(video_id=ours), jpeg, ruled_out)
            for wrong in ruled_out:
                into.faces.set_wrong(face_id, wrong, wrong=True)

    def copy_people(self) -> None:
        """Last, so that they find their faces on both sides. A confirmed face that was not copied is a photograph."""
        for theirs in self._other.people.names().values():
            with self._into.database.transaction():
                ours = self._namesake(theirs)
                assert ours
                held = {face.vector for face in self._into.faces.of_person(ours) if face.confirmed}
                for face in self._other.faces.of_person(theirs):
                    if face.confirmed and face.vector not in held:
                        photograph = face._replace(video_id=None, person_id=ours)
                        self._into.faces.add(photograph, self._other.faces.picture(face.id))
                gather_faces(self._into, ours, from_named=False)

    def _namesake(self, theirs: int) -> int | None:
        name = self._other.people.name_of(theirs)
        if name is None:
            return None
        return self._into.people.called(name) or self._into.people.add(name)

    def _same_group(self, theirs: int) -> int | None:
        """A group that the user put together stays together."""
        if theirs not in self._unnamed and self._other.faces.any_confirmed(theirs):
            self._unnamed[theirs] = self._into.people.add()
        return self._unnamed.get(theirs)
