"""One ranking from pictures and words.

Their scores share no scale, so words are placed by rule. A whole phrase goes first. A shorter mention, or a name, goes
after the pictures that are confident and before the rest, so that talk of a dog never hides a dog. A line that only
means the same goes by its probability, but never before a picture that may be right, unless speech was asked for.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from kinodex.search.confidence import CONFIDENT
from kinodex.search.moments import ScoredSpan

_STEP = 0.005
_PHRASE_PROBABILITY = 0.99
# The best picture is right too often to give way to a line, unless it is less probable than this.
_HOPELESS = 0.02


@dataclass(eq=False)
class Found:
    span: ScoredSpan
    probability: float
    matched: list[str]
    words: str | None = None
    share: float = 0.0
    is_phrase: bool = False
    worded_in: set[int] = field(default_factory=set)
    """The passes whose videos have the words. Others with the same picture may have another sound, or name."""

    @property
    def confident(self) -> bool:
        return self.probability >= CONFIDENT


def blend(
    seen: Sequence[Found],
    read: Sequence[Found],
    same_footage: Callable[[ScoredSpan, ScoredSpan], bool],
    *,
    by_video: bool,
) -> list[Found]:
    """`seen` are the picture's hits, best first. Each of `read` has the score of the picture at its place."""
    by_pass: dict[int, list[Found]] = defaultdict(list)
    by_words: dict[str | None, list[Found]] = defaultdict(list)
    for found in seen:
        for pass_id in (found.span.pass_id, *found.span.same_in):
            by_pass[pass_id].append(found)
    ranked = dict.fromkeys(seen)
    top = max((found.span.score for found in [*seen, *read]), default=0.0)
    for found in sorted(read, key=lambda found: (-found.is_phrase, -found.share, -found.span.score)):
        span = found.span
        same = [
            other for other in by_pass[span.pass_id] if other in ranked and (by_video or _overlap(span, other.span))
        ]
        if "name" not in found.matched:
            twins = [o for o in by_words[found.words] if _overlap(span, o.span) and same_footage(o.span, span)]
            same += twins
            for twin in twins:
                twin.span.same_in.add(span.pass_id)
                twin.worded_in.add(span.pass_id)
        told = next((other for other in same if span.pass_id in other.worded_in), None)
        if told:
            told.matched += [kind for kind in found.matched if kind not in told.matched]
            continue
        # A hit of other words, in another file with this picture, stays a hit of its own.
        same = [other for other in same if not other.words]
        for other in same:
            del ranked[other]
        placed = _placed(found, same, seen, top)
        ranked[placed] = None
        by_words[found.words].append(placed)
        for pass_id in (placed.span.pass_id, *placed.span.same_in):
            by_pass[pass_id].append(placed)
    return sorted(ranked, key=lambda found: -found.span.score)


def with_meant(
    ranked: Sequence[Found],
    meant: Sequence[Found],
    same_footage: Callable[[ScoredSpan, ScoredSpan], bool],
    *,
    by_video: bool,
    asks_for_speech: bool,
) -> list[Found]:
    """`meant` are lines that mean what the query does, best first, each with its own probability."""
    hits = list(ranked)
    has_match = any(found.confident for found in hits)
    least_place = 0
    for line in meant:
        same = [other for other in hits if _is_same_place(line, other, same_footage, by_video=by_video)]
        place = max(_place_for(line, hits, has_match=has_match, asks_for_speech=asks_for_speech), least_place)
        kept = next((other for other in same if other.words or (other.confident and not asks_for_speech)), line)
        if kept is not line and not kept.words and not line.confident:
            continue
        if not kept.words:
            kept.words = line.words
        if line.words == kept.words:
            kept.worded_in.add(line.span.pass_id)
        kept.matched = list(dict.fromkeys(kept.matched + line.matched))
        gone = [other for other in same if other is kept or not (other.words or (other.confident and kept is not line))]
        kept.span.same_in |= {line.span.pass_id}.union(*({each.span.pass_id, *each.span.same_in} for each in gone))
        kept.span.same_in.discard(kept.span.pass_id)
        if gone and hits.index(gone[0]) <= place:
            place = hits.index(gone[0])
            kept.span.score = hits[place].span.score
            kept.probability = max(kept.probability, hits[place].probability)
        hits = [found for found in hits if found not in gone]
        place = min(place, len(hits))
        _fit_between(kept, hits[max(place - 1, 0) : place], hits[place : place + 1])
        hits.insert(place, kept)
        least_place = max(least_place, place + 1)
    return hits


def _is_same_place(
    line: Found, other: Found, same_footage: Callable[[ScoredSpan, ScoredSpan], bool], *, by_video: bool
) -> bool:
    if line.span.pass_id in (other.span.pass_id, *other.span.same_in):
        return by_video or _overlap(line.span, other.span)
    return line.words == other.words and _overlap(line.span, other.span) and same_footage(other.span, line.span)


def _place_for(line: Found, hits: Sequence[Found], *, has_match: bool, asks_for_speech: bool) -> int:
    if asks_for_speech and line.confident:
        return next((at for at, found in enumerate(hits) if not found.is_phrase), len(hits))
    confident = sum(found.confident for found in hits)
    likelier = sum(found.probability >= line.probability for found in hits)
    if has_match and not asks_for_speech:
        return max(confident, likelier)
    # With nothing that matches, the nearest line is as good a guess as the second nearest picture.
    may_lead = asks_for_speech or not hits or hits[0].probability < _HOPELESS
    return max(confident, min(likelier, 1) if may_lead else 1)


def _fit_between(found: Found, above: Sequence[Found], below: Sequence[Found]) -> None:
    """Give it a score and a probability that keep the list in order. Each side is one hit, or none."""
    for other in below:
        found.probability = max(found.probability, other.probability)
        found.span.score = max(found.span.score, other.span.score + _STEP)
    for other in above:
        found.probability = min(found.probability, other.probability)
        if found.span.score >= other.span.score:
            lower = below[0].span.score if below else other.span.score - _STEP
            found.span.score = (lower + other.span.score) / 2


def _placed(found: Found, same: list[Found], seen: Sequence[Found], top: float) -> Found:
    """A match of words, with the score and probability that put it in its place. It replaces the `same` hits."""
    shown = next((other for other in same if other.confident), None)
    own = (shown or found).span.score
    if found.is_phrase:
        floor = top + 3 * _STEP
        room = _STEP
        probability = max([_PHRASE_PROBABILITY, *(other.probability for other in seen[:1])])
    else:
        floor = max(own, next((other.span.score for other in seen if not other.confident), own))
        above = [other.span.score - floor for other in seen if other.span.score > floor and not shown]
        room = min([_STEP, *(gap / 2 for gap in above)])
        probability = max(CONFIDENT, (shown or found).probability)
    # Among equals the picture decides.
    score = floor + room * (found.share + (own - top) / 10)
    span = found.span if found.is_phrase or shown is None else shown.span
    same_in = span.same_in.union(*({other.span.pass_id, *other.span.same_in} for other in same))
    return replace(
        found,
        span=replace(span, score=score, same_in=same_in - {span.pass_id}),
        probability=probability,
        worded_in={found.span.pass_id},
        matched=["picture", *found.matched] if shown or found.confident else found.matched,
    )


def _overlap(one: ScoredSpan, other: ScoredSpan) -> bool:
    return one.start_seconds < other.end_seconds and other.start_seconds < one.end_seconds
