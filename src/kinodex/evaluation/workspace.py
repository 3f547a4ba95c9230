"""A library and caches of their own for `eval` and `train`, so that the user's is left as it was."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp, mkstemp
from typing import Literal

import numpy as np
import xxhash
from filelock import FileLock

from kinodex.arrays import Floats, Pixels
from kinodex.cores import usable_cores
from kinodex.errors import UnreadableError
from kinodex.evaluation.datasets import Span
from kinodex.evaluation.metrics import DEPTHS
from kinodex.files.hashes import sampled_digest
from kinodex.files.storage import PathLike, absolute
from kinodex.library import Library
from kinodex.media.types import EffortName, ProtocolJob, Sample
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.models.cache import cache_folder
from kinodex.models.dual_encoder.tokenizer import tidy
from kinodex.models.encoder import Sentence
from kinodex.models.model import Model, towers_of
from kinodex.models.rescorers.rescoring import MOST_TOKENS
from kinodex.search.hits import Hit
from kinodex.search.query import MAX_QUERY_CHARACTERS
from kinodex.store import Store
from kinodex.store.samples import SampleRows
from kinodex.text import printable

Progress = Callable[[str, int, int], None]
Clip = tuple[str, Span | None]
"""A file, or a span of it."""
_SHARD = 4096
_CLIPS_AT_ONCE = 16
_SHOWN_FRAMES = 5
_log = logging.getLogger(__name__)


class _LibraryWithModel(Library):
    """Runs with different rescorers share one library, so each searches it with its own and not the one on record."""

    def __init__(self, folder: Path, model: Model) -> None:
        super().__init__(folder)
        self._chosen = model

    def _load_model(self, name: str, encoder: str | None = None) -> Model:
        return self._chosen


class Workspace:
    def __init__(
        self, source: Path, model: str, folder: PathLike | None, effort: EffortName | None, on_progress: Progress
    ) -> None:
        """Unless a `folder` is given, data sets that lie together share one in the cache."""
        self.model_name = model
        self.on_progress = on_progress
        self._effort: EffortName = effort or "balanced"
        self._folder = Path(absolute(folder)) if folder else cache_folder() / "workspaces" / _key(str(source.parent))
        self._decoder = QueryDecoder()
        self.library: Library | None = None

    def close(self) -> None:
        self._decoder.close()
        if self.library:
            self.library.close()

    @cached_property
    def model(self) -> Model:
        return Model(self.model_name)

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
        key = _key(self.model.card.fingerprint, self._effort, speech, *words)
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

    def thumbnails(self, path: str) -> list[bytes]:
        return [sample.thumbnail for sample in self._even_samples((path, None), _SHOWN_FRAMES)]

    def sentences(self, texts: Sequence[str]) -> list[Sentence]:
        """Encoded once, and read from disk as they are used."""
        folder = self._folder / f"sentences-{self.model.card.fingerprint}"
        known: dict[str, Sentence] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for shard in folder.glob("shard-*"):
            known |= _read_shard(shard)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        for first in range(0, len(new), _SHARD):
            self.on_progress("Encoding captions", first, len(new))
            encoded = self.model.encode_sentences(new[first : first + _SHARD])
            known |= _read_shard(_write_shard(folder, encoded))
        return [known[text] for text in texts]

    def even_frames(self, clips: Sequence[Clip], frames: int) -> list[Path | None]:
        """For each, a file of its pictures [frames, side, side, 3] by the papers' sampling, if it can be read."""

        def cached(clip: Clip) -> Path | None:
            file = self._cache_file("frames", clip, frames, astuple(self.model.card.framing))
            if not file.exists():
                pictures = self._even_pictures(clip, frames)
                if not pictures:
                    return None
                _save(file, np.stack(pictures))
            return file

        files: list[Path | None] = []
        with ThreadPoolExecutor(usable_cores()) as decoding:
            for file in decoding.map(cached, clips):
                self.on_progress("Decoding", len(files), len(clips))
                files.append(file)
        return files

    def even_vectors(self, clips: Sequence[Clip], frames: int) -> list[Floats | None]:
        """The same pictures' vectors [frames, width]."""
        files = [self._cache_file("vectors", clip, frames, self.model.card.fingerprint) for clip in clips]
        new = [(clip, file) for clip, file in zip(clips, files, strict=True) if not file.exists()]
        with ThreadPoolExecutor(usable_cores()) as decoding:
            for first in range(0, len(new), _CLIPS_AT_ONCE):
                self.on_progress("Encoding frames", first, len(new))
                some = new[first : first + _CLIPS_AT_ONCE]
                pictures = list(decoding.map(lambda pair: self._even_pictures(pair[0], frames), some))
                ends = np.cumsum(list(map(len, pictures)))
                vectors = np.split(self.model.encode_clips(pictures), ends)
                for (_, file), its in zip(some, vectors, strict=False):
                    if len(its):
                        _save(file, its)
        return [np.load(file) if file.exists() else None for file in files]

    def _even_pictures(self, clip: Clip, frames: int) -> list[Pixels]:
        return [np.asarray(sample.pixels) for sample in self._even_samples(clip, frames)]

    def _even_samples(self, clip: Clip, frames: int) -> list[Sample]:
        path, span = clip
        job = ProtocolJob(path=path, framing=self.model.framing, frames=frames, span=span)
        try:
            return [sample for chunk in self._decoder.chunks(job) for sample in chunk.samples]
        except UnreadableError as error:
            _log.warning("%s", printable(str(error)))
            return []

    def _cache_file(self, kind: str, clip: Clip, *facts: object) -> Path:
        path, span = clip
        content = sampled_digest(path), os.stat(path).st_mtime_ns
        return self._folder / kind / f"{_key(content, span, *facts)}.npy"


def _key(*facts: object) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(facts).encode())


def _save(file: Path, array: np.ndarray) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = mkstemp(dir=file.parent)
    with open(handle, "wb") as opened:
        np.save(opened, array)
    os.replace(draft, file)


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
    sentences = map(Sentence, texts, vectors, np.split(tokens, np.cumsum(counts)))
    return {sentence.text: sentence for sentence in sentences}
