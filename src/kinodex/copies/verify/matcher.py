"""Checks leads: pairs of a moment in a copy and a sample in the library that look alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinodex.copies.verify.alignment import FASTEST, align
from kinodex.copies.verify.geometry import Still, Transform, transforms
from kinodex.copies.verify.motion import Track
from kinodex.copies.verify.reframing import Reframings
from kinodex.copies.verify.sources import Sources
from kinodex.copies.verify.verdict import Match, consolidated, continues, join
from kinodex.media.types import GreyFrames

_SLACK_SECONDS = 2.5
_MOST_FAILURES = 3
_FAILURES_PER_SECOND, _LEAST_FAILURES = 0.5, 5
_CHEAP_CHECKS = 3
_BEYOND_DOUBT, _PROMISING = 0.85, 0.65
_DENSE_PER_SECOND, _AMPLE = 2.5, 5


class Candidate(NamedTuple):
    copy_seconds: float
    still: Callable[[], Still]
    """The copy's picture then, read only if the lead is checked."""
    pass_id: int
    sample_id: int
    start_seconds: float
    end_seconds: float
    likeness: float


class Matcher:
    """Follows one copy, a stretch at a time."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._earlier: list[Match] = []
        self._current: list[Match] = []
        self._greys: GreyFrames | None = None
        self._tried: set[tuple[float, int]] = set()
        self._reframings: dict[tuple[float, float], Reframings] = {}
        self.placed: set[int] = set()
        """The sources whose picture seemed to be in the copy's, whether or not it moved the same way."""
        self.nearest: dict[int, Candidate] = {}
        """The best lead to each source that was checked."""

    def begin(self, greys: GreyFrames) -> None:
        """Move on to the next stretch, and carry on the matches that reach it."""
        self._settle()
        self._greys, start, end = greys, float(greys.seconds[0]), float(greys.seconds[-1])
        for match in self._earlier:
            before = match.alignment
            if before.copy_end > start - _SLACK_SECONDS and before.may_carry_on:
                low, high = sorted(before.line.in_source(np.array([start, end])).tolist())
                line = before.line._replace(
                    copy_seconds=start, source_seconds=float(before.line.in_source(np.array(start)))
                )
                track = self._sources.track(match.pass_id, low - _SLACK_SECONDS, high + _SLACK_SECONDS)
                if found := align(track, _shown(greys, match.negative), before.transform, start, (low, high), line):
                    self._current.append(Match.of(match.pass_id, found, match.source_seconds, match.negative))

    def is_explained(self, copy_seconds: float, pass_id: int | None = None) -> bool:
        matches = (match for match in self._current if pass_id in (None, match.pass_id))
        return any(match.is_copy and match.covers(copy_seconds) for match in matches)

    def follow(self, leads: Iterable[Candidate]) -> None:
        """Best first, until too many have come to nothing. Only the first of those get the costlier check too."""
        assert self._greys
        patience = max(_LEAST_FAILURES, _FAILURES_PER_SECOND * float(np.ptp(self._greys.seconds)))
        failures: Counter[int] = Counter()
        for lead in sorted(leads, key=lambda lead: -lead.likeness):
            if failures.total() >= _CHEAP_CHECKS * patience:
                break
            tried = (lead.copy_seconds, lead.sample_id)
            if tried in self._tried or failures[lead.pass_id] >= _MOST_FAILURES:
                continue
            if not self.is_explained(lead.copy_seconds, lead.pass_id):
                self._tried.add(tried)
                self.nearest.setdefault(lead.pass_id, lead)
                if not self._check(lead, self._greys, with_thumbnail=failures.total() < patience):
                    failures[lead.pass_id] += 1

    def matches(self) -> list[Match]:
        self._settle()
        return sorted(self._earlier, key=lambda match: -match.score)

    def _check(self, lead: Candidate, greys: GreyFrames, *, with_thumbnail: bool) -> bool:
        reach = FASTEST * max(lead.copy_seconds - greys.seconds[0], greys.seconds[-1] - lead.copy_seconds)
        within = lead.start_seconds - _SLACK_SECONDS, lead.end_seconds + _SLACK_SECONDS
        track = self._sources.track(lead.pass_id, within[0] - reach, within[1] + reach)
        for transform, negative in self._guesses(lead, greys, track.between(*within), with_thumbnail=with_thumbnail):
            self.placed.add(lead.pass_id)
            shown = _shown(greys, negative)
            if found := align(track, shown, transform, lead.copy_seconds, within):
                match = Match.of(lead.pass_id, found, self._sources.video(lead.pass_id).duration, negative)
                match = self._looked_at_closely(match, track, shown, lead.copy_seconds)
                self._current.append(match)
                if match.score > _BEYOND_DOUBT and match.covers(lead.copy_seconds):
                    break
        return self.is_explained(lead.copy_seconds, lead.pass_id)

    def _looked_at_closely(self, match: Match, track: Track, greys: GreyFrames, anchor: float) -> Match:
        """A promising match that rests on a few keyframes is aligned again with the frames between them."""
        found, shown = match.alignment, (track.seconds >= match.start) & (track.seconds <= match.end)
        is_sparse = shown.sum() < _DENSE_PER_SECOND * (match.end - match.start)
        if not is_sparse or found.agreement < _PROMISING or (match.score > _BEYOND_DOUBT and shown.sum() > _AMPLE):
            return match
        centre = float(found.line.in_source(np.array(anchor)))
        before, after = anchor - float(greys.seconds[0]), float(greys.seconds[-1]) - anchor
        start, end = min(centre - before, match.start) - 1, max(centre + after, match.end) + 1
        dense = self._sources.decoded_track(match.pass_id, start, end)
        if dense is None or len(dense.seconds) <= shown.sum():
            return match
        closer = align(dense, greys, found.transform, anchor, (centre - _SLACK_SECONDS, centre + _SLACK_SECONDS))
        return Match.of(match.pass_id, closer or replace(found, agreement=0.0), match.source_seconds, match.negative)

    def _guesses(
        self, lead: Candidate, greys: GreyFrames, near: Track, *, with_thumbnail: bool
    ) -> Iterator[tuple[Transform, bool]]:
        """Transforms, cheapest first, each with whether the copy is a negative."""
        video = self._sources.video(lead.pass_id)
        stretch = round(lead.still().frame_aspect * video.height / video.width, 1) or 0.1
        if (lead.copy_seconds, stretch) not in self._reframings:
            frame = greys.frames[np.abs(greys.seconds - lead.copy_seconds).argmin()]
            self._reframings[lead.copy_seconds, stretch] = Reframings(frame, stretch)
        reframed = self._reframings[lead.copy_seconds, stretch].best(near)
        if reframed is not None:
            yield reframed
        if with_thumbnail:
            for transform in transforms(self._sources.still(lead.pass_id, lead.sample_id), lead.still()):
                yield transform, False

    def _settle(self) -> None:
        for match in sorted(consolidated(self._current), key=lambda match: match.alignment.copy_start):
            at = next((at for at, earlier in enumerate(self._earlier) if continues(earlier, match)), None)
            if at is None:
                self._earlier.append(match)
            else:
                self._earlier[at] = join(self._earlier[at], match)
        self._current, self._tried, self._reframings = [], set(), {}


def _shown(greys: GreyFrames, negative: bool) -> GreyFrames:
    return GreyFrames(greys.seconds, ~greys.frames) if negative else greys
