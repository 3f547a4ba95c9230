"""The encoder: a prepared pair of towers, each of which loads on first use."""

import io
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.errors import KinodexError
from kinodex.media.types import Framing
from kinodex.models import card, checkpoints
from kinodex.models.cache import PreparedModel
from kinodex.models.card import Card
from kinodex.models.dual_encoder.picture_runner import PictureRunner, Tower
from kinodex.models.dual_encoder.tokenizer import TOKENIZER_FILES, Tokenizer
from kinodex.models.encoder import Encoder, Sentence
from kinodex.models.openvino.cpu import CpuGraph, unit

_MANY_TEXTS = 100
_TEXTS_AT_ONCE = 128
_MOST_HEADER_BYTES = 4096


class DualEncoder(Encoder):
    def __init__(self, name: str, *, torch_device: str | None = None) -> None:
        """Pictures run on torch if a GPU works or a `torch_device` is named. All else runs on OpenVINO."""
        self._prepared = PreparedModel(name)
        self.card = Card.from_fields(self._prepared.card)
        self._torch_device = torch_device
        self._loading = threading.Lock()

    @property
    def fingerprint(self) -> str:
        return self.card.fingerprint

    @property
    def framing(self) -> Framing:
        return self.card.framing

    @cached_property
    def bank(self) -> Floats:
        """Vectors [sentences, width] of generic sentences: what any query might have been."""
        return self._prepared.arrays(card.SENTENCE_BANK)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        text_format = self.card.text_format
        return Tokenizer(self._prepared.read(TOKENIZER_FILES[text_format.reader]), text_format)

    def encode_pictures(self, pictures: Sequence[Pixels]) -> Floats:
        return self.encode_clips([[picture] for picture in pictures])

    def encode_clips(self, clips: Sequence[Sequence[Pixels]]) -> Floats:
        if not any(len(clip) for clip in clips):
            return self.bank[:0]
        with self._loading:
            tower = self._picture_tower
        return clip_vectors(tower.vectors, clips, self.card.clip_frames)

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        if not texts:
            return self.bank[:0]
        return np.array([sentence.vector for sentence in self.encode_sentences(texts)])

    def encode_sentences(self, texts: Sequence[str]) -> list[Sentence]:
        with self._loading:
            tower = self._text_tower_for_many if len(texts) > _MANY_TEXTS else self._text_tower
            tokenizer = self.tokenizer
            table = self._token_table
        sentences: list[Sentence] = []
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = texts[first : first + _TEXTS_AT_ONCE]
            ids, counts = tokenizer.batch(batch)
            outputs = tower(list(zip(ids, table.rows(ids), strict=True)))
            for text, count, (vector, tokens) in zip(batch, counts, outputs, strict=True):
                sentences.append(Sentence(text=text, vector=unit(vector), tokens=tokens[:count].copy()))
        return sentences

    @cached_property
    def _picture_tower(self) -> Tower:
        on_cpu = partial(self._prepared.graph, card.PICTURE_GRAPH, self.card.picture_precision.floats)
        on_gpu = partial(_gpu_tower, self._prepared.name, self.card)
        return on_gpu(self._torch_device) if self._torch_device else PictureRunner(on_cpu, on_gpu)

    @cached_property
    def _text_tower(self) -> CpuGraph:
        return self._prepared.graph(card.TEXT_GRAPH, self.card.text_precision.floats, for_one_input=True)

    @cached_property
    def _text_tower_for_many(self) -> CpuGraph:
        return self._prepared.graph(card.TEXT_GRAPH, self.card.text_precision.floats)

    @cached_property
    def _token_table(self) -> _TokenTable:
        return _TokenTable(self._prepared)


def _gpu_tower(name: str, its_card: Card, device: str) -> Tower:
    from kinodex.models.dual_encoder import export_towers, gpu

    checkpoint = Path(its_card.checkpoint)
    if not checkpoint.is_dir():
        # The hub's cache has been moved or emptied since the model was prepared.
        checkpoint = checkpoints.fetch(name)
        if export_towers.fingerprint(checkpoint) != its_card.fingerprint:
            raise KinodexError(f"the hub now has other weights for {name}")
    return gpu.GpuTower(checkpoint, device, merged=its_card.picture_precision.merged_tokens)


def clip_vectors(
    vectors_of: Callable[[Sequence[Sequence[Pixels]]], Floats], clips: Sequence[Sequence[Pixels]], frames: int | None
) -> Floats:
    """A vector for each picture, from a tower that takes `frames` of them together, or plain pictures if None."""
    if not frames:
        return vectors_of([[picture] for clip in clips for picture in clip])
    parts = [clip[first : first + frames] for clip in clips for first in range(0, len(clip), frames)]
    # A short part repeats its pictures, since merging would take padding for footage.
    shown = [np.arange(frames) * len(part) // frames for part in parts]
    vectors = vectors_of([[np.stack(part)[slots]] for part, slots in zip(parts, shown, strict=True)])
    sums = []
    for part_vectors, slots in zip(vectors, shown, strict=True):
        _, first_slots = np.unique(slots, return_index=True)
        sums.append(np.add.reduceat(part_vectors, first_slots))
    return unit(np.concatenate(sums))


class _TokenTable:
    """It is most of a text tower's size, so it stays on disk, and a sentence reads and checks its own rows."""

    def __init__(self, prepared: PreparedModel) -> None:
        self._prepared = prepared
        header = io.BytesIO(prepared.read(card.TOKEN_TABLE, 0, _MOST_HEADER_BYTES))
        np.lib.format.read_magic(header)
        (_, width), _, self._dtype = np.lib.format.read_array_header_1_0(header)
        self._header_bytes = header.tell()
        self._row_bytes = width * self._dtype.itemsize

    def rows(self, ids: NDArray[np.int64]) -> Floats:
        """[..., width]."""
        distinct, places = np.unique(ids, return_inverse=True)
        starts = (self._header_bytes + distinct * self._row_bytes).tolist()
        stored = b"".join(self._prepared.read(card.TOKEN_TABLE, start, start + self._row_bytes) for start in starts)
        rows = np.frombuffer(stored, self._dtype).reshape(len(distinct), -1)
        return rows.astype(np.float32)[places]
