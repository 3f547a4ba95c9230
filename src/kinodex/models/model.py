"""A model as a library uses it: an encoder, its banks of generic sentences, and a rescorer if it was trained as one."""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.methods.whitening import Sharpening
from kinodex.models import cache, card, trained
from kinodex.models.dual_encoder.runtime import DualEncoder
from kinodex.models.encoder import Sentence
from kinodex.models.rescorers.rescoring import ExportedRescorer

_KEPT_QUERIES = 32


def towers_of(name: str) -> str:
    """A rescorer has no towers of its own, and runs on those that it was trained on."""
    config = trained.read_config(name)
    return config["base"] if config and "fusion" in config else name


class Model(DualEncoder):
    def __init__(self, name: str) -> None:
        self.name = name
        self._version = cache.prepared_folder(name)
        towers = towers_of(name)
        super().__init__(towers)
        # Weakly, so that the towers' memory goes as soon as a library is closed.
        model = weakref.proxy(self)
        self._encode_query = lru_cache(_KEPT_QUERIES)(lambda text: model.encode_sentences([text])[0])
        self._known: Mapping[str, Sentence] = {}
        self.rescorer = ExportedRescorer(Path(name)) if towers != name else None
        if self.rescorer and self.rescorer.encoder != self.fingerprint:
            raise KinodexError(f"The weights of {towers} have changed since {name} was trained. Retrain it.")

    def encode_query(self, text: str) -> Sentence:
        """One sentence. The last few are kept, since a page asks about one query many times."""
        return self._known[text] if text in self._known else self._encode_query(text)

    @contextmanager
    def knowing(self, sentences: Mapping[str, Sentence]) -> Iterator[None]:
        """Meanwhile, these queries need no encoding. An evaluation has thousands at hand."""
        self._known = sentences
        try:
            yield
        finally:
            self._known = {}

    def is_current(self) -> bool:
        """False once the files of a model in a folder have changed."""
        return cache.prepared_folder(self.name) == self._version

    @cached_property
    def things(self) -> Floats:
        """Vectors [things, width] of everyday things and activities, each named in a word or two."""
        return self._prepared.arrays(card.THING_BANK)

    @cached_property
    def thing_names(self) -> list[str]:
        return (card.ASSETS / "things.txt").read_text().splitlines()

    @cached_property
    def sharpened(self) -> Sharpening:
        """Takes sentences' vectors to the directions that they are searched along."""
        return Sharpening(*self._prepared.arrays(card.SHARPENING).values())

    def directions(self, sentences: Iterable[Sentence]) -> Floats:
        return self.sharpened(np.array([sentence.vector for sentence in sentences]))
