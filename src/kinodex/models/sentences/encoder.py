"""Running a prepared sentence model."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.models.cache import PreparedModel
from kinodex.models.checkpoints import canonical_name
from kinodex.models.openvino.cpu import CpuGraph, unit
from kinodex.models.sentences import GRAPH_FILE, MOST_TOKENS, PIECES_FILE, POSITIONS_FILE, TABLE_FILE

_TEXTS_AT_ONCE = 512


class SentenceEncoder:
    def __init__(self, name: str, *, for_queries: bool) -> None:
        """It is downloaded and prepared if need be. `for_queries` puts all the cores on one sentence at a time."""
        from sentencepiece import SentencePieceProcessor

        self._prepared = PreparedModel(canonical_name(name), "sentences")
        self._pieces = SentencePieceProcessor(model_proto=self._prepared.read(PIECES_FILE))
        self._positions = self._prepared.arrays(POSITIONS_FILE)
        self._graph: CpuGraph = self._prepared.graph(GRAPH_FILE, "f32", for_one_input=for_queries)

    def __call__(self, texts: Sequence[str]) -> Floats:
        """Unit vectors [texts, width]: the mean of each text's tokens."""
        means = [np.zeros((0, self._positions.shape[1]), np.float32)]
        for batch in batched(texts, _TEXTS_AT_ONCE, strict=False):
            embedded = self._embedded(batch)
            packs = list(_packed(embedded))
            outputs = self._graph([[np.concatenate(pack), _numbers(pack)] for pack in packs])
            for pack, (tokens,) in zip(packs, outputs, strict=True):
                means.append(np.add.reduceat(tokens, np.cumsum([0, *map(len, pack[:-1])])))
        return unit(np.concatenate(means))

    def _embedded(self, texts: Sequence[str]) -> list[Floats]:
        pieces = self._pieces
        encoded = (pieces.encode(text.encode(errors="replace").decode()) for text in texts)
        sentences = [[pieces.bos_id(), *ids[: MOST_TOKENS - 2], pieces.eos_id()] for ids in encoded]
        rows = {piece: self._row(piece) for piece in set().union(*sentences)}
        return [np.array([rows[piece] for piece in ids]) + self._positions[: len(ids)] for ids in sentences]

    def _row(self, piece: int) -> NDArray[np.float16]:
        """The table is most of the model's size, so it stays on disk."""
        size = 2 * self._positions.shape[1]
        return np.frombuffer(self._prepared.read(TABLE_FILE, piece * size, (piece + 1) * size), "<f2")


def _packed(sentences: Sequence[Floats]) -> Iterator[list[Floats]]:
    """As many to an input as fit, which is far quicker than one each and wastes nothing on padding."""
    pack: list[Floats] = []
    for sentence in sentences:
        if sum(map(len, pack)) + len(sentence) > MOST_TOKENS:
            yield pack
            pack = []
        pack.append(sentence)
    yield pack


def _numbers(pack: Sequence[Floats]) -> Floats:
    return np.repeat(np.arange(len(pack), dtype=np.float32), [len(sentence) for sentence in pack])
