"""Checks candidates: pairs of a moment in a copy and a sample in the library that look alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinodex.copies.verify.alignment import align
from kinodex.copies.verify.geometry import Still, Transform, transforms
from kinodex.copies.verify.motion import Track
from kinodex.copies.verify.reframing import Reframings
from kinodex.copies.verify.sources import Sources
from kinodex.copies.verify.time_search import FASTEST
from kinodex.copies.verify.verdict import Match, consolidated, continues, join
from kinodex.media.types import GreyFrames

# How far from its sample a candidate's instant may lie. More finds copies of look-alike shots, and costs time.
_SLACK_SECONDS = 2.5
# Failures after which a source is given up on.
_MOST_FAILURES = 3
# Failures for each second of a chunk, and at least, after which only the cheap guess is tried, for as long again
# twice. More patience finds heavier edits, and makes every query that has no source slower.
_FAILURES_PER_SECOND = 0.5
_LEAST_FAILURES = 5
# A score that needs no other guess, and an agreement that is worth decoding the source for.
_BEYOND_DOUBT = 0.85
_PROMISING = 0.65
# Signatures a second below which only keyframes were stored, and how many of those settle a match even so.
_DENSE_PER_SECOND = 2.5
_AMPLE_SIGNATURES = 5
# Signatures that are further apart come from long GOPs, of which a whole shot may have left one, or none.
_LONGEST_GAP_SECONDS = 2.5
# The likeness from which such a source is decoded though no stored picture fits. Lower finds more, and is slower.
_WORTH_DECODING = 0.3
# In one chunk. A fixed camera's archive is all likely sources.
_MOST_VAIN_DECODINGS = 3


@dataclass(frozen=True, kw_only=True)
class Candidate:
    copy_seconds: float
    still: Callable[[], Still]
    """The copy's picture then, read only if the candidate is checked."""
    pass_id: int
    sample_id: int
    start_seconds: float
    end_seconds: float
    likeness: float


class Matcher:
    """Follows one copy, a chunk at a time."""

    def __init__(self, sources: Sources, *, fills_gaps: bool = True) -> None:
        """With `fills_gaps`, a likely source is decoded where indexing skipped so much that no movement shows."""
        self._sources = sources
        self._fills_gaps = fills_gaps
        self._filled: list[tuple[int, float, float, Track]] = []
        self._earlier: list[Match] = []
        self._current: list[Match] = []
        self._greys: GreyFrames | None = None
        self._tried: set[tuple[float, int]] = set()
        self._reframings: dict[tuple[float, float], Reframings] = {}
        self.placed: set[int] = set()
        """The sources whose picture seemed to be in the copy's, whether or not it moved the same way."""
        self.nearest: dict[int, Candidate] = {}
        """The best candidate of each source that was checked."""

    def begin(self, greys: GreyFrames) -> None:
        """Move on to the next chunk, and carry on the matches that reach it."""
        self._settle()
        self._greys = greys
        for match in self._earlier:
            if match.alignment.copy_end > greys.seconds[0] - _SLACK_SECONDS and match.alignment.evidence.may_carry_on:
                self._carry_on(match, greys)

    def is_explained(self, copy_seconds: float, pass_id: int | None = None) -> bool:
        matches = (match for match in self._current if pass_id in (None, match.pass_id))
        return any(match.covers(copy_seconds) and match.is_copy for match in matches)

    def follow(self, candidates: Iterable[Candidate]) -> None:
        """Best first, until too many have come to nothing. Only the first of those get the costlier check too."""
        assert self._greys
        patience = max(_LEAST_FAILURES, _FAILURES_PER_SECOND * float(np.ptp(self._greys.seconds)))
        failures: Counter[int] = Counter()
        for candidate in sorted(candidates, key=lambda candidate: -candidate.likeness):
            if failures.total() >= 3 * patience:
                break
            tried = (candidate.copy_seconds, candidate.sample_id)
            if tried in self._tried or failures[candidate.pass_id] >= _MOST_FAILURES:
                continue
            if self.is_explained(candidate.copy_seconds, candidate.pass_id):
                continue
            self._tried.add(tried)
            self.nearest.setdefault(candidate.pass_id, candidate)
            self._check(candidate, self._greys, with_thumbnail=failures.total() < patience)
            if not self.is_explained(candidate.copy_seconds, candidate.pass_id):
                failures[candidate.pass_id] += 1

    def matches(self) -> list[Match]:
        self._settle()
        return sorted(self._earlier, key=lambda match: -match.score)

    def _carry_on(self, match: Match, greys: GreyFrames) -> None:
        start = float(greys.seconds[0])
        mapping = match.alignment.mapping
        low, high = sorted(mapping.in_source(greys.seconds[[0, -1]]).tolist())
        known = mapping._replace(copy_seconds=start, source_seconds=mapping.source_at(start))
        span = (low - _SLACK_SECONDS, high + _SLACK_SECONDS)
        track = self._sources.track(match.pass_id, *span)
        if self._has_gaps(match.pass_id, track, span):
            track = self._without_gaps(match.pass_id, track, span)
        if found := align(track, _shown(greys, match.negative), match.alignment.transform, start, (low, high), known):
            self._current.append(Match.of(match.pass_id, found, match.source_seconds, negative=match.negative))

    def _check(self, candidate: Candidate, greys: GreyFrames, *, with_thumbnail: bool) -> None:
        anchor = candidate.copy_seconds
        reach = FASTEST * max(anchor - greys.seconds[0], greys.seconds[-1] - anchor)
        source_seconds = self._sources.video(candidate.pass_id).duration
        start = candidate.start_seconds
        end = candidate.end_seconds
        # The tries that a source is allowed reach all of a short one anyway.
        if source_seconds > _MOST_FAILURES * 2 * _SLACK_SECONDS:
            start, end = self._sources.alike_span(candidate.sample_id)
        within = (start - _SLACK_SECONDS, end + _SLACK_SECONDS)
        track = self._sources.track(candidate.pass_id, within[0] - reach, within[1] + reach)
        if with_thumbnail and self._has_gaps(candidate.pass_id, track, within):
            guesses = self._guesses(candidate, greys, track.between(*within), with_thumbnail=True)
            if candidate.likeness < _WORTH_DECODING and next(guesses, None) is None:
                return
            self.placed.add(candidate.pass_id)
            span = (within[0] - (anchor - float(greys.seconds[0])), within[1] + float(greys.seconds[-1]) - anchor)
            track = self._without_gaps(candidate.pass_id, track, span)
        for transform, negative in self._guesses(
            candidate, greys, track.between(*within), with_thumbnail=with_thumbnail
        ):
            self.placed.add(candidate.pass_id)
            shown = _shown(greys, negative)
            found = align(track, shown, transform, anchor, within)
            if found is None:
                continue
            match = Match.of(candidate.pass_id, found, source_seconds, negative=negative)
            match = self._between_keyframes(match, track, shown, anchor)
            self._current.append(match)
            if match.score > _BEYOND_DOUBT and match.covers(anchor):
                break

    def _has_gaps(self, pass_id: int, track: Track, span: tuple[float, float]) -> bool:
        start, end = np.clip(span, 0.0, self._sources.video(pass_id).duration).tolist()
        return track.longest_gap(start, end) > _LONGEST_GAP_SECONDS

    def _without_gaps(self, pass_id: int, stored: Track, span: tuple[float, float]) -> Track:
        for filled_pass, start, end, track in self._filled:
            if filled_pass == pass_id and start <= span[0] and span[1] <= end:
                return track
        matched = {match.pass_id for match in self._current if match.is_copy}
        in_vain = sum(filled_pass not in matched for filled_pass, *_ in self._filled)
        if not self._fills_gaps or in_vain >= _MOST_VAIN_DECODINGS:
            return stored
        decoded = self._sources.decoded_track(pass_id, *span) or stored
        self._filled.append((pass_id, *span, decoded))
        return decoded

    def _between_keyframes(self, match: Match, track: Track, greys: GreyFrames, anchor: float) -> Match:
        """A promising match that rests on a few keyframes is aligned again with the frames between them."""
        found = match.alignment
        stored = len(track.between(match.start, match.end).seconds)
        is_sparse = stored < _DENSE_PER_SECOND * (match.end - match.start)
        is_settled = match.score > _BEYOND_DOUBT and stored > _AMPLE_SIGNATURES
        if not is_sparse or is_settled or found.evidence.agreement < _PROMISING:
            return match
        centre = found.mapping.source_at(anchor)
        start = min(centre - (anchor - float(greys.seconds[0])), match.start) - 1
        end = max(centre + (float(greys.seconds[-1]) - anchor), match.end) + 1
        dense = self._sources.decoded_track(match.pass_id, start, end)
        if dense is None or len(dense.seconds) <= stored:
            return match
        closer = align(dense, greys, found.transform, anchor, (centre - _SLACK_SECONDS, centre + _SLACK_SECONDS))
        refuted = replace(found, evidence=replace(found.evidence, agreement=0.0))
        return Match.of(match.pass_id, closer or refuted, match.source_seconds, negative=match.negative)

    def _guesses(
        self, candidate: Candidate, greys: GreyFrames, near: Track, *, with_thumbnail: bool
    ) -> Iterator[tuple[Transform, bool]]:
        """Transforms, cheapest first, each with whether the copy is a negative."""
        video = self._sources.video(candidate.pass_id)
        widening = max(round(candidate.still().frame_aspect * video.height / video.width, 1), 0.1)
        key = (candidate.copy_seconds, widening)
        if key not in self._reframings:
            frame = greys.frames[np.abs(greys.seconds - candidate.copy_seconds).argmin()]
            self._reframings[key] = Reframings(frame, widening)
        reframed = self._reframings[key].best(near)
        if reframed is not None:
            yield reframed
        if with_thumbnail:
            for transform in transforms(self._sources.still(candidate.pass_id, candidate.sample_id), candidate.still()):
                yield transform, False

    def _settle(self) -> None:
        for match in sorted(consolidated(self._current), key=lambda match: match.alignment.copy_start):
            at = next((at for at, earlier in enumerate(self._earlier) if continues(earlier, match)), None)
            if at is None:
                self._earlier.append(match)
            else:
                self._earlier[at] = join(self._earlier[at], match)
        self._current = []
        self._tried = set()
        self._filled = []
        self._reframings = {}


def _shown(greys: GreyFrames, negative: bool) -> GreyFrames:
    return GreyFrames(greys.seconds, ~greys.frames) if negative else greys
