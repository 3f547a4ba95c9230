"""A trained rescorer's inputs, which training and search both use, and its exported graphs. No torch is imported."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinodex.arrays import Floats
from kinodex.methods.roles import graph_arrays
from kinodex.models import cache, english_parser, trained
from kinodex.models.encoder import Sentence
from kinodex.models.openvino.cpu import Arrays, CpuGraph, fastest_floats

WINDOW_GRAPH = "windows.xml"
QUERY_GRAPH = "queries.xml"
MATCH_GRAPH = "match.xml"
MOST_TOKENS = 64
_TOKENS_UNLESS_STATED = 32
_KEPT_WINDOWS = 512


class Window(NamedTuple):
    frames: Floats
    captions: Floats | None


def window_arrays(window: Window, size: int) -> Arrays:
    """Frames and captions [size, width], sampled evenly or padded, and their mask [size]."""
    frames = window.frames
    captions = np.zeros_like(frames) if window.captions is None else window.captions
    mask = np.ones(len(frames), np.float32)
    chosen = evenly(min(size, len(frames)), among=len(frames))
    return [_padded(view[chosen], size) for view in (frames, captions, mask)]


def evenly(count: int, among: int) -> list[int]:
    return np.linspace(0, among - 1, count).round().astype(int).tolist()


def token_arrays(sentence: Sentence, size: int = MOST_TOKENS) -> Arrays:
    tokens = sentence.tokens[:size]
    return [sentence.vector, _padded(tokens, size), _padded(np.ones(len(tokens)), size)]


def _padded(rows: np.ndarray, size: int) -> Floats:
    padded = np.zeros((size, *rows.shape[1:]), np.float32)
    padded[: len(rows)] = rows
    return padded


class QueryReader:
    """A rescorer with a vocabulary of its own reads a role graph, and any other the text tower's tokens."""

    def __init__(self, config: trained.Config) -> None:
        self._vocabulary = {word: number for number, word in enumerate(config.get("vocabulary", []))}
        self._tokens = config.get("tokens", _TOKENS_UNLESS_STATED)
        if self._vocabulary:
            english_parser.require_parser()

    def __call__(self, sentences: Sequence[Sentence]) -> list[Arrays]:
        if not self._vocabulary:
            return [token_arrays(sentence, self._tokens) for sentence in sentences]
        parsed = english_parser.parse(sentence.text for sentence in sentences)
        return [graph_arrays(each, self._vocabulary) for each in parsed]


class ExportedRescorer:
    def __init__(self, folder: Path) -> None:
        config = trained.read_config(folder) or {}
        self.encoder: str = config["encoder"]
        self.reads_captions: bool = config["reads_captions"]
        self.concepts: list[str] = config.get("concepts", [])
        self._size = config["window"]
        self._fusion = np.array(config["fusion"], np.float32)
        self._read_queries = QueryReader(config)
        self._prepared = cache.PreparedModel(str(folder), "rescorer")
        self._lock = threading.Lock()
        self._kept: OrderedDict[int, Arrays] = OrderedDict()

    def residuals(self, sentence: Sentence, windows: Sequence[Window]) -> Floats:
        """What to add to each window's untrained score."""
        query = self._encode_query(sentence)
        views = self._graphs[MATCH_GRAPH]([[*query, *window] for window in self._encode_windows(windows)])
        return np.array([scores for (scores,) in views]) @ self._fusion

    def shared_concepts(self, sentence: Sentence, window: Window) -> Floats:
        """How sure it is of each of `concepts` in both."""
        *_, said = self._encode_query(sentence)
        *_, shown = self._encode_windows([window])[0]
        return np.minimum(said, shown)

    def _encode_query(self, sentence: Sentence) -> Arrays:
        return self._graphs[QUERY_GRAPH](self._read_queries([sentence]))[0]

    def _encode_windows(self, windows: Sequence[Window]) -> list[Arrays]:
        given = [window_arrays(window, self._size) for window in windows]
        keys = [hash(frames.tobytes() + captions.tobytes()) for frames, captions, _ in given]
        with self._lock:
            new = {key: arrays for key, arrays in zip(keys, given, strict=True) if key not in self._kept}
            encoded = self._graphs[WINDOW_GRAPH](list(new.values()))
            self._kept.update(zip(new, encoded, strict=True))
            for key in keys:
                self._kept.move_to_end(key)
            found = [self._kept[key] for key in keys]
            while len(self._kept) > _KEPT_WINDOWS:
                self._kept.popitem(last=False)
        return found

    @cached_property
    def _graphs(self) -> dict[str, CpuGraph]:
        # Scores that decide a ranking differ in the third digit, which half precision does not have.
        floats = {WINDOW_GRAPH: fastest_floats(), QUERY_GRAPH: "f32", MATCH_GRAPH: "f32"}
        return {name: self._prepared.graph(name, kind) for name, kind in floats.items()}
