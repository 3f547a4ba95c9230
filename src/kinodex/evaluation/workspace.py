"""A library and caches of their own for `eval` and `train`, so that the user's is left as it was."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Literal

import numpy as np
from filelock import FileLock

from kinodex.evaluation.datasets import Span
from kinodex.evaluation.even_frames import EvenFrames, Progress, key_of
from kinodex.evaluation.metrics import DEPTHS
from kinodex.files.storage import PathLike, absolute
from kinodex.library import Library
from kinodex.media.types import EffortName
from kinodex.models.cache import cache_folder
from kinodex.models.dual_encoder.tokenizer import tidy
from kinodex.models.encoder import Sentence
from kinodex.models.model import Model, towers_of
from kinodex.models.rescorers.rescoring import MOST_TOKENS
from kinodex.search.hits import Hit
from kinodex.search.query import MAX_QUERY_CHARACTERS
from kinodex.store import Store
from kinodex.store.samples import SampleRows

if TYPE_CHECKING:
    from kinodex.models.dual_encoder.plain import PlainEncoder

_SHARD = 4096


class _LibraryWithModel(Library):
    """Runs with different rescorers share one library, so each searches it with its own and not the one on record."""

    def __init__(self, folder: Path, model: Model) -> None:
        super().__init__(folder)
        self._chosen = model

    def _load_model(self, name: str, encoder: str | None = None) -> Model:
        return self._chosen


class Workspace:
    def __init__(
        self,
        source: Path,
        model: str,
        *,
        folder: PathLike | None,
        on_progress: Progress,
        effort: EffortName | None = None,
        is_plain: bool = False,
        most_tokens: int | None = None,
    ) -> None:
        """Unless a `folder` is given, data sets that lie together share one in the cache.

        With `is_plain`, sentences go through the plain encoder, cut to `most_tokens`, and not through search's.
        """
        self.model_name = model
        self.on_progress = on_progress
        self._effort: EffortName = effort or "balanced"
        self._is_plain = is_plain
        self._most_tokens = most_tokens
        self._folder = Path(absolute(folder)) if folder else cache_folder() / "workspaces" / key_of(str(source.parent))
        self.even = EvenFrames(self._folder, on_progress)
        self.library: Library | None = None

    def close(self) -> None:
        self.even.close()
        if self.library:
            self.library.close()

    @cached_property
    def model(self) -> Model:
        return Model(self.model_name)

    @cached_property
    def plain(self) -> PlainEncoder:
        from kinodex.models.dual_encoder.plain import PlainEncoder

        return PlainEncoder(towers_of(self.model_name), most_tokens=self._most_tokens)

    @property
    def store(self) -> Store:
        assert self.library
        return self.library.store

    def index(
        self,
        paths: Mapping[str, str],
        *,
        speech: bool = False,
        narrate: bool | str = False,
        prompt: str | None = None,
        narration: PathLike | None = None,
    ) -> dict[str, int]:
        """By name, the pass over each video that could be read. Call it before anything that needs the library."""
        # Speech and imported captions change what is found, so they never land in the library of a run without them.
        words = [absolute(narration)] if narration else []
        self._folder.mkdir(parents=True, exist_ok=True)
        key = key_of(self.model.card.fingerprint, self._effort, speech, *words)
        self.library = _LibraryWithModel(self._folder / f"library-{key}", self.model)
        # Other runs, and the other processes of this one, wait their turn.
        with FileLock(self._folder / "indexing.lock"):
            self.library.index(
                list(paths.values()),
                effort=self._effort,
                model=towers_of(self.model_name),
                speech=speech,
                narrate=narrate,
                prompt=prompt,
                narration=narration,
                without=[] if narrate else ["narrate"],
                on_progress=lambda report: self.on_progress(report.stage, report.stage_done, report.stage_total),
            )
        passes = self.store.videos.passes(self.store.encoder)
        records = self.store.files.below([absolute(path) for path in paths.values()])
        by_path = {record.path: passes[record.video_id].id for record in records if record.video_id in passes}
        return {name: by_path[absolute(path)] for name, path in paths.items() if absolute(path) in by_path}

    def search(
        self, texts: Sequence[str], paths: Sequence[str], *, by: Literal["moment", "video"]
    ) -> Iterator[list[Hit]]:
        """For each text, the first hits that `search` gives among those videos."""
        assert self.library
        known = dict(zip(texts, self.sentences(texts), strict=True))
        # Naming thousands of files takes longer than the search itself.
        is_everything = {record.path for record in self.store.files.below()} <= set(map(absolute, paths))
        scope = () if is_everything else paths
        with self.model.knowing(known):
            for done, text in enumerate(texts):
                self.on_progress("Searching for moments" if by == "moment" else "Searching", done, len(texts))
                query = text[:MAX_QUERY_CHARACTERS]
                yield self.library.search(query, scope, k=max(DEPTHS), by=by) if tidy(query) else []

    def videos_in(self, hit: Hit) -> set[int]:
        """The ids of a hit's video, and of those that are folded into it."""
        assert self.library
        return {hit.video_id, *(self.library.video(path).id for path in hit.also_in)}

    def samples(self, pass_id: int, span: Span | None = None) -> SampleRows:
        rows = self.store.samples.of_pass(pass_id)
        if span is None:
            return rows
        inside = (rows.start_seconds < span[1]) & (rows.end_seconds > span[0])
        return rows[inside] if inside.any() else self.store.samples.at(pass_id, span[0])

    def sentences(self, texts: Sequence[str]) -> list[Sentence]:
        """Encoded once, and read from disk as they are used."""
        encoder = self.plain if self._is_plain else self.model
        folder = self._folder / f"sentences-{key_of(encoder.fingerprint, self._most_tokens, MOST_TOKENS)}"
        known: dict[str, Sentence] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for shard in folder.glob("shard-*"):
            known |= _read_shard(shard)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        for first in range(0, len(new), _SHARD):
            self.on_progress("Encoding captions", first, len(new))
            encoded = encoder.encode_sentences(new[first : first + _SHARD])
            known |= _read_shard(_write_shard(folder, encoded))
        return [known[text] for text in texts]


def _write_shard(folder: Path, sentences: Sequence[Sentence]) -> Path:
    draft = Path(mkdtemp(dir=folder))
    tokens = [sentence.tokens[:MOST_TOKENS] for sentence in sentences]
    listing = [[sentence.text, len(its)] for sentence, its in zip(sentences, tokens, strict=True)]
    (draft / "texts.json").write_text(json.dumps(listing))
    np.save(draft / "vectors.npy", [sentence.vector for sentence in sentences])
    np.save(draft / "tokens.npy", np.concatenate(tokens).astype(np.float16))
    return draft.rename(folder / f"shard-{draft.name}")


def _read_shard(shard: Path) -> dict[str, Sentence]:
    texts, counts = zip(*json.loads((shard / "texts.json").read_text()), strict=True)
    vectors = np.asarray(np.load(shard / "vectors.npy", mmap_mode="r"))
    tokens = np.asarray(np.load(shard / "tokens.npy", mmap_mode="r"))
    sentences = map(Sentence, texts, vectors, np.split(tokens, np.cumsum(counts[:-1])), strict=True)
    return {sentence.text: sentence for sentence in sentences}
