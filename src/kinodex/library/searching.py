"""Finding moments, and saying what a video shows."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from PIL import Image

from kinodex import extras
from kinodex.errors import KinodexError, UnreadableError
from kinodex.files.storage import PathLike, absolute
from kinodex.library.base import Paths
from kinodex.library.upkeep import Upkeep
from kinodex.models import DEFAULT_MODEL
from kinodex.models.model import Model
from kinodex.search import filters
from kinodex.search.describe import Passage, RankedCaption, Step, profile, rank_captions, stored_video, timeline
from kinodex.search.hits import Hit
from kinodex.search.query import check_text, encode_query
from kinodex.search.searcher import Searcher
from kinodex.store import Store
from kinodex.store.samples import SampleRows
from kinodex.store.videos import Scope

if TYPE_CHECKING:
    pass

MAX_HITS = 10_000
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
        k: int = 10,
        by: Literal["moment", "video"] = "moment",
        without: str | Iterable[str] = (),
        since: filters.When | None = None,
        until: filters.When | None = None,
        min_duration: float | str | None = None,
        max_duration: float | str | None = None,
        explain: bool = False,
    ) -> list[Hit]:
        """The `k` moments or videos that best match a sentence, a picture, a clip, or several of them together.

        `like` is a hit, or its `thumbnail_id`, to find more of. Words in quotes must be said, subtitled or in a name.
        `paths` keeps to some files and folders, and `without` pushes down what shows something else as well.
        Dates, both inclusive, are those of recording, or else of the file's last change. Durations are the video's.
        """
        unwanted = [without] if isinstance(without, str) else list(without)
        wanted = [] if text is None and (image, clip, like) != (None, None, None) else [text or ""]
        for words in wanted + unwanted:
            check_text(words)
        if not 1 <= k <= MAX_HITS:
            raise KinodexError(f"Cannot give {k} hits. Ask for 1 to {MAX_HITS:,}.")
        if by not in ("moment", "video"):
            raise KinodexError(f"Cannot rank by {by!r}. Choose moment or video.")
        scope = Scope(
            tuple(self._existing([paths], or_known=True)),
            None if since is None else filters.period(since)[0],
            None if until is None else filters.period(until)[1],
            None if min_duration is None else filters.seconds(min_duration),
            None if max_duration is None else filters.seconds(max_duration),
        )
        with self.store.database.snapshot():
            model, index = self._searchable()
            picture = image if image is None or isinstance(image, Image.Image) else absolute(image)
            look = None if like is None else self.store.samples.vector(_thumbnail_id(like), index.encoder)
            query = encode_query(
                model, self._decoder, text, picture, None if clip is None else absolute(clip), look, unwanted
            )
            return Searcher(self.store, index, model).hits(query, scope, k, by_video=by == "video", explain=explain)

    def describe(self, path: PathLike, *, quick: bool = False) -> list[Passage]:
        """A timeline of what a video shows and says. The library is left as it is.

        `quick` runs no captioner and no speech model, and gives labels and whatever words are already known.
        """
        speech, narrate = (not quick and extras.is_installed(extra) for extra in ("speech", "torch"))
        if not (quick or speech):
            lacking = "Speech is left out" if narrate else "Speech is left out, and labels stand in for captions"
            _log.warning("%s. %s", lacking, extras.advice("speech"))
        with self._holding(path, speech=speech, narrate=narrate) as (store, model, video_id, rows):
            return timeline(store, model, video_id, rows)

    def rank_captions(self, path: PathLike, captions: Iterable[str]) -> list[RankedCaption]:
        """Sentences or labels by how well they suit a video, best first."""
        texts = [captions] if isinstance(captions, str) else list(captions)
        for text in texts or [""]:
            check_text(text)
        with self._holding(path, speech=False, narrate=False) as (store, model, _, rows):
            return rank_captions(store, model, rows, texts)

    def profile(self, video_id: int, text: str | None = None, *, like: Hit | int | None = None) -> list[Step]:
        """How well each sample of an indexed video matches a sentence or a hit, from its start to its end."""
        if text is not None:
            check_text(text)
        with self.store.database.snapshot():
            model, index = self._searchable()
            look = None if like is None else self.store.samples.vector(_thumbnail_id(like), index.encoder)
            asked = text is not None or look is not None
            query = encode_query(model, self._decoder, text, None, None, look, []) if asked else None
            return profile(self.store, self.video(video_id).id, query)

    def thumbnail(self, hit: Hit | int) -> bytes:
        """A square JPEG of a hit's best frame, or of a `thumbnail_id`. It needs no access to the video."""
        return self.store.samples.thumbnail(_thumbnail_id(hit)).jpeg

    @contextmanager
    def _holding(
        self, path: PathLike, *, speech: bool, narrate: bool
    ) -> Iterator[tuple[Store, Model, int, SampleRows]]:
        """A store that holds the video with the words wanted: ours if it does, and otherwise one made for it."""
        (file,) = self._existing([path], or_known=True)
        if os.path.isdir(file):
            raise KinodexError(f"{path} is a folder. Name one video.")
        wanted = {kind for kind, asked in (("speech", speech), ("narration", narrate)) if asked}
        with self.store.database.snapshot():
            if held := stored_video(self.store, file, wanted):
                yield self.store, self._searchable()[0], *held
                return
        name = self.model_name or DEFAULT_MODEL
        with TemporaryDirectory() as folder, Searching(folder) as scratch:
            scratch._model = model = self._load_model(name)
            problems = scratch.index(file, model=name, speech=speech, narrate=narrate).problems
            if not (held := stored_video(scratch.store, file, set())):
                raise UnreadableError(f"Cannot read {path}: {problems[0].reason}.")
            yield scratch.store, model, *held


def _thumbnail_id(hit: Hit | int) -> int:
    return hit if isinstance(hit, int) else hit.thumbnail_id
