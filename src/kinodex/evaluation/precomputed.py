"""Precomputed features and word vectors, as HANet's authors distribute them."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kinodex.arrays import Floats
from kinodex.errors import KinodexError


class Features(Mapping[str, Floats]):
    """Each video's [frames, width], from HDF5 or `.npz` files keyed by its name, or `.npy` files named after it."""

    def __init__(self, place: Path, videos: Collection[str]) -> None:
        import h5py

        self._sources: dict[str, Any] = {}
        place = place.expanduser()
        try:
            for file in sorted(place.iterdir()) if place.is_dir() else [place]:
                if file.suffix == ".npy":
                    self._sources[os.path.splitext(file.stem)[0]] = file, None
                elif file.suffix in (".npz", ".h5", ".hdf5") or file == place:
                    table = np.load(file) if file.suffix == ".npz" else h5py.File(file)
                    self._sources |= {os.path.splitext(key)[0]: (table, key) for key in table}
        except (OSError, ValueError) as error:
            raise KinodexError(f"Cannot read features from {place}. Give HDF5, .npz or .npy files.") from error
        self._videos = [video for video in videos if _stem(video) in self._sources]

    def __getitem__(self, video: str) -> Floats:
        table, key = self._sources[_stem(video)]
        stored = np.load(table) if key is None else table[key]
        return np.atleast_2d(np.asarray(stored, np.float32))

    def __contains__(self, video: object) -> bool:
        return _stem(str(video)) in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._videos)

    def __len__(self) -> int:
        return len(self._videos)


def read_word_vectors(file: Path, words: Collection[str]) -> dict[str, Floats]:
    """From GloVe's text format: a word and its numbers on each line. It runs to gigabytes, so it is streamed."""
    try:
        with file.expanduser().open(encoding="utf-8-sig") as lines:
            parted = (line.rstrip().partition(" ") for line in lines)
            found = {
                word: np.array(rest.split(), np.float32)
                for word, _, rest in parted
                if word in words and ". " not in rest
            }
    except (OSError, ValueError) as error:
        raise KinodexError(f"Cannot read word vectors from {file}: {error}.") from error
    if len({len(vector) for vector in found.values()}) != 1:
        raise KinodexError(f"{file} has no vectors of one length for these captions' words. Give a GloVe text file.")
    return found


def _stem(video: str) -> str:
    return os.path.splitext(os.path.basename(video))[0]
