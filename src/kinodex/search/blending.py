"""One ranking from pictures and words.

Their scores share no scale, so words are placed by rule. A whole phrase goes first. A shorter mention, or a name, goes
after the pictures that are confident and before the rest, so that talk of a dog never hides a dog.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kinodex.search.moments import ScoredSpan

_STEP = 0.005


@dataclass
class Found:
    moment: ScoredSpan
    confident: bool
    matched: list[str]
    words: str | None = None
    share: float = 0.0
    is_phrase: bool = False


def blend(seen: Sequence[Found], read: Sequence[Found], *, by_video: bool) -> list[Found]:
    """`seen` are the picture's hits, best first. Each of `read` has the score of the picture at its place."""
    ranked = list(seen)
    top = max((found.moment.score for found in [*seen, *read]), default=0.0)
    first_weak = next((found.moment.score for found in seen if not found.confident), None)
    for found in sorted(read, key=lambda found: (-found.is_phrase, -found.share, -found.moment.score)):
        same = [other for other in ranked if _coincide(found, other, by_video=by_video)]
        if told := next((other for other in same if other.words), None):
            told.matched += [source for source in found.matched if source not in told.matched]
            continue
        ranked = [other for other in ranked if not any(other is each for each in same)]
        shown = next((other for other in same if other.confident), None)
        own = (shown or found).moment.score
        if found.is_phrase:
            floor, room = top + 3 * _STEP, _STEP
        else:
            floor = own if first_weak is None else max(first_weak, own)
            above = [other.moment.score - floor for other in seen if other.moment.score > floor and not shown]
            room = min([_STEP, *(gap / 2 for gap in above)])
        # Among equals the picture decides.
        score = floor + room * (found.share + (own - top) / 10)
        moment = found.moment if found.is_phrase or shown is None else shown.moment
        matched: list[str] = ["picture", *found.matched] if shown or found.confident else found.matched
        ranked.append(replace(found, moment=replace(moment, score=score), confident=True, matched=matched))
    return sorted(ranked, key=lambda found: -found.moment.score)


def _coincide(one: Found, other: Found, *, by_video: bool) -> bool:
    a, b = one.moment, other.moment
    return a.pass_id == b.pass_id and (
        by_video or (a.start_seconds < b.end_seconds and b.start_seconds < a.end_seconds)
    )
