"""Where a query's words are said, subtitled or in a file's name, and how much that should count."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

import Stemmer

from kinodex.store.text_tracks import LONGEST_PHRASE, PAUSE_SECONDS, StoredCue, TextTracks
from kinodex.text import name_terms, terms

# An inch mark, which follows a digit or letter, opens nothing.
_QUOTED = re.compile('(?<![0-9A-Za-z])["\u201c\u201e\u00ab]([^"\u201c\u201d\u00ab\u00bb]+)["\u201c\u201d\u00bb]')
_COMMON = frozenset(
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


class _Word(NamedTuple):
    term: str
    start_seconds: float
    cue: StoredCue


class Words:
    """The words of one query. `videos` keeps to some, where None stands for all."""

    def __init__(self, text_tracks: TextTracks, text: str, videos: Sequence[int] | None, k: int) -> None:
        self._text_tracks = text_tracks
        self._videos = videos
        self._k = k
        self._track = cache(text_tracks.get)
        self._stem = Stemmer.Stemmer("porter").stemWords
        self._terms = terms(text)[:_MOST_TERMS]
        self._content = content_terms(" ".join(self._terms))
        self._stems = self._stem(self._terms)
        self._content_stems = set(self._stem(self._content))
        self._weights = [_COMMON_WEIGHT if term in _COMMON else 1.0 for term in self._terms]
        self.quoted = quoted_in(text)

    def find(self) -> tuple[list[Said], dict[int, str]]:
        """The places where it is said, best first, and by video the names that hold it."""
        if not self.quoted:
            return (self._alike(), self._named([[term] for term in self._content])) if self._terms else ([], {})
        said = [list(self._exactly(phrase)) for phrase in self.quoted]
        named = [self._named([phrase], exactly=True) for phrase in self.quoted]
        everywhere = set.intersection(*({s.video_id for s in a} | set(b) for a, b in zip(said, named, strict=True)))
        return (
            [place for places in said for place in places if place.video_id in everywhere],
            {video: name for names in named for video, name in names.items() if video in everywhere},
        )

    def _named(self, phrases: list[list[str]], *, exactly: bool = False) -> dict[int, str]:
        allowed = None if self._videos is None else set(self._videos)
        return {
            video_id: name
            for video_id, name in self._text_tracks.named(phrases)
            if (allowed is None or video_id in allowed) and (not exactly or any(_places(phrases[0], name_terms(name))))
        }

    def _exactly(self, phrase: list[str]) -> Iterator[Said]:
        # With several phrases, a video must not be lost for want of its place in one list.
        limit = max(_QUOTED_CANDIDATES, 4 * self._k) * (1 if len(self.quoted) == 1 else 25)
        for cue in self._text_tracks.spoken([phrase], limit, self._videos):
            words = self._words_from(cue, len(phrase))
            for first, last in _places(phrase, [word.term for word in words]):
                if words[first].cue == cue:
                    yield self._said(words[first : last + 1], 1.0, is_phrase=True)

    def _alike(self) -> list[Said]:
        reach = len(self._stems) + _SLACK
        phrases = [[term] for term in self._content]
        found = []
        for cue in self._text_tracks.spoken(phrases, max(_CANDIDATES, 4 * self._k), self._videos):
            words = self._words_from(cue, reach)
            stems = self._stem([word.term for word in words])
            firsts = [at for at, word in enumerate(words) if word.cue == cue and stems[at] in self._stems]
            places = [self._match(words[at : at + reach], stems[at : at + reach]) for at in firsts]
            best = max(filter(None, places), key=lambda said: said.share, default=None)
            if best:
                found.append(best)
        return sorted(found, key=lambda said: -said.share)

    def _match(self, words: list[_Word], stems: list[str]) -> Said | None:
        """The query as it is said from the first of these words on, if enough of it is."""
        total = sum(self._weights)
        has_content = self._content_stems <= set(stems)
        in_any_order = sum(weight for stem, weight in zip(self._stems, self._weights, strict=True) if stem in stems)
        if in_any_order < _LEAST_SHARE * total and not has_content:
            return None
        blocks = SequenceMatcher(None, self._stems, stems, autojunk=False).get_matching_blocks()[:-1]
        in_order = sum(sum(self._weights[block.a : block.a + block.size]) for block in blocks)
        share = max(in_order / total, _LEAST_SHARE * has_content)
        if blocks[0].b > 0 or share < _LEAST_SHARE:
            return None
        is_phrase = share >= _PHRASE_SHARE and in_order >= _PHRASE_WEIGHT
        return self._said(words[: blocks[-1].b + blocks[-1].size], share, is_phrase=is_phrase)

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
                words.append(_Word(term=term, start_seconds=cue.start_seconds + seconds * at / len(own), cue=cue))
            beyond -= len(own) if cue != first else 0
        return words

    def _said(self, words: list[_Word], share: float, *, is_phrase: bool) -> Said:
        cues = list(dict.fromkeys(word.cue for word in words))
        track = self._track(words[0].cue.track_id)
        return Said(
            video_id=track.video_id,
            kind=track.kind,
            start_seconds=words[0].start_seconds,
            end_seconds=cues[-1].end_seconds,
            text=" ".join(cue.text for cue in cues),
            share=share,
            is_phrase=is_phrase,
        )


def content_terms(text: str) -> list[str]:
    """Its terms less the common ones, unless those are all that it has."""
    every = terms(text)
    return [term for term in every if term not in _COMMON] or every


def quoted_in(text: str) -> list[list[str]]:
    return list(filter(None, map(terms, _QUOTED.findall(text))))


def unquoted(text: str) -> str:
    """What a query asks of the picture: all but its quoted words, unless those are all that it has."""
    rest = _QUOTED.sub(" ", text)
    return rest if terms(rest) else text


def _places(phrase: list[str], words: list[str]) -> Iterator[tuple[int, int]]:
    return ((at, at + len(phrase) - 1) for at in range(len(words)) if words[at : at + len(phrase)] == phrase)
