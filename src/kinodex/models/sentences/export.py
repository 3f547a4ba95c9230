"""Prepares a BERT sentence model as an OpenVINO graph, straight from its weights."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openvino
from openvino import Node
from openvino import opset15 as ops
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from kinodex.errors import KinodexError
from kinodex.models.card import CARD_FILE
from kinodex.models.dual_encoder.layout import Weights, read_weights
from kinodex.models.openvino.cpu import CpuGraph
from kinodex.models.openvino.layers import Layers, floats, product, reshaped
from kinodex.models.sentences import GRAPH_FILE, MOST_TOKENS, PIECES_FILE, POSITIONS_FILE, TABLE_FILE

_UNSEEN = -1e4


def export(checkpoint: Path, folder: Path) -> None:
    config = SimpleNamespace(**json.loads((checkpoint / "config.json").read_bytes()))
    weights = read_weights(checkpoint)
    _export_pieces(checkpoint, weights, folder)
    positions = weights("embeddings.position_embeddings.weight")[:MOST_TOKENS]
    np.save(folder / POSITIONS_FILE, positions + weights("embeddings.token_type_embeddings.weight")[0])
    openvino.save_model(_graph(weights, config), folder / GRAPH_FILE, compress_to_fp16=False)
    # Compiled now as a search will want it, so that the first one is as quick as the rest.
    CpuGraph(folder / GRAPH_FILE, "f32", for_one_input=True, keep_compiled=True)
    (folder / CARD_FILE).write_text("{}")


def _export_pieces(checkpoint: Path, weights: Weights, folder: Path) -> None:
    """SentencePiece loads in half the time that the checkpoint's tokenizer takes, but numbers its pieces otherwise."""
    file = next(checkpoint.glob("*.model"), None)
    if file is None:
        raise KinodexError("it has no SentencePiece vocabulary")
    shutil.copyfile(file, folder / PIECES_FILE)
    pieces = SentencePieceProcessor(model_proto=file.read_bytes())
    ids = Tokenizer.from_file(str(checkpoint / "tokenizer.json")).get_vocab()
    rows = [ids[piece] for piece in pieces.id_to_piece(list(range(len(pieces))))]
    weights("embeddings.word_embeddings.weight").astype("<f2")[rows].tofile(folder / TABLE_FILE)


def _graph(weights: Weights, config: SimpleNamespace) -> openvino.Model:
    """From embeddings [1, count, hidden] to tokens. Several sentences may share the input, each under a number."""
    count = openvino.Dimension(2, MOST_TOKENS)
    embedded = ops.parameter(openvino.PartialShape([1, count, config.hidden_size]), np.float32)
    numbers = ops.parameter(openvino.PartialShape([1, count]), np.float32)
    apart = ops.not_equal(reshaped(numbers, 1, 1, -1, 1), reshaped(numbers, 1, 1, 1, -1))
    bias = ops.convert(apart, "f32") * floats(_UNSEEN)
    tokens = Layers(weights, config, "embeddings.LayerNorm").norm(embedded)
    for number in range(config.num_hidden_layers):
        block = Layers(weights, config, f"encoder.layer.{number}")
        tokens = (block / "attention.output.LayerNorm").norm(tokens + _attention(block / "attention", tokens, bias))
        hidden = ops.gelu(_linear(block / "intermediate.dense", tokens), "ERF")
        tokens = (block / "output.LayerNorm").norm(tokens + _linear(block / "output.dense", hidden))
    return openvino.Model([tokens], [embedded, numbers])


def _attention(layers: Layers, tokens: Node, bias: Node) -> Node:
    width = layers.config.hidden_size
    heads = layers.config.num_attention_heads
    by_head = np.array([0, 2, 1, 3])
    projected = (_linear(layers / "self" / part, tokens) for part in ("query", "key", "value"))
    parts = [ops.transpose(reshaped(part, 1, -1, heads, width // heads), by_head) for part in projected]
    mixed = ops.transpose(ops.scaled_dot_product_attention(*parts, bias), by_head)
    return _linear(layers / "output.dense", reshaped(mixed, 1, -1, width))


def _linear(layer: Layers, tokens: Node) -> Node:
    """With weights of eight bits. A query's few tokens spend their time waiting for the weights to be read."""
    weight = layer["weight"]
    step = np.abs(weight).max(axis=1, keepdims=True).clip(min=1e-12) / 127
    levels = ops.constant(np.rint(weight / step).astype(np.int8))
    return product(tokens, ops.convert(levels, "f32") * floats(step)) + floats(layer["bias"])
