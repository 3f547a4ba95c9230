"""Who is there: faces are found in each frame, followed through their shot, and grouped across the library."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image

from kinodex.arrays import Pixels
from kinodex.files.records import FileRecord
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.stages.contract import SweepingStage, SweptFrame, TextSource
from kinodex.indexing.stages.face_following import follow_faces
from kinodex.indexing.stages.sweep import samples_of
from kinodex.media.types import Cue
from kinodex.store import Store
from kinodex.store.face_groups import FaceGroups
from kinodex.store.faces import FACE_TRACK, StoredFace, packed
from kinodex.store.sightings import Sighting

if TYPE_CHECKING:
    from kinodex.models.faces import DetectedFace, FaceModels

# In pixels of the frame. Smaller faces are more like one another than like their owners.
_LEAST_SIDE = 24
_SHARP_SIDE = 80
# Of a crowd, the largest.
_MOST_IN_A_FRAME = 20
_JPEG_QUALITY = 75


class FindFaces(SweepingStage):
    kind = FACE_TRACK[0]
    subject = "list of faces"
    activity = "Finding faces"
    _models: FaceModels

    def __init__(self, store: Store) -> None:
        self._store = store
        self._groups = FaceGroups(store)

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self | None:
        return cls(store) if options.faces else None

    def sources(self, files: Sequence[FileRecord]) -> Iterable[TextSource]:
        return (replace(source, name=FACE_TRACK[1]) for source in super().sources(files))

    def prepare(self) -> None:
        from kinodex.models.faces import FaceModels

        self._models = FaceModels()

    def read(self, piece: SweptFrame) -> list[Sighting]:
        from kinodex.models.faces import aligned

        picture = np.asarray(piece.image)
        faces = [face for face in self._models.detect(picture) if face.side >= _LEAST_SIDE][:_MOST_IN_A_FRAME]
        if not faces:
            return []
        pictures = [aligned(picture, face) for face in faces]
        return [
            piece.sighting(face.box, quality_of(face), vector=packed(vector), jpeg=as_jpeg(its_picture))
            for face, its_picture, vector in zip(faces, pictures, self._models.encode(pictures), strict=True)
            if vector is not None
        ]

    def conclude(self, video_id: int, sightings: Sequence[Sighting], seconds: float) -> list[Cue]:
        store = self._store
        if store.faces.of_video(video_id):
            store.faces.take_from_video(video_id)
            store.people.note_change()
        self._groups.refresh()
        followed = follow_faces(sightings, samples_of(store, video_id))
        # The clearest faces begin the groups.
        for face in sorted(followed, key=lambda face: -face.best.quality):
            stored = StoredFace(
                person_id=0,
                video_id=video_id,
                start_seconds=face.sightings[0].start_seconds,
                end_seconds=face.sightings[-1].end_seconds,
                time_seconds=face.best.time_seconds,
                quality=face.best.quality,
                confirmed=False,
                vector=packed(face.vector),
            )
            self._groups.add(stored, store.sightings.picture(face.best.id))
        return []


def quality_of(face: DetectedFace) -> float:
    """From 0 to 1. The detector's score falls as a face turns away or is covered."""
    return face.score * min(face.side / _SHARP_SIDE, 1)


def as_jpeg(picture: Pixels) -> bytes:
    jpeg = io.BytesIO()
    Image.fromarray(picture).save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    return jpeg.getvalue()
