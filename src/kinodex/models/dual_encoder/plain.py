"""The encoder as a paper runs it: float32, and no token merging but what it was trained with. Nothing is exported."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kinodex import extras
from kinodex.arrays import Floats, Pixels
from kinodex.media.types import Framing
from kinodex.models import checkpoints, trained
from kinodex.models.dual_encoder import export_towers, graphs
from kinodex.models.dual_encoder.find_tokenizer import find_tokenizer
from kinodex.models.dual_encoder.layout import TOKEN_EMBEDDINGS, Layout, Weights, read_layout, read_weights
from kinodex.models.dual_encoder.runtime import clip_vectors
from kinodex.models.dual_encoder.tokenizer import Tokenizer
from kinodex.models.encoder import Encoder, Sentence
from kinodex.models.openvino.cpu import CpuGraph, unit

_TEXTS_AT_ONCE = 64


class TowerRuntime(Protocol):
    @property
    def clip_frames(self) -> int | None: ...

    def picture_vectors(self, inputs: Sequence[Sequence[Pixels]]) -> Floats:
        """Unit vectors [count, ..., width] for pictures or clips, each alone in a list of arguments."""

    def text_vectors(self, ids: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """[count, width], and [count, length, width] for the tokens."""


class PlainEncoder(Encoder):
    def __init__(self, name: str, *, most_tokens: int | None = None, runtime: TowerRuntime | None = None) -> None:
        """Texts are cut to `most_tokens`. A `runtime` of towers that are being tuned replaces the checkpoint's."""
        self._checkpoint = checkpoints.fetch(name)
        if trained.read_config(self._checkpoint):
            extras.require("torch", f"run the model {name} in float32")
        self._base = checkpoints.base_of(self._checkpoint)
        self.layout = read_layout(self._base)
        self.most_tokens = most_tokens
        self._given_runtime = runtime
        self._running = threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        return f"{export_towers.fingerprint(self._checkpoint)}-plain"

    @property
    def framing(self) -> Framing:
        return self.layout.framing

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(*find_tokenizer(self._base, self.layout))

    def token_ids(self, texts: Sequence[str]) -> tuple[NDArray[np.int64], list[int]]:
        return self.tokenizer.batch(texts, self.most_tokens)

    def encode_pictures(self, pictures: Sequence[Pixels]) -> Floats:
        return self.encode_clips([[picture] for picture in pictures])

    def encode_clips(self, clips: Sequence[Sequence[Pixels]]) -> Floats:
        if not any(len(clip) for clip in clips):
            return self.encode_texts([])
        with self._running:
            return clip_vectors(self._runtime.picture_vectors, clips, self._runtime.clip_frames)

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        sentences = self.encode_sentences(texts or [""])
        return np.array([sentence.vector for sentence in sentences])[: len(texts)]

    def encode_sentences(self, texts: Sequence[str]) -> list[Sentence]:
        sentences = []
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = texts[first : first + _TEXTS_AT_ONCE]
            with self._running:
                ids, counts = self.token_ids(batch)
                vectors, tokens = self._runtime.text_vectors(ids)
            for text, vector, its, count in zip(batch, unit(vectors), tokens, counts, strict=True):
                sentences.append(Sentence(text=text, vector=vector, tokens=its[:count].copy()))
        return sentences

    @cached_property
    def _runtime(self) -> TowerRuntime:
        if self._given_runtime:
            return self._given_runtime
        if not extras.is_installed("torch"):
            return GraphRuntime(self.layout, read_weights(self._base), self.tokenizer.end_id)
        from kinodex.models.dual_encoder.torch_runtime import TorchRuntime

        return TorchRuntime.load(self._checkpoint)


class GraphRuntime:
    """A plain checkpoint on OpenVINO, for an install without torch."""

    clip_frames = None

    def __init__(self, layout: Layout, weights: Weights, end_id: int) -> None:
        self._pictures = CpuGraph(graphs.picture_graph(layout, weights), "f32")
        self._texts = CpuGraph(graphs.text_graph(layout, weights, end_id), "f32")
        self._table = weights(TOKEN_EMBEDDINGS)

    def picture_vectors(self, inputs: Sequence[Sequence[Pixels]]) -> Floats:
        return self._pictures.vectors(inputs)

    def text_vectors(self, ids: NDArray[np.int64]) -> tuple[Floats, Floats]:
        vectors, tokens = zip(*self._texts([[its, self._table[its]] for its in ids]), strict=True)
        return np.stack(vectors), np.stack(tokens)
