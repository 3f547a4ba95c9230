"""Finding moments, and saying what a video shows."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from tempfile import TemporaryDirectory
from typing import Literal, get_args

import numpy as np
from PIL import Image

from kinodex import extras
from kinodex.arrays import Floats
from kinodex.errors import KinodexError, UnreadableError
from kinodex.files.storage import PathLike, absolute
from kinodex.indexing.lines import do_without_meanings
from kinodex.library.base import Paths, as_list, check_type
from kinodex.library.upkeep import Upkeep
from kinodex.media.camera_moves import Camera
from kinodex.models import DEFAULT_MODEL
from kinodex.models.model import Model
from kinodex.models.openvino.cpu import unit
from kinodex.search import filters
from kinodex.search.asking import query_for
from kinodex.search.camera import CameraJudge
from kinodex.search.conditions import Conditions
from kinodex.search.describe import Passage, RankedCaption, Step, profile, rank_captions, stored_video, timeline
from kinodex.search.hits import Hit, ShotSize
from kinodex.search.implied import implied_by
from kinodex.search.meaning import Meanings
from kinodex.search.query import Query, check_text, encode_clip, encode_image, refined, text_query
from kinodex.search.searcher import Searcher
from kinodex.search.sieve import Sieve
from kinodex.store import Store
from kinodex.store.camera_moves import TrackedMoves
from kinodex.store.samples import SampleRows
from kinodex.store.videos import Scope

MAX_HITS = 10_000
MAX_MARKS = 1000
# How many sections of a few seconds one search may decode, to see how the camera moves.
_DECODED = 60
_DECODED_PER_HIT = 6
_DECODED_FOR_ALL = 3000
Texts = str | Iterable[str]
Marks = Hit | int | Iterable[Hit | int]
_log = logging.getLogger(__name__)


class Searching(Upkeep):
    def search(
        self,
        text: str | None = None,
        paths: Paths = (),
        *,
        image: PathLike | Image.Image | None = None,
        clip: PathLike | None = None,
        like: Hit | int | None = None,
        k: int | None = None,
        all: bool = False,
        offset: int = 0,
        by: Literal["moment", "video"] = "moment",
        then: Texts = (),
        without: Texts = (),
        right: Marks = (),
        wrong: Marks = (),
        person: str | int | Iterable[str | int] = (),
        camera: Camera | None = None,
        shot: ShotSize | None = None,
        since: filters.When | None = None,
        until: filters.When | None = None,
        min_duration: float | str | None = None,
        max_duration: float | str | None = None,
        explain: bool = False,
    ) -> list[Hit]:
        """The moments or videos that best match a sentence, a picture, a clip, or several of them together.

        There are `k` of them, or 10, after the first `offset`; with `all`, every one that is confident.
        `then` is what must come after `text`, and `without` what hits must not show.
        Words in quotes must be said, subtitled, on screen or in a name.
        Each `person` must be seen, and `camera` and `shot` say how it must be shot. These serve without a query too.
        `like` is a hit, or its `thumbnail_id`, to find more of. Hits marked `right` and `wrong` sharpen the query.
        `paths` keeps to some indexed files and folders. Dates, both inclusive, are those of recording.
        Durations are the whole video's.
        """
        _check_examples(image, clip)
        following = checked_texts(then)
        unwanted = checked_texts(without)
        right_ids = _thumbnail_ids(right)
        wrong_ids = _thumbnail_ids(wrong)
        has_example = image is not None or clip is not None or like is not None
        if following and text is None:
            raise KinodexError("`then` says what comes next. Give a sentence for what comes first.")
        people = [] if person is None else as_list(person)
        for each in people:
            check_type("person", each, str | int, "a name or a group's id")
        _check_choice("camera move", camera, get_args(Camera))
        _check_choice("shot size", shot, get_args(ShotSize))
        if text is not None or not (has_example or right_ids or people or camera or shot):
            check_text("" if text is None else text)
        if set(right_ids) & set(wrong_ids):
            raise KinodexError("A hit is marked both right and wrong. Remove one of the marks.")
        if by not in ("moment", "video"):
            raise KinodexError(f"Cannot rank by {by!r}. Choose moment or video.")
        count = hit_count(k, all=all)
        if not isinstance(offset, Integral) or not 0 <= offset <= MAX_HITS - (count or 0):
            raise KinodexError(f"Cannot skip {offset!r:.30} hits. Pages reach as far as hit {MAX_HITS:,}.")
        scope = Scope(
            folders=self._indexed(paths),
            since=None if since is None else filters.period(since)[0],
            before=None if until is None else filters.period(until)[1],
            min_seconds=None if min_duration is None else filters.seconds(min_duration),
            max_seconds=None if max_duration is None else filters.seconds(max_duration),
        )
        with self.store.database.snapshot():
            searcher = self._searcher(_DECODED_FOR_ALL if count is None else _DECODED + _DECODED_PER_HIT * count)
            picture = self._picture(searcher, image, clip, like)
            marked_right = self._marked(searcher, right_ids)
            if text is None and picture is None and right_ids:
                picture = unit(marked_right.vector.sum(axis=0))
            if text is not None:
                label = ", then ".join([text, *following])
            elif picture is None:
                label = ", ".join(map(str, filter(None, [*people, camera, shot])))
            else:
                file = clip or (None if isinstance(image, Image.Image) else image)
                label = absolute(file) if file else "picture"
            query = query_for(
                searcher.model,
                searcher.background,
                self.store.people.names(),
                label=label,
                text=text,
                picture=picture,
                then=following,
                without=unwanted,
                required=Conditions(people=frozenset(map(self.store.people.find, people)), camera=camera, shot=shot),
            )
            query = refined(query, searcher.background, marked_right, self._marked(searcher, wrong_ids))
            return searcher.hits(query, scope, count, by_video=by == "video", explain=explain, offset=int(offset))

    def describe(self, path: PathLike, *, quick: bool = False) -> list[Passage]:
        """A timeline of what a video shows and says. The library is left as it is.

        `quick` runs no captioner and no speech model, and gives labels and whatever words are already known.
        """
        speech = not quick and extras.is_installed("speech")
        narrate = not quick and extras.is_installed("torch")
        if not (quick or speech):
            lacking = "Speech is left out" if narrate else "Speech is left out, and labels stand in for captions"
            _log.warning("%s. %s", lacking, extras.advice("speech"))
        with self._holding(path, speech=speech, narrate=narrate) as (store, model, video_id, rows):
            return timeline(store, model, video_id, rows)

    def rank_captions(self, path: PathLike, captions: Iterable[str]) -> list[RankedCaption]:
        """Sentences or labels by how well they suit a video, best first."""
        texts = checked_texts(captions) or checked_texts("")
        with self._holding(path, speech=False, narrate=False) as (store, model, _, rows):
            return rank_captions(store, model, rows, texts)

    def profile(
        self,
        video_id: int,
        text: str | None = None,
        *,
        image: PathLike | Image.Image | None = None,
        clip: PathLike | None = None,
        like: Hit | int | None = None,
    ) -> list[Step]:
        """How well each sample of an indexed video matches a sentence, a picture or a hit, from start to end."""
        _check_examples(image, clip)
        if text is not None:
            check_text(text)
        with self.store.database.snapshot():
            searcher = self._searcher()
            picture = self._picture(searcher, image, clip, like)
            query = None
            if text is not None:
                subject = implied_by(text, self.store.people.names()).subject or text
                query = replace(text_query(searcher.model, searcher.background, subject), picture=picture)
            elif picture is not None:
                query = Query(label="picture", picture=picture)
            return profile(self.store, self.video(video_id).id, query)

    def thumbnail(self, hit: Hit | int) -> bytes:
        """A square JPEG of a hit's best frame, or of a `thumbnail_id`. It needs no access to the video."""
        return self.store.samples.thumbnail(_thumbnail_id(hit)).jpeg

    def close(self) -> None:
        super().close()
        vars(self).pop("_meanings", None)

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings(self.store)

    @cached_property
    def _tracked_moves(self) -> TrackedMoves:
        return TrackedMoves(self.folder)

    def _searcher(self, most_decoded: int = 0) -> Searcher:
        model, index = self._searchable()
        camera = CameraJudge(self.store, tracked=self._tracked_moves, decoder=self._decoder, allowance=most_decoded)
        sieve = Sieve(store=self.store, model=model, camera=camera)
        return Searcher(store=self.store, index=index, model=model, meanings=self._meanings, sieve=sieve)

    def _indexed(self, paths: Paths) -> tuple[str, ...]:
        """Absolute paths, of which the library knows something."""
        folders = self._existing([paths], or_known=True)
        unknown = [folder for folder in folders if not self.store.files.any_below(folder)]
        if unknown and len(unknown) == len(folders):
            raise KinodexError(f"No video in {unknown[0]} is indexed. If it holds some, index it first.")
        if unknown:
            _log.warning("No video in %r is indexed, so it is not searched.", unknown[0])
        return tuple(folders)

    def _picture(
        self, searcher: Searcher, image: PathLike | Image.Image | None, clip: PathLike | None, like: Hit | int | None
    ) -> Floats | None:
        vectors = []
        if like is not None:
            vectors.append(self.store.samples.vector(_thumbnail_id(like), searcher.index.encoder))
        if image is not None:
            shown = image if isinstance(image, Image.Image) else absolute(image)
            vectors.append(encode_image(searcher.model, shown))
        if clip is not None:
            vectors.append(encode_clip(searcher.model, self._decoder, absolute(clip)))
        return unit(np.sum(vectors, axis=0)) if vectors else None

    def _marked(self, searcher: Searcher, sample_ids: list[int]) -> SampleRows:
        for sample_id in sample_ids:
            # This refuses one that is gone, or that another model made.
            self.store.samples.vector(sample_id, searcher.index.encoder)
        return self.store.samples.with_ids(np.array(sample_ids, np.int64))

    @contextmanager
    def _holding(
        self, path: PathLike, *, speech: bool, narrate: bool
    ) -> Iterator[tuple[Store, Model, int, SampleRows]]:
        """A store that holds the video with the words wanted: ours if it does, and otherwise one made for it."""
        (file,) = self._existing([[path]], or_known=True)
        if os.path.isdir(file):
            raise KinodexError(f"{path} is a folder. Name one video.")
        wanted = {kind for kind, asked in (("speech", speech), ("narration", narrate)) if asked}
        with self.store.database.snapshot():
            held = stored_video(self.store, file, wanted)
            if held:
                yield self.store, self._searchable()[0], *held
                return
        name = self.model_name or DEFAULT_MODEL
        model = self._load_model(name)
        with TemporaryDirectory() as folder, Searching(folder) as scratch:
            scratch._model = model
            do_without_meanings(scratch.store)
            problems = scratch.index(file, model=name, speech=speech, narrate=narrate).problems
            held = stored_video(scratch.store, file, set())
            if not held:
                raise UnreadableError(f"Cannot read {path}: {problems[0].reason}.")
            yield scratch.store, model, *held


def hit_count(k: int | None, *, all: bool) -> int | None:
    """How many hits are asked for. None stands for all that are confident."""
    if all and k is not None:
        raise KinodexError("Ask for a number of hits or for all of them, not both.")
    if k is None:
        return None if all else 10
    if not isinstance(k, Integral) or not 1 <= k <= MAX_HITS:
        raise KinodexError(f"Cannot give {k!r} hits. Ask for a whole number from 1 to {MAX_HITS:,}.")
    return int(k)


def _check_examples(image: object, clip: object) -> None:
    check_type("image", image, str | os.PathLike | Image.Image | None, "a path or a Pillow image")
    check_type("clip", clip, str | os.PathLike | None, "a path")


def _check_choice(name: str, given: object, choices: tuple[str, ...]) -> None:
    if given is not None and not (isinstance(given, str) and given in choices):
        raise KinodexError(f"There is no {name} {given!r:.60}. Choose {', '.join(choices)}.")


def checked_texts(texts: Texts | None) -> list[str]:
    if texts is None:
        return []
    listed = as_list(texts)
    for text in listed:
        check_text(text)
    return listed


def _thumbnail_ids(marks: Marks) -> list[int]:
    listed = as_list(marks)
    if len(listed) > MAX_MARKS:
        raise KinodexError(f"{len(listed):,} hits are marked, and the limit is {MAX_MARKS:,}. A few are enough.")
    return list(dict.fromkeys(map(_thumbnail_id, listed)))


def _thumbnail_id(hit: object) -> int:
    if isinstance(hit, Hit):
        return hit.thumbnail_id
    if not isinstance(hit, Integral) or not 0 <= int(hit) < 2**63:
        raise KinodexError(f"{hit!r:.60} is not a hit. Give a Hit or its thumbnail_id.")
    return int(hit)
