"""The papers' evenly spaced frames, and what is worked out from them, kept on disk. A video is decoded once."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from tempfile import mkstemp
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
import xxhash
from PIL import Image

from kinodex.arrays import Floats, Pixels
from kinodex.cores import usable_cores
from kinodex.errors import UnreadableError
from kinodex.evaluation.datasets import Clip, digest_of
from kinodex.media.types import Chunk, Framing, ProtocolJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.models import cache
from kinodex.models.encoder import Encoder
from kinodex.text import printable

if TYPE_CHECKING:
    from kinodex.models.descriptors import Backbone

Progress = Callable[[str, int, int], None]
_CLIPS_AT_ONCE = 16
_SHOWN_FRAMES = 5
_NO_MODEL = Framing(side=8, centre_crop=False, resample=Image.Resampling.BILINEAR)
_log = logging.getLogger(__name__)


class Sampling(NamedTuple):
    """A frame a second, reduced evenly to `frames`."""

    frames: int
    fills: bool = False
    """Whether a shorter video gives that many all the same, as TempMe needs."""


class EvenFrames:
    def __init__(self, folder: Path, on_progress: Progress) -> None:
        self._folder = folder
        self._on_progress = on_progress
        self._decoder = QueryDecoder()

    def close(self) -> None:
        self._decoder.close()

    def files(self, clips: Sequence[Clip], sampling: Sampling, framing: Framing) -> list[Path | None]:
        """For each, a file of its pictures [frames, side, side, 3], if it can be read."""

        def kept(clip: Clip) -> Path | None:
            file = self._pictures_file(clip, sampling, framing)
            if not file.exists():
                pictures = self._pictures(clip, sampling, framing)
                if not pictures:
                    return None
                with _written(file) as opened:
                    np.save(opened, np.stack(pictures))
            return file

        files: list[Path | None] = []
        with ThreadPoolExecutor(usable_cores()) as decoding:
            for file in decoding.map(kept, clips):
                self._on_progress("Decoding", len(files), len(clips))
                files.append(file)
        return files

    def vectors(self, clips: Sequence[Clip], sampling: Sampling, encoder: Encoder) -> list[Floats | None]:
        """The same pictures' vectors [frames, width]. Call `files` first if the pictures are wanted too."""
        files = [self._file("vectors", ".npy", clip, sampling, encoder.fingerprint) for clip in clips]
        new = [(clip, file) for clip, file in zip(clips, files, strict=True) if not file.exists()]
        with ThreadPoolExecutor(usable_cores()) as decoding:
            for first in range(0, len(new), _CLIPS_AT_ONCE):
                self._on_progress("Encoding frames", first, len(new))
                some = new[first : first + _CLIPS_AT_ONCE]
                pictures = list(decoding.map(lambda pair: self._pictures(pair[0], sampling, encoder.framing), some))
                ends = np.cumsum(list(map(len, pictures)))
                vectors = np.split(encoder.encode_clips(pictures), ends)
                for (_, file), its in zip(some, vectors, strict=False):
                    if len(its):
                        with _written(file) as opened:
                            np.save(opened, its)
        return [np.load(file) if file.exists() else None for file in files]

    def captions(
        self, clips: Sequence[Clip], sampling: Sampling, framing: Framing, captioner: str, prompt: str
    ) -> list[list[str]]:
        """One for each of the same pictures. A clip that cannot be read has none."""
        from kinodex.models.captioner import Captioner

        files = [self._file("captions", ".json", clip, sampling, astuple(framing), captioner, prompt) for clip in clips]
        new = [(clip, file) for clip, file in zip(clips, files, strict=True) if not file.exists()]
        describe = None
        for done, (clip, file) in enumerate(new):
            self._on_progress("Narrating", done, len(new))
            images = [Image.fromarray(picture) for picture in self._pictures(clip, sampling, framing)]
            if images:
                describe = describe or Captioner(captioner, prompt)
                texts = describe(images)
                with _written(file) as opened:
                    opened.write(json.dumps(texts).encode())
        return [json.loads(file.read_bytes()) if file.exists() else [] for file in files]

    def descriptors(self, path: str, backbone: Backbone) -> Path | None:
        """A file of DML's `frames` [frames, channels], one a second, and of the video's length in `seconds`."""
        version = cache.prepared_folder(backbone.name, "backbone").name
        file = self._file("descriptors", ".npz", (path, None), version)
        if not file.exists():
            described = []
            seconds = 0.0
            with _left_out_if_unreadable():
                for images, seconds in self.letterboxed(path, backbone.framing.side):  # noqa: B007
                    described.append(backbone(images).numpy())
                with _written(file) as opened:
                    np.savez(opened, frames=np.concatenate(described).astype(np.float16), seconds=seconds)
        return file if file.exists() else None

    def letterboxed(self, path: str, side: int) -> Iterator[tuple[list[Image.Image], float]]:
        """A frame a second between black bars, a minute or so at a time, with the video's length."""
        framing = Framing(side=side, centre_crop=False, resample=Image.Resampling.BICUBIC)
        job = ProtocolJob(path=path, framing=framing, frames=None, fills=False, letterbox=True)
        for chunk in self._decoder.chunks(job):
            yield [Image.fromarray(np.asarray(sample.pixels)) for sample in chunk.samples], chunk.end_seconds

    def thumbnails(self, path: str) -> list[bytes]:
        chunks = self._chunks(ProtocolJob(path=path, framing=_NO_MODEL, frames=_SHOWN_FRAMES))
        return [sample.thumbnail for chunk in chunks for sample in chunk.samples]

    def _pictures(self, clip: Clip, sampling: Sampling, framing: Framing) -> list[Pixels]:
        file = self._pictures_file(clip, sampling, framing)
        if file.exists():
            return list(np.load(file))
        path, span = clip
        job = ProtocolJob(path=path, framing=framing, frames=sampling.frames, span=span, fills=sampling.fills)
        return [np.asarray(sample.pixels) for chunk in self._chunks(job) for sample in chunk.samples]

    def _chunks(self, job: ProtocolJob) -> list[Chunk]:
        with _left_out_if_unreadable():
            return list(self._decoder.chunks(job))
        return []

    def _pictures_file(self, clip: Clip, sampling: Sampling, framing: Framing) -> Path:
        return self._file("frames", ".npy", clip, sampling, astuple(framing))

    def _file(self, kind: str, suffix: str, clip: Clip, *facts: object) -> Path:
        path, span = clip
        content = digest_of(path), os.stat(path).st_mtime_ns
        return self._folder / kind / f"{key_of(content, span, *facts)}{suffix}"


def read_descriptors(file: Path) -> Floats:
    with np.load(file) as stored:
        return stored["frames"].astype(np.float32)


def key_of(*facts: object) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(facts).encode())


@contextmanager
def _left_out_if_unreadable() -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        _log.warning("%s", printable(str(error)))


@contextmanager
def _written(file: Path) -> Iterator[BinaryIO]:
    """All at once, so that a run that is killed leaves no half of a file."""
    file.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = mkstemp(dir=file.parent)
    with open(handle, "wb") as opened:
        yield opened
    os.replace(draft, file)
