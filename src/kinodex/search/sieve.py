"""The parts of a video where some conditions hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import groupby

from kinodex.indexing.cuts import cuts_between
from kinodex.models.model import Model
from kinodex.search.camera import Bounds, CameraJudge
from kinodex.search.conditions import Conditions
from kinodex.search.hits import ShotSize
from kinodex.search.moments import ScoredSpan
from kinodex.search.shot_sizes import shot_sizes_of
from kinodex.search.shots import whole_shot
from kinodex.store import Store
from kinodex.store.samples import SampleRows

# Where two conditions overlap for less than this, their edges were only placed a little differently.
_LEAST_SECONDS = 0.3


class Sieve:
    """Remembers what it reads, so it is made anew for each search."""

    def __init__(self, store: Store, model: Model, camera: CameraJudge) -> None:
        self.camera = camera
        self._model = model
        self._store = store
        self._video_of = cache(store.videos.video_of)
        self._appearances = cache(self._read_appearances)

    def videos(self, conditions: Conditions) -> set[int] | None:
        """Those that could meet them. None stands for all."""
        if not conditions.people:
            return None
        return set.intersection(*(set(self._appearances(person)) for person in conditions.people))

    def parts(self, conditions: Conditions, rows: SampleRows, bounds: Bounds) -> list[Bounds]:
        """Where they hold within `bounds`, which `rows` cover. What is cheap to judge is judged first."""
        pass_id = int(rows.pass_id[0])
        parts = self._peopled(conditions, pass_id, [bounds])
        if parts and conditions.shot:
            parts = _shared(parts, self._sized(conditions.shot, rows))
        if conditions.camera:
            moving = [span for part in parts for span in self.camera.spans_of(conditions.camera, pass_id, part)]
            parts = _shared(parts, moving)
        return parts

    def parts_of(self, conditions: Conditions, span: ScoredSpan) -> list[Bounds]:
        bounds = span.start_seconds, span.end_seconds
        return self.parts(conditions, self._store.samples.during(span.pass_id, *bounds), bounds)

    def whole_part(self, conditions: Conditions, row: SampleRows, part: Bounds) -> Bounds:
        """One of the `parts` within a sample, for as long as it goes on: to the end of an appearance or a shot."""
        pass_id = int(row.pass_id[0])
        middle = sum(part) / 2
        limits = [(0.0, self._store.videos.get(self._video_of(pass_id)).duration)]
        if conditions.camera or conditions.shot or not conditions.people:
            shot = whole_shot(self._store.samples, row)
            limits = [(float(shot.start_seconds[0]), float(shot.end_seconds[-1]))]
            if conditions.shot:
                limits = self._sized(conditions.shot, shot)
        whole = next((each for each in self._peopled(conditions, pass_id, limits) if each[0] <= middle < each[1]), part)
        return self.camera.grown(conditions.camera, pass_id, part, whole) if conditions.camera else whole

    def _peopled(self, conditions: Conditions, pass_id: int, within: list[Bounds]) -> list[Bounds]:
        if not (conditions.people or conditions.absent):
            return within
        video_id = self._video_of(pass_id)
        there = [self._appearances(person).get(video_id, []) for person in conditions.people]
        away = [_between(self._appearances(person).get(video_id, [])) for person in conditions.absent]
        return reduce(_shared, [*there, *away], within)

    def _sized(self, size: ShotSize, rows: SampleRows) -> list[Bounds]:
        shots = [0, *cuts_between(rows).cumsum().tolist()]
        kinds = list(zip(shot_sizes_of(self._model)(rows.vector), shots, strict=True))
        runs = [list(run) for (own, _), run in groupby(range(len(rows)), kinds.__getitem__) if own == size]
        return [(float(rows.start_seconds[run[0]]), float(rows.end_seconds[run[-1]])) for run in runs]

    def _read_appearances(self, person_id: int) -> dict[int, list[Bounds]]:
        by_video = defaultdict(list)
        for appearance in self._store.people.appearances(person_id):
            by_video[appearance.video_id].append((appearance.start_seconds, appearance.end_seconds))
        return dict(by_video)


def _shared(spans: Sequence[Bounds], others: Sequence[Bounds]) -> list[Bounds]:
    """A span that lies wholly in another is kept, however short."""
    shared = []
    for span in spans:
        for other in others:
            overlap = max(span[0], other[0]), min(span[1], other[1])
            if overlap[1] - overlap[0] >= _LEAST_SECONDS or overlap in (span, other):
                shared.append(overlap)
    return shared


def _between(spans: Iterable[Bounds]) -> list[Bounds]:
    gaps = []
    free_from = 0.0
    for start, end in sorted(spans):
        if start - free_from >= _LEAST_SECONDS:
            gaps.append((free_from, start))
        free_from = max(free_from, end)
    return [*gaps, (free_from, float("inf"))]
