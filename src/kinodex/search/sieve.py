"""The parts of a video where some conditions hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial, reduce
from itertools import groupby

from kinodex.indexing.cuts import shot_numbers
from kinodex.models.model import Model
from kinodex.search.camera import Bounds, CameraJudge
from kinodex.search.conditions import Conditions
from kinodex.search.hits import ShotSize
from kinodex.search.moments import ScoredSpan
from kinodex.search.shot_sizes import shot_sizes_of
from kinodex.search.shots import whole_shot
from kinodex.store import Store
from kinodex.store.people import Appearance
from kinodex.store.samples import SampleRows

# Where two conditions overlap for less than this, their edges were only placed a little differently.
_LEAST_SECONDS = 0.3
# Faces are looked for every two seconds, so this much at each end of an appearance is a guess.
_GUESSED_SECONDS = 1.0


class Sieve:
    """Remembers what it reads, so it is made anew for each search."""

    def __init__(self, store: Store, model: Model, camera: CameraJudge) -> None:
        self.camera = camera
        self._model = model
        self._store = store
        self._video_of = cache(store.videos.video_of)
        self._appearances = cache(partial(_appearances_by_video, store))

    def videos(self, conditions: Conditions) -> set[int] | None:
        """Those that could meet them. None stands for all."""
        if not conditions.people:
            return None
        return set.intersection(*(set(self._appearances(person)) for person in conditions.people))

    def surest_first(self, conditions: Conditions) -> list[Appearance]:
        """The appearances of one of the people."""
        by_video = self._appearances(min(conditions.people))
        return sorted((each for some in by_video.values() for each in some), key=lambda each: -each.likeness)

    def time_seen(self, conditions: Conditions, span: ScoredSpan, *, keeps_time: bool) -> float:
        """When in the span the people are surely seen. With `keeps_time`, its best frame's if that is such a time."""
        video_id = self._video_of(span.pass_id)
        time = span.time_seconds
        nearest = [
            min(seen, key=lambda each: max(each.start_seconds - time, time - each.end_seconds + 1e-6))
            for person in conditions.people
            if (seen := self._appearances(person).get(video_id))
        ]
        if not nearest:
            return time
        first = max(span.start_seconds, *(each.start_seconds + _GUESSED_SECONDS for each in nearest))
        last = min(span.end_seconds, *(each.end_seconds - _GUESSED_SECONDS for each in nearest))
        if keeps_time and first <= time <= last:
            return time
        if len(nearest) == 1 and span.start_seconds <= nearest[0].time_seconds < span.end_seconds:
            return nearest[0].time_seconds
        return min(max(time, first), last) if first <= last else (span.start_seconds + span.end_seconds) / 2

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
        there = [self._spans_of(person, video_id) for person in conditions.people]
        away = [_between(self._spans_of(person, video_id)) for person in conditions.absent]
        return reduce(_shared, [*there, *away], within)

    def _sized(self, size: ShotSize, rows: SampleRows) -> list[Bounds]:
        shots = shot_numbers(rows).tolist()
        kinds = list(zip(shot_sizes_of(self._model)(rows.vector), shots, strict=True))
        runs = [list(run) for (own, _), run in groupby(range(len(rows)), kinds.__getitem__) if own == size]
        return [(float(rows.start_seconds[run[0]]), float(rows.end_seconds[run[-1]])) for run in runs]

    def _spans_of(self, person_id: int, video_id: int) -> list[Bounds]:
        return [(each.start_seconds, each.end_seconds) for each in self._appearances(person_id).get(video_id, [])]


def _appearances_by_video(store: Store, person_id: int) -> dict[int, list[Appearance]]:
    by_video = defaultdict(list)
    for appearance in store.people.appearances(person_id):
        by_video[appearance.video_id].append(appearance)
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
