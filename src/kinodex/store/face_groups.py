"""Deciding whose a face is.

A face's likeness to a group is its mean cosine to the group's faces, or its cosine to one that the user confirmed if
that is higher. A mean, unlike the nearest member, keeps one stray face from drawing a stranger's others in after it.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.store import Store
from kinodex.store.faces import FACE_WIDTH, FaceVectors, StoredFace, unpacked

SAME_PERSON = 0.4
"""The least likeness. Lower finds more of a person's appearances, and more of other people's."""


class FaceGroups:
    """All of a library's groups, held in memory. Call `refresh` in each transaction that uses them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._revision: int | None = None

    def refresh(self) -> None:
        revision = self._store.people.revision
        if revision == self._revision:
            return
        self._revision = revision
        faces = self._store.faces.vectors()
        ids, rows = np.unique(faces.person_id, return_inverse=True)
        self._ids: list[int] = ids.tolist()
        self._sums = _sums_by_row(faces.vector, rows, len(ids))
        self._counts = np.bincount(rows, minlength=len(ids)).astype(np.float32)
        self._confirmed = faces.vector[faces.confirmed]
        self._confirmed_rows = rows[faces.confirmed]
        self._named = set(self._store.people.names().values())

    def add(self, face: StoredFace, jpeg: bytes, ruled_out: Collection[int] = ()) -> int:
        """Store a face with the group that it is most like, or as a new group. Returns the face's id."""
        row = self._take_in(face, ruled_out)
        face_id = self._store.faces.add(face._replace(person_id=self._ids[row]), jpeg)
        if not ruled_out:
            self._join_with_nearest(row)
        return face_id

    def move(self, face: StoredFace, ruled_out: Collection[int]) -> None:
        """The same for a face that is stored already, with a person who is `ruled_out`."""
        self._store.faces.move([face.id], self._ids[self._take_in(face, ruled_out)])

    def _take_in(self, face: StoredFace, ruled_out: Collection[int]) -> int:
        (vector,) = unpacked([face.vector])
        row = self._nearest(vector, ruled_out)
        if row is None:
            row = self._new_row(self._store.people.add())
        self._sums[row] += vector
        self._counts[row] += 1
        return row

    def _nearest(self, mean: Floats, ruled_out: Collection[int]) -> int | None:
        used = len(self._ids)
        likeness = self._sums[:used] @ mean / np.maximum(self._counts[:used], 1)
        np.maximum.at(likeness, self._confirmed_rows, self._confirmed @ mean)
        alike = np.flatnonzero(likeness >= SAME_PERSON).tolist()
        return max((row for row in alike if self._ids[row] not in ruled_out), key=likeness.item, default=None)

    def _join_with_nearest(self, row: int) -> None:
        """A group that began apart may, as it grows, prove to be of someone who has another."""
        group = self._ids[row]
        if self._counts[row] < 2 or group in self._named or row in self._confirmed_rows:
            return
        other = self._nearest(self._sums[row] / self._counts[row], [group])
        if other is None or self._store.people.are_kept_apart(group, self._ids[other]):
            return
        # The older id stays, since the user may have it in hand.
        if self._ids[other] > group and self._ids[other] not in self._named and other not in self._confirmed_rows:
            row, other = other, row
        self._store.people.join(self._ids[row], self._ids[other])
        self._sums[other] += self._sums[row]
        self._counts[other] += self._counts[row]
        self._sums[row] = 0
        self._counts[row] = 0

    def _new_row(self, person_id: int) -> int:
        row = len(self._ids)
        self._ids.append(person_id)
        if row == len(self._sums):
            self._sums = np.pad(self._sums, ((0, row + 1), (0, 0)))
            self._counts = np.pad(self._counts, (0, row + 1))
        return row


def gather_faces(store: Store, person_id: int, *, from_named: bool) -> None:
    """Give a person the groups, and then the single faces, that their confirmed faces show to be theirs.

    A face leaves someone who has a name only with `from_named`, and a confirmed one never does.
    """
    faces = store.faces.vectors()
    is_own = faces.person_id == person_id
    confirmed = faces.vector[is_own & faces.confirmed]
    if not len(confirmed):
        return
    is_named = np.isin(faces.person_id, list(store.people.names().values()))
    is_free = ~(is_own | faces.confirmed | np.isin(faces.id, store.faces.wrong_for(person_id)))
    _, rows = np.unique(faces.person_id, return_inverse=True)
    counts = np.bincount(rows)
    means = _sums_by_row(faces.vector, rows, len(counts)) / counts[:, None]
    group_likeness = (means @ confirmed.T).max(axis=1)
    in_their_group = (group_likeness >= SAME_PERSON)[rows] & ~is_named
    likeness = (faces.vector @ confirmed.T).max(axis=1)
    alone = (likeness >= SAME_PERSON) & is_free & ~in_their_group & (from_named | ~is_named)
    for at in np.flatnonzero(alone).tolist():
        alone[at] = likeness[at] > _likeness_to_own_group(faces, at)
    store.faces.move(faces.id[is_free & (in_their_group | alone)].tolist(), person_id)


def _likeness_to_own_group(faces: FaceVectors, at: int) -> float:
    """Where the user has confirmed faces only those count, since the others may be mistakes of the same kind."""
    others = faces.person_id == faces.person_id[at]
    others[at] = False
    cosines = faces.vector[others] @ faces.vector[at]
    confirmed = faces.confirmed[others]
    if confirmed.any():
        return float(cosines[confirmed].max())
    return float(cosines.mean()) if len(cosines) else 0.0


def _sums_by_row(vectors: Floats, rows: NDArray[np.intp], count: int) -> Floats:
    sums = np.zeros((count, FACE_WIDTH), np.float32)
    np.add.at(sums, rows, vectors)
    return sums
