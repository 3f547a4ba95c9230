"""Kinodex: a video search engine that runs on your own machine."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinodex.copies.results import Copy as Copy
    from kinodex.copies.results import Duplicates as Duplicates
    from kinodex.copies.results import Findings as Findings
    from kinodex.errors import KinodexError as KinodexError
    from kinodex.errors import UnreadableError as UnreadableError
    from kinodex.evaluation.evaluate import evaluate as evaluate
    from kinodex.export.selection import Selection as Selection
    from kinodex.indexing.report import FileStatus as FileStatus
    from kinodex.indexing.report import IndexReport as IndexReport
    from kinodex.indexing.stages.contract import Stage as Stage
    from kinodex.library import Library as Library
    from kinodex.library.labelling import ManifestRow as ManifestRow
    from kinodex.library.people import Face as Face
    from kinodex.methods.rescorer import Rescorer as Rescorer
    from kinodex.search.hits import Hit as Hit
    from kinodex.search.labels import LabelledFile as LabelledFile
    from kinodex.store.people import Person as Person
    from kinodex.training.train import train as train

# After each product, NumPy's BLAS threads would spin for 2**28 cycles, on the cores that the encoder needs next.
# OpenBLAS reads this once, when NumPy is imported.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")

# Imported on first use, because every decoding worker imports this package and needs none of them.
_HOMES = {
    "Copy": "copies.results",
    "Duplicates": "copies.results",
    "Face": "library.people",
    "FileStatus": "indexing.report",
    "Findings": "copies.results",
    "Hit": "search.hits",
    "IndexReport": "indexing.report",
    "KinodexError": "errors",
    "LabelledFile": "search.labels",
    "Library": "library",
    "ManifestRow": "library.labelling",
    "Person": "store.people",
    "Selection": "export.selection",
    "Rescorer": "methods.rescorer",
    "Stage": "indexing.stages.contract",
    "UnreadableError": "errors",
    "evaluate": "evaluation.evaluate",
    "train": "training.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinodex' has no attribute {name!r}")
    return getattr(import_module(f"kinodex.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
