"""A small multilingual model that takes a line of dialogue, or a query, to a vector of its meaning."""

import os

DEFAULT_SENTENCE_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_TOKENS = 128
GRAPH_FILE = "sentences.xml"
PIECES_FILE = "pieces.model"
TABLE_FILE = "pieces.f16"
"""The embedding of each piece, by SentencePiece's own ids."""
POSITIONS_FILE = "positions.npy"


def chosen_model(in_use: str | None) -> str | None:
    """The user's choice, or else the one that a library has `in_use`. None if the user wants none."""
    name = os.environ.get("KINODEX_SENTENCE_MODEL") or in_use or DEFAULT_SENTENCE_MODEL
    return None if name.lower() == "none" else name
