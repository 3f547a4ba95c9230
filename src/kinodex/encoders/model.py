"""A prepared model: pictures and sentences to unit vectors in one space. Each tower loads on first use."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from kinodex.encoders import cache, card
from kinodex.encoders.card import Card
from kinodex.encoders.cpu import CpuTower
from kinodex.encoders.tokenizer import Tokenizer
from kinodex.media.types import Floats, Pixels


class Model:
    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = cache.prepare(name)
        self.card = Card.load(self._folder)
        self._loading = threading.Lock()

    def is_current(self) -> bool:
        """False once the files of a model in a folder have changed."""
        return cache.prepared_folder(self.name) == self._folder

    @cached_property
    def bank(self) -> Floats:
        """Vectors [sentences, width] of generic sentences: what any query might have been."""
        return np.load(self._folder / card.SENTENCE_BANK)

    @cached_property
    def things(self) -> Floats:
        """Vectors [things, width] of everyday things and activities, each named in a word or two."""
        return np.load(self._folder / card.THING_BANK)

    def count_tokens(self, text: str) -> int:
        return int((self._tokenizer(text) != self.card.text_format.pad_id).sum())

    def encode_pictures(self, pictures: Sequence[Pixels]) -> Floats:
        """[count, width] from pictures [side, side, 3] that fit the card's framing."""
        if not pictures:
            return self.bank[:0]
        with self._loading:
            tower = self._picture_tower
        return tower([[picture] for picture in pictures])

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """[count, width]. Words past the model's length are left out."""
        with self._loading:
            tower, tokenizer, table = self._text_tower, self._tokenizer, self._token_table
        return tower([[ids, table[ids].astype(np.float32)] for ids in map(tokenizer, texts)])

    @cached_property
    def _picture_tower(self) -> Callable[[Sequence[Sequence[Pixels]]], Floats]:
        if self.card.accelerator:
            from kinodex.encoders import gpu

            if (device := gpu.accelerator()) and Path(self.card.checkpoint).is_dir():
                return gpu.GpuTower(Path(self.card.checkpoint), device)
        return CpuTower(self._folder / card.PICTURE_GRAPH, self.card.picture_precision.floats, keep_compiled=True)

    @cached_property
    def _text_tower(self) -> CpuTower:
        graph = self._folder / card.TEXT_GRAPH
        return CpuTower(graph, self.card.text_precision.floats, for_one_input=True, keep_compiled=True)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder, self.card.text_format)

    @cached_property
    def _token_table(self) -> np.memmap:
        return np.load(self._folder / card.TOKEN_TABLE, mmap_mode="r")
