"""Placing the lines that mean what a query does among its other hits.

A line never passes a confident picture, unless speech was asked for. Something is a weak match for any sentence, so the
nearest lines go before the weak pictures, all but the best.
"""

from collections.abc import Callable, Sequence

from kinodex.search.blending import STEP, Found, overlap
from kinodex.search.moments import ScoredSpan

# Even a weak best picture is often right, so it gives way only to a line whose odds are this many times its own.
_LEADING_ODDS = 20.0
# For a query that reads like a picture's caption, a line that is less probable than this goes by its probability.
_LEAST_PROMOTED = 0.05


def with_meant(
    ranked: Sequence[Found],
    meant: Sequence[Found],
    same_footage: Callable[[ScoredSpan, ScoredSpan], bool],
    *,
    by_video: bool,
    asks_for_speech: bool,
    sounds_retold: bool,
) -> list[Found]:
    """`meant` are lines that mean what the query does, best first, each with its own probability."""
    hits = list(ranked)
    least_place = 0
    for number, line in enumerate(meant):
        is_promoted = sounds_retold or (number == 0 and line.probability >= _LEAST_PROMOTED)
        same = [other for other in hits if _is_same_place(line, other, same_footage, by_video=by_video)]
        place = max(_place_for(line, hits, is_promoted=is_promoted, asks_for_speech=asks_for_speech), least_place)
        kept = next((other for other in same if other.words or (other.confident and not asks_for_speech)), line)
        if kept is not line and kept.words != line.words and not line.confident:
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
        return by_video or overlap(line.span, other.span)
    return line.words == other.words and overlap(line.span, other.span) and same_footage(other.span, line.span)


def _place_for(line: Found, hits: Sequence[Found], *, is_promoted: bool, asks_for_speech: bool) -> int:
    if asks_for_speech and line.confident:
        return next((at for at, found in enumerate(hits) if not found.is_phrase), len(hits))
    confident = sum(found.confident for found in hits)
    likelier = sum(found.probability >= line.probability for found in hits)
    best = hits[0].probability if hits else 0.0
    is_far_likelier = line.confident and line.probability * (1 - best) > _LEADING_ODDS * best * (1 - line.probability)
    if not likelier and (asks_for_speech or is_far_likelier):
        return confident
    return max(confident, 1 if is_promoted else likelier, 1)


def _fit_between(found: Found, above: Sequence[Found], below: Sequence[Found]) -> None:
    """Give it a score and a probability that keep the list in order. Each side is one hit, or none."""
    for other in below:
        found.probability = max(found.probability, other.probability)
        found.span.score = max(found.span.score, other.span.score + STEP)
    for other in above:
        found.probability = min(found.probability, other.probability)
        if found.span.score >= other.span.score:
            lower = below[0].span.score if below else other.span.score - STEP
            found.span.score = (lower + other.span.score) / 2
