"""A Whisper checkpoint's weights, arranged as CTranslate2 wants them. Its own converter would need torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from kinodex.models.dual_encoder.layout import Weights, read_weights

_TIMESTAMP_SECONDS = 0.02


def convert(checkpoint: Path, folder: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    weights = read_weights(checkpoint)
    spec = WhisperSpec(
        num_encoder_layers=config["encoder_layers"],
        num_encoder_heads=config["encoder_attention_heads"],
        num_decoder_layers=config["decoder_layers"],
        num_decoder_heads=config["decoder_attention_heads"],
    )
    _fill_stack(spec.encoder, weights, "model.encoder")
    _fill(spec.encoder.conv1, weights, "model.encoder.conv1")
    _fill(spec.encoder.conv2, weights, "model.encoder.conv2")
    _fill_stack(spec.decoder, weights, "model.decoder")
    spec.decoder.embeddings.weight = weights("model.decoder.embed_tokens.weight")
    is_tied = config.get("tie_word_embeddings", True)
    spec.decoder.projection.weight = spec.decoder.embeddings.weight if is_tied else weights("proj_out.weight")
    vocabulary = _vocabulary(checkpoint, config["vocab_size"])
    spec.register_vocabulary(vocabulary)
    _configure(spec.config, checkpoint, config, vocabulary)
    spec.validate()
    spec.optimize(quantization="int8")
    folder.mkdir()
    spec.save(str(folder))


def _fill_stack(stack: Any, weights: Weights, path: str) -> None:
    stack.position_encodings.encodings = weights(f"{path}.embed_positions.weight")
    _fill_norm(stack.layer_norm, weights, f"{path}.layer_norm")
    for number, block in enumerate(stack.layer):
        at = f"{path}.layers.{number}"
        _fill_attention(block.self_attention, weights, f"{at}.self_attn", ["qkv"])
        if hasattr(block, "attention"):
            _fill_attention(block.attention, weights, f"{at}.encoder_attn", ["q", "kv"])
        _fill_norm(block.ffn.layer_norm, weights, f"{at}.final_layer_norm")
        _fill(block.ffn.linear_0, weights, f"{at}.fc1")
        _fill(block.ffn.linear_1, weights, f"{at}.fc2")


def _fill_attention(attention: Any, weights: Weights, path: str, groups: list[str]) -> None:
    """Each of `groups` names the projections that read the same input, and so are one layer."""
    *projections, output = attention.linear
    for layer, group in zip(projections, groups, strict=True):
        layer.weight = np.concatenate([weights(f"{path}.{part}_proj.weight") for part in group])
        # Whisper's keys have no bias.
        no_bias = np.zeros(len(layer.weight) // len(group), np.float32)
        layer.bias = np.concatenate([no_bias if part == "k" else weights(f"{path}.{part}_proj.bias") for part in group])
    _fill(output, weights, f"{path}.out_proj")
    _fill_norm(attention.layer_norm, weights, f"{path}_layer_norm")


def _fill(layer: Any, weights: Weights, path: str) -> None:
    layer.weight = weights(f"{path}.weight")
    layer.bias = weights(f"{path}.bias")


def _fill_norm(norm: Any, weights: Weights, path: str) -> None:
    norm.gamma = weights(f"{path}.weight")
    norm.beta = weights(f"{path}.bias")


def _vocabulary(checkpoint: Path, size: int) -> list[str]:
    """Older tokenizers leave out the timestamps, which come last."""
    ids = Tokenizer.from_file(str(checkpoint / "tokenizer.json")).get_vocab()
    tokens = sorted(ids, key=ids.__getitem__)[:size]
    return tokens + [f"<|{step * _TIMESTAMP_SECONDS:.2f}|>" for step in range(size - len(tokens))]


def _configure(decoding: Any, checkpoint: Path, config: dict[str, Any], vocabulary: list[str]) -> None:
    file = checkpoint / "generation_config.json"
    given = config | (json.loads(file.read_bytes()) if file.exists() else {})
    decoding.suppress_ids = given.get("suppress_tokens") or []
    decoding.suppress_ids_begin = given.get("begin_suppress_tokens") or []
    # The languages' tokens lie between these two.
    decoding.lang_ids = list(range(vocabulary.index("<|startoftranscript|>") + 1, vocabulary.index("<|translate|>")))
    # Where nobody has said which heads follow the sound, Whisper's authors use those of the upper half.
    upper_layers = range(config["decoder_layers"] // 2, config["decoder_layers"])
    upper_heads = [(layer, head) for layer in upper_layers for head in range(config["decoder_attention_heads"])]
    decoding.alignment_heads = given.get("alignment_heads") or upper_heads
