"""Following faces from frame to frame within a shot."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from kinodex.arrays import Floats
from kinodex.indexing.stages.sweep import Cuts
from kinodex.media.frames_at import SWEEP_SECONDS
from kinodex.store.face_groups import SAME_PERSON
from kinodex.store.faces import unpacked
from kinodex.store.samples import SampleRows
from kinodex.store.sightings import Sighting, overlap

# A face that is where one was a moment ago need look less like it, which lets a head turn.
_SAME_PERSON_IN_PLACE = 0.3
_SAME_PLACE = 0.3
# A face may be turned away in one frame.
_GAP_SECONDS = SWEEP_SECONDS + 0.1


class FollowedFace:
    def __init__(self, first: Sighting) -> None:
        self.sightings: list[Sighting] = []
        self.best = first
        self._sum = np.zeros_like(_vector_of(first))
        self.extend(first)

    @property
    def vector(self) -> Floats:
        """The mean of its sightings' by their quality, as a unit vector."""
        return self._sum / np.linalg.norm(self._sum)

    def extend(self, sighting: Sighting) -> None:
        self.sightings.append(sighting)
        self.best = max(self.best, sighting, key=lambda each: each.quality)
        self._sum += sighting.quality * _vector_of(sighting)


def follow_faces(sightings: Sequence[Sighting], rows: SampleRows) -> list[FollowedFace]:
    """`sightings` are in order of time, and `rows` tell where the cuts are."""
    sure_cuts = Cuts(rows, 1.0)
    likely_cuts = Cuts(rows, 0.5)
    followed: list[FollowedFace] = []
    in_view: list[FollowedFace] = []
    for seconds, in_frame in groupby(sightings, key=lambda sighting: sighting.time_seconds):
        unclaimed = list(in_frame)
        in_view = [
            face
            for face in in_view
            if unclaimed[0].start_seconds - face.sightings[-1].end_seconds < _GAP_SECONDS
            and not sure_cuts.between(face.sightings[-1].time_seconds, seconds)
        ]
        pairs = [(_likeness(face, each, likely_cuts), face, each) for face in in_view for each in unclaimed]
        for likeness, face, sighting in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness and sighting in unclaimed and face.sightings[-1].time_seconds < seconds:
                face.extend(sighting)
                unclaimed.remove(sighting)
        new = [FollowedFace(sighting) for sighting in unclaimed]
        followed += new
        if new:
            # Whoever is missing as someone else arrives has more likely left than turned away.
            in_view = [face for face in in_view if face.sightings[-1].time_seconds == seconds] + new
    return followed


def _likeness(face: FollowedFace, sighting: Sighting, cuts: Cuts) -> float:
    """Zero unless the sighting may be of this face."""
    last = face.sightings[-1]
    is_cut = bool(cuts.between(last.time_seconds, sighting.time_seconds))
    is_next_frame = sighting.start_seconds <= last.end_seconds
    if is_cut and not is_next_frame:
        return 0.0
    is_in_place = is_next_frame and not is_cut and overlap(last.box, sighting.box) >= _SAME_PLACE
    cosine = float(face.vector @ _vector_of(sighting))
    return cosine if cosine >= (_SAME_PERSON_IN_PLACE if is_in_place else SAME_PERSON) else 0.0


def _vector_of(sighting: Sighting) -> Floats:
    return unpacked([sighting.vector])[0]
