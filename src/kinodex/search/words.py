"""Where a query's words are said, subtitled, on screen or in a file's name, and how much that should count."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import Match, SequenceMatcher
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Self

import Stemmer

from kinodex.search.mishearing import resemblance
from kinodex.search.numbers import in_digits, spellings, with_digits
from kinodex.store.text_tracks import (
    LONGEST_PHRASE,
    PAUSE_SECONDS,
    SCREEN_TEXT,
    STANDING_SHARE,
    StoredCue,
    TextTrack,
    TextTracks,
)
from kinodex.text import name_terms, terms

# An inch mark, which follows a digit or letter, opens nothing.
QUOTED = re.compile('(?<![0-9A-Za-z])["\u201c\u201e\u00ab]([^"\u201c\u201d\u00ab\u00bb]+)["\u201c\u201d\u00bb]')
COMMON = frozenset(
    "a about an and are as at be but by do for from had has have he her his i if in into is it its me my not of on "
    "or our she so some that the their them then there they this to up was we were what when while who will with you "
    "your".split()
)
_COMMON_WEIGHT = 0.3
_LEAST_SHARE = 0.7
# So much of so long a query, in order, is no coincidence.
_PHRASE_SHARE = 0.8
_PHRASE_WEIGHT = 3.0
_CANDIDATES = 40
_QUOTED_CANDIDATES = 400
_MOST_TERMS = 40
_SLACK = 3
_MOST_MISHEARD = 3
# Less than 1, so that the very words go first.
_MISHEARD_WEIGHT = 0.9
_LOGO_VIDEOS = 3


@dataclass(frozen=True)
class Said:
    video_id: int
    kind: str
    start_seconds: float
    end_seconds: float
    text: str
    share: float
    """Of the query that is there."""
    is_phrase: bool
    stands: bool
    """Whether it is on screen for most of its video."""

    @classmethod
    def of(cls, track: TextTrack, cues: Sequence[StoredCue], *, share: float, is_phrase: bool) -> Self:
        start = cues[0].start_seconds
        end = cues[-1].end_seconds
        # Lines on screen together match for as long as they all stay.
        if track.kind == SCREEN_TEXT and cues[-1].start_seconds < min(cue.end_seconds for cue in cues):
            start = cues[-1].start_seconds
            end = min(cue.end_seconds for cue in cues)
        return cls(
            video_id=track.video_id,
            kind=track.kind,
            start_seconds=start,
            end_seconds=end,
            text=" ".join(cue.text for cue in cues),
            share=share,
            is_phrase=is_phrase,
            stands=track.kind == SCREEN_TEXT and end - start >= STANDING_SHARE * track.seconds_done,
        )


class _Word(NamedTuple):
    term: str
    start_seconds: float
    cue: StoredCue
    last_cue: StoredCue
    """Another, where a number in words runs on into it."""


class Words:
    """The words of one query. `videos` keeps to some, where None stands for all."""

    def __init__(self, text_tracks: TextTracks, text: str, videos: Sequence[int] | None, k: int) -> None:
        self._text_tracks = text_tracks
        self._videos = videos
        self._k = k
        self._track = cache(text_tracks.get)
        self._stem = Stemmer.Stemmer("porter").stemWords
        self._typed = terms(text)[:_MOST_TERMS]
        self._terms = with_digits(self._typed)
        self._content = content_terms(" ".join(self._terms))
        self._stems = self._stem(self._terms)
        self._content_stems = set(self._stem(self._content))
        self._weights = [_COMMON_WEIGHT if term in COMMON else 1.0 for term in self._terms]
        self.quoted = quoted_in(text)

    def find(self) -> tuple[list[Said], dict[int, str]]:
        """The places where it is said, best first, and by video the names that hold it."""
        if not self.quoted:
            return (self._without_logos(self._alike()), self._named_loosely()) if self._terms else ([], {})
        said = [list(self._exactly(phrase)) for phrase in self.quoted]
        named = [self._named_exactly(phrase) for phrase in self.quoted]
        everywhere = set.intersection(*({s.video_id for s in a} | set(b) for a, b in zip(said, named, strict=True)))
        return (
            [place for places in said for place in places if place.video_id in everywhere],
            {video: name for names in named for video, name in names.items() if video in everywhere},
        )

    def _named(self, phrases: list[list[str]]) -> list[tuple[int, str]]:
        allowed = None if self._videos is None else set(self._videos)
        return [named for named in self._text_tracks.named(phrases) if allowed is None or named[0] in allowed]

    def _named_loosely(self) -> dict[int, str]:
        ways = dict.fromkeys([tuple(self._content), tuple(content_terms(" ".join(self._typed)))])
        return dict(named for way in ways for named in self._named([[term] for term in way]))

    def _named_exactly(self, phrase: list[str]) -> dict[int, str]:
        ways = map(list, dict.fromkeys([tuple(with_digits(phrase)), tuple(phrase)]))
        return {
            video: name for way in ways for video, name in self._named([way]) if any(_places(way, name_terms(name)))
        }

    def _exactly(self, phrase: list[str]) -> Iterator[Said]:
        # With several phrases, a video must not be lost for want of its place in one list.
        limit = max(_QUOTED_CANDIDATES, 4 * self._k) * (1 if len(self.quoted) == 1 else 25)
        ways = spellings(phrase)
        for cue in self._text_tracks.spoken(ways, limit, self._videos):
            words = self._words_from(cue, max(map(len, ways)))
            # "Seventy" is said in "nineteen seventy", although the numbers differ.
            for wanted, read in ((with_digits(phrase), _numbered(words)), (phrase, words)):
                places = [place for place in _places(wanted, [word.term for word in read]) if read[place[0]].cue == cue]
                yield from (self._said(read[first : last + 1], 1.0, is_phrase=True) for first, last in places)
                if places:
                    break

    def _alike(self) -> list[Said]:
        reach = len(self._stems) + _SLACK
        phrases = [way for term in self._content for way in spellings([term])]
        found = []
        for cue in self._text_tracks.spoken(phrases, max(_CANDIDATES, 4 * self._k), self._videos):
            words = _numbered(self._words_from(cue, reach))
            stems = self._stem([word.term for word in words])
            firsts = [at for at, word in enumerate(words) if word.cue == cue and stems[at] in self._stems]
            places = [self._match(words[at : at + reach], stems[at : at + reach], words[:at]) for at in firsts]
            best = max(filter(None, places), key=lambda said: said.share, default=None)
            if best:
                found.append(best)
        return sorted(found, key=lambda said: -said.share)

    def _without_logos(self, places: list[Said]) -> list[Said]:
        """Text that stands in several videos counts once, and only for a query that holds all of it."""
        standing = Counter(tuple(terms(said.text)) for said in places if said.stands)
        logos = {text for text, count in standing.items() if count >= _LOGO_VIDEOS}
        wanted = {logo for logo in logos if set(logo) <= set(self._typed)}
        kept = []
        for said in places:
            text = tuple(terms(said.text)) if said.stands else ()
            if text in wanted or text not in logos:
                kept.append(said)
            wanted.discard(text)
        return kept

    def _match(self, words: list[_Word], stems: list[str], before: list[_Word]) -> Said | None:
        """The query as it is said from the first of these words on, if enough of it is."""
        total = sum(self._weights)
        has_content = self._content_stems <= set(stems)
        missing = sum(weight for stem, weight in zip(self._stems, self._weights, strict=True) if stem not in stems)
        may_be_misheard = missing <= 1 + _COMMON_WEIGHT and not self._content_stems.isdisjoint(stems)
        if missing > (1 - _LEAST_SHARE) * total and not (has_content or may_be_misheard):
            return None
        blocks = SequenceMatcher(None, self._stems, stems, autojunk=False).get_matching_blocks()[:-1]
        if blocks[0].b > 0:
            return None
        in_order = sum(sum(self._weights[block.a : block.a + block.size]) for block in blocks)
        in_order += self._misheard_weight(blocks, words, before)
        share = max(in_order / total, _LEAST_SHARE * has_content)
        if share < _LEAST_SHARE:
            return None
        is_phrase = share >= _PHRASE_SHARE and in_order >= _PHRASE_WEIGHT
        return self._said(words[: blocks[-1].b + blocks[-1].size], share, is_phrase=is_phrase)

    def _misheard_weight(self, blocks: Sequence[Match], words: list[_Word], before: list[_Word]) -> float:
        """Of the query's words that are missing, where something like them stands in their place."""
        found = [word.term for word in words]
        earlier = [word.term for word in before]
        lengths = range(1, _MOST_MISHEARD + 1)
        last = blocks[-1]
        after = last.b + last.size
        gaps = [(slice(0, blocks[0].a), [earlier[-length:] for length in lengths])]
        gaps += [
            (slice(one.a + one.size, other.a), [found[one.b + one.size : other.b]]) for one, other in pairwise(blocks)
        ]
        gaps.append((slice(last.a + last.size, None), [found[after : after + length] for length in lengths]))
        return _MISHEARD_WEIGHT * sum(
            sum(self._weights[gap]) * max(resemblance(self._terms[gap], instead) for instead in ways)
            for gap, ways in gaps
            if 0 < len(self._terms[gap]) < _MOST_MISHEARD
        )

    def _words_from(self, first: StoredCue, beyond: int) -> list[_Word]:
        """Those of a cue, and at least `beyond` more if speech goes on. Each is timed by its place in its cue."""
        following = self._text_tracks.cues(first.track_id, first.start_seconds, max(beyond, LONGEST_PHRASE) + _SLACK)
        words: list[_Word] = []
        for cue in [first, *(cue for cue in following if cue.id > first.id)]:
            if words and (beyond <= 0 or cue.start_seconds - words[-1].cue.end_seconds > PAUSE_SECONDS):
                break
            own = terms(cue.text)
            seconds = cue.end_seconds - cue.start_seconds
            for at, term in enumerate(own):
                start = cue.start_seconds + seconds * at / len(own)
                words.append(_Word(term=term, start_seconds=start, cue=cue, last_cue=cue))
            beyond -= len(own) if cue != first else 0
        return words

    def _said(self, words: list[_Word], share: float, *, is_phrase: bool) -> Said:
        cues = list(dict.fromkeys(cue for word in words for cue in (word.cue, word.last_cue)))
        said = Said.of(self._track(cues[0].track_id), cues, share=share, is_phrase=is_phrase)
        # A line on screen is there all at once.
        return said if said.kind == SCREEN_TEXT else replace(said, start_seconds=words[0].start_seconds)


def _numbered(words: list[_Word]) -> list[_Word]:
    """With each number as one word of digits."""
    numbered = in_digits([word.term for word in words])
    return [words[first]._replace(term=term, last_cue=words[last].cue) for term, first, last in numbered]


def content_terms(text: str) -> list[str]:
    """Its terms less the common ones, unless those are all that it has."""
    every = terms(text)
    return [term for term in every if term not in COMMON] or every


def quoted_in(text: str) -> list[list[str]]:
    return list(filter(None, map(terms, QUOTED.findall(text))))


def unquoted(text: str) -> str:
    """What a query asks of the picture: all but its quoted words, unless those are all that it has."""
    rest = QUOTED.sub(" ", text)
    return rest if terms(rest) else text


def _places(phrase: list[str], words: list[str]) -> Iterator[tuple[int, int]]:
    return ((at, at + len(phrase) - 1) for at in range(len(words)) if words[at : at + len(phrase)] == phrase)
