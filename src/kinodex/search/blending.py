"""One ranking from pictures and words.

Their scores share no scale, so words are placed by rule. A whole phrase goes first. A shorter mention, or a name, goes
after the pictures that are confident and before the rest, so that talk of a dog never hides a dog.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from kinodex.search.confidence import CONFIDENT
from kinodex.search.moments import ScoredSpan

STEP = 0.005
_PHRASE_PROBABILITY = 0.99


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
        same = [other for other in by_pass[span.pass_id] if other in ranked and (by_video or overlap(span, other.span))]
        if "name" not in found.matched:
            twins = [o for o in by_words[found.words] if overlap(span, o.span) and same_footage(o.span, span)]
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


def _placed(found: Found, same: list[Found], seen: Sequence[Found], top: float) -> Found:
    """A match of words, with the score and probability that put it in its place. It replaces the `same` hits."""
    shown = next((other for other in same if other.confident), None)
    own = (shown or found).span.score
    if found.is_phrase:
        floor = top + 3 * STEP
        room = STEP
        probability = max([_PHRASE_PROBABILITY, *(other.probability for other in seen[:1])])
    else:
        floor = max(own, next((other.span.score for other in seen if not other.confident), own))
        above = [other.span.score - floor for other in seen if other.span.score > floor and not shown]
        room = min([STEP, *(gap / 2 for gap in above)])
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


def overlap(one: ScoredSpan, other: ScoredSpan) -> bool:
    return one.start_seconds < other.end_seconds and other.start_seconds < one.end_seconds
