"""spaCy's English parser, which HANet's role graph is read from."""

import threading
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import Any

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.models.dual_encoder.tokenizer import tidy

_PIPELINE = "en_core_web_sm"
_LOCK = threading.Lock()


def require_parser() -> None:
    extras.require("hanet", "parse sentences")
    if find_spec(_PIPELINE) is None:
        raise KinodexError(f"HANet needs spaCy's English model. Run: python -m spacy download {_PIPELINE}")


def parse(texts: Iterable[str]) -> list[Any]:
    with _LOCK:
        return list(_pipeline().pipe(map(tidy, texts)))


@cache
def _pipeline() -> Any:
    require_parser()
    import spacy

    return spacy.load(_PIPELINE, exclude=["ner"])
