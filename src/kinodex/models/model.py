"""A prepared model: pictures and sentences to unit vectors in one space. Each tower loads on first use."""

import threading
import weakref
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinodex.arrays import Floats, Pixels
from kinodex.errors import KinodexError
from kinodex.methods.whitening import Sharpening
from kinodex.models import cache, card, trained
from kinodex.models.card import Card
from kinodex.models.dual_encoder.tokenizer import Tokenizer
from kinodex.models.openvino.cpu import Arrays, CpuGraph, unit

if TYPE_CHECKING:
    from kinodex.models.dual_encoder.gpu import GpuTower
    from kinodex.models.rescorers.rescoring import ExportedRescorer


_KEPT_QUERIES = 32
_MANY_TEXTS, _TEXTS_AT_ONCE = 100, 128


class Sentence(NamedTuple):
    text: str
    vector: Floats
    tokens: Floats
    """A vector for each token that is not padding [tokens, width]."""


def towers_of(name: str) -> str:
    """A rescorer has no towers of its own, and runs on those that it was trained on."""
    config = trained.read_config(name)
    return config["base"] if config and "fusion" in config else name


class Model:
    def __init__(self, name: str) -> None:
        self.name = name
        self._version = cache.prepared_folder(name)
        self._folder = cache.prepare(towers_of(name))
        self.card = Card.load(self._folder)
        self._loading = threading.Lock()
        # Weakly, so that the towers' memory goes as soon as a library is closed.
        model = weakref.proxy(self)
        self.encode_query = lru_cache(_KEPT_QUERIES)(lambda text: model.encode_sentences([text])[0])
        """One sentence. The last few are kept, since a page asks about one query many times."""
        self.rescorer: ExportedRescorer | None = None
        if towers_of(name) != name:
            from kinodex.models.rescorers import rescoring

            self.rescorer = rescoring.ExportedRescorer(Path(name))
            if self.rescorer.encoder != self.card.fingerprint:
                raise KinodexError(
                    f"The weights of {towers_of(name)} have changed since {name} was trained. Retrain it."
                )

    def is_current(self) -> bool:
        """False once the files of a model in a folder have changed."""
        return cache.prepared_folder(self.name) == self._version

    @cached_property
    def bank(self) -> Floats:
        """Vectors [sentences, width] of generic sentences: what any query might have been."""
        return np.load(self._folder / card.SENTENCE_BANK)

    @cached_property
    def things(self) -> Floats:
        """Vectors [things, width] of everyday things and activities, each named in a word or two."""
        return np.load(self._folder / card.THING_BANK)

    @cached_property
    def thing_names(self) -> list[str]:
        return (card.ASSETS / "things.txt").read_text().splitlines()

    @cached_property
    def sharpened(self) -> Sharpening:
        """Takes sentences' vectors to the directions that they are searched along."""
        with np.load(self._folder / card.SHARPENING) as stored:
            return Sharpening(*stored.values())

    def directions(self, sentences: Iterable[Sentence]) -> Floats:
        return self.sharpened(np.array([sentence.vector for sentence in sentences]))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder, self.card.text_format)

    def encode_pictures(self, pictures: Sequence[Pixels]) -> Floats:
        """[count, width] from unrelated pictures [side, side, 3] that fit the card's framing."""
        return self.encode_clips([[picture] for picture in pictures])

    def encode_clips(self, clips: Sequence[Sequence[Pixels]]) -> Floats:
        """[pictures, width] for all the pictures of each clip in turn. A tower may look at a clip's together."""
        if not any(len(clip) for clip in clips):
            return self.bank[:0]
        with self._loading:
            tower = self._picture_tower
        if not (frames := self.card.clip_frames):
            return tower.vectors([[picture] for clip in clips for picture in clip])
        # A short part repeats its pictures, since merging would take padding for footage.
        parts = [clip[first : first + frames] for clip in clips for first in range(0, len(clip), frames)]
        shown = [np.arange(frames) * len(part) // frames for part in parts]
        vectors = tower.vectors([[np.stack(part)[slots]] for part, slots in zip(parts, shown, strict=True)])
        firsts = (np.unique(slots, return_index=True)[1] for slots in shown)
        return unit(np.concatenate([np.add.reduceat(each, at) for each, at in zip(vectors, firsts, strict=True)]))

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """[count, width]. Words past the model's length are left out."""
        return np.array([sentence.vector for sentence in self.encode_sentences(texts)]) if texts else self.bank[:0]

    def encode_sentences(self, texts: Sequence[str]) -> list[Sentence]:
        with self._loading:
            tower = self._text_tower_for_many if len(texts) > _MANY_TEXTS else self._text_tower
            tokenizer, table = self.tokenizer, self._token_table
        sentences: list[Sentence] = []
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            some = texts[first : first + _TEXTS_AT_ONCE]
            inputs: list[Arrays] = [[ids, table[ids].astype(np.float32)] for ids in map(tokenizer, some)]
            for text, (ids, _), (vector, tokens) in zip(some, inputs, tower(inputs), strict=True):
                count = max(int((ids != self.card.text_format.pad_id).sum()), 1)
                sentences.append(Sentence(text, unit(vector), tokens[:count].copy()))
        return sentences

    @cached_property
    def _picture_tower(self) -> "CpuGraph | GpuTower":
        if self.card.accelerator:
            from kinodex.models.dual_encoder import gpu

            if (device := gpu.accelerator()) and Path(self.card.checkpoint).is_dir():
                return gpu.GpuTower(Path(self.card.checkpoint), device)
        return CpuGraph(self._folder / card.PICTURE_GRAPH, self.card.picture_precision.floats, keep_compiled=True)

    @cached_property
    def _text_tower(self) -> CpuGraph:
        graph = self._folder / card.TEXT_GRAPH
        return CpuGraph(graph, self.card.text_precision.floats, for_one_input=True, keep_compiled=True)

    @cached_property
    def _text_tower_for_many(self) -> CpuGraph:
        return CpuGraph(self._folder / card.TEXT_GRAPH, self.card.text_precision.floats, keep_compiled=True)

    @cached_property
    def _token_table(self) -> np.memmap:
        return np.load(self._folder / card.TOKEN_TABLE, mmap_mode="r")
