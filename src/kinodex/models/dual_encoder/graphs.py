"""SigLIP's and CLIP's towers as OpenVINO graphs, made straight from the weights so that a CPU needs no torch.

Each takes one input at a time. `tests/test_models.py` holds them to what transformers computes.
"""

import numpy as np
from openvino import Model, Node
from openvino import opset15 as ops

from kinodex.models.dual_encoder.layout import Layout, Weights
from kinodex.models.dual_encoder.merging_schedule import tokens_kept
from kinodex.models.dual_encoder.token_merging import merge_tokens
from kinodex.models.openvino.layers import Layers, floats, product, reshaped

_LAST = np.array([-1])


def picture_graph(layout: Layout, weights: Weights, *, merged: bool = False) -> Model:
    """Bytes [1, side, side, 3] to a vector [1, width]. Only SigLIP's tokens can be `merged`."""
    tower = Layers(weights=weights, config=layout.config.vision_config, path="vision_model")
    side = layout.framing.side
    picture = ops.parameter([1, side, side, 3], np.uint8)
    pixels = ops.convert(picture, "f32") * floats(layout.scale.ravel()) + floats(layout.shift.ravel())
    if layout.is_clip:
        tokens = (tower / "pre_layrnorm").norm(_embedded(tower, pixels, class_token=True))
        tokens = _through_blocks(tower, tokens)
        pooled = (tower / "post_layernorm").norm(ops.gather(tokens, 0, 1))
        return Model([product(pooled, floats(weights("visual_projection.weight")))], [picture])
    tokens = _embedded(tower, pixels)
    head = _PoolingHead(tower)
    blocks = tower.blocks()
    sizes = floats(np.ones((1, tokens.shape[1])))
    schedule = tokens_kept(len(blocks), tokens.shape[1]) if merged else {}
    bias = None
    for at, block in enumerate(blocks):
        tokens = block.attend(tokens, bias)
        if at in schedule:
            # Alike as the next attention will see them. The longest tokens gather what is known of the whole picture.
            standard = tower.standardised(tokens)
            next_block = blocks[min(at + 1, len(blocks) - 1)]
            metric = standard * floats(next_block["layer_norm1.weight"])
            heeded = ops.reduce_mean(head.attention(standard, sizes), np.array([1]))
            importance = ops.sqrt(heeded * sizes * ops.reduce_sum(tokens * tokens, _LAST))
            tokens, sizes = merge_tokens(tokens, sizes, metric, importance, schedule[at])
            # A merged token draws the attention of all that it stands for.
            bias = reshaped(ops.log(sizes), 1, 1, 1, -1)
        tokens = block.feed_forward(tokens)
    return Model([head.pool(tower.standardised(tokens), sizes)], [picture])


def patch_graph(tower: Layers) -> Model:
    """A SigLIP tower with no head, as in a captioner: pixels [1, 3, side, side] to tokens [1, patches, hidden]."""
    pixels = ops.parameter([1, 3, tower.config.image_size, tower.config.image_size], np.float32)
    tokens = _embedded(tower, ops.transpose(pixels, np.array([0, 2, 3, 1])))
    tokens = _through_blocks(tower, tokens)
    return Model([(tower / "post_layernorm").norm(tokens)], [pixels])


def text_graph(layout: Layout, weights: Weights, end_id: int) -> Model:
    """Token ids [1, length] and their embeddings [1, length, hidden] to a vector [1, width], and one for each token.

    The table of embeddings is most of a tower's size and a query needs a few rows of it, so the caller looks them up.
    """
    tower = Layers(weights=weights, config=layout.config.text_config, path="text_model")
    positions = tower["embeddings.position_embedding.weight"]
    length = len(positions)
    ids = ops.parameter([1, length], np.int64)
    rows = ops.parameter([1, *positions.shape], np.float32)
    causal = floats(np.triu(np.full((1, 1, length, length), -1e4), 1)) if layout.is_clip else None
    tokens = _through_blocks(tower, rows + floats(positions), causal)
    tokens = (tower / "final_layer_norm").norm(tokens)
    if layout.is_clip:
        tokens = product(tokens, floats(weights("text_projection.weight")))
        # The first end of text: CLIP pads with more of them.
        ends = ops.convert(ops.equal(ids, np.int64(end_id)), "i32")
        pooled_at = reshaped(ops.topk(ends, 1, 1, "max", "value", stable=True).output(1), 1)
    else:
        tokens = (tower / "head").linear(tokens)
        pooled_at = _LAST
    pooled = reshaped(ops.gather(tokens, pooled_at, 1), 1, -1)
    return Model([pooled, tokens], [ids, rows])


def _embedded(tower: Layers, pixels: Node, *, class_token: bool = False) -> Node:
    """Pixels [1, side, side, 3] to what enters the first block."""
    embeddings = tower / "embeddings"
    patch = tower.config.patch_size
    grid = pixels.shape[1] // patch
    weight = embeddings["patch_embedding.weight"]
    # NaFlex stores a linear layer on channels-last patches, and the others a convolution.
    if weight.ndim == 4:
        weight = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
    # Such as 384 pixels in patches of 14: the convolution leaves the rest out.
    covered = ops.slice(pixels, [0, 0], [grid * patch] * 2, [1, 1], [1, 2])
    patches = ops.transpose(reshaped(covered, grid, patch, grid, 3 * patch), np.array([0, 2, 1, 3]))
    tokens = product(reshaped(patches, 1, grid * grid, -1), floats(weight))
    positions = embeddings["position_embedding.weight"][None]
    if class_token:
        return ops.concat([floats(embeddings["class_embedding"][None, None]), tokens], 1) + floats(positions)
    return tokens + floats(positions + embeddings["patch_embedding.bias"])


def _through_blocks(tower: Layers, tokens: Node, bias: Node | None = None) -> Node:
    for block in tower.blocks():
        tokens = block.feed_forward(block.attend(tokens, bias))
    return tokens


class _PoolingHead:
    """SigLIP's, with the last layer norm. Its query is fixed, so tokens are pooled before they are projected."""

    def __init__(self, tower: Layers) -> None:
        self._head = tower / "head"
        self._norm = tower / "post_layernorm"
        heads = tower.config.num_attention_heads
        probe = self._head["probe"].ravel()
        to_query, to_key, self._to_value = self._head["attention.in_proj_weight"].reshape(3, heads, -1, len(probe))
        query_bias, _, self._value_bias = self._head["attention.in_proj_bias"].reshape(3, heads, -1)
        query = (to_query @ probe + query_bias) / np.sqrt(query_bias.shape[1])
        # Biases would add the same to every token's logit.
        self._to_logit = np.einsum("hd,hdw->hw", query, to_key) * self._norm["weight"]

    def attention(self, standard: Node, sizes: Node) -> Node:
        """[1, heads, count] from standardised tokens, and how many patches each stands for [1, count]."""
        logits = ops.transpose(product(standard, floats(self._to_logit)), np.array([0, 2, 1]))
        return ops.softmax(logits + ops.log(sizes), 2)

    def pool(self, standard: Node, sizes: Node) -> Node:
        head = self._head
        heads = len(self._to_logit)
        mixed = ops.matmul(self.attention(standard, sizes), standard, False, False)
        # The norm and the biases are folded into the weights: Arm has no half-precision kernel for a batched product
        # with a bias.
        values = reshaped(product(reshaped(mixed, heads, 1, -1), floats(self._to_value * self._norm["weight"])), 1, -1)
        value_bias = (self._value_bias + self._to_value @ self._norm["bias"]).ravel()
        out = head / "attention.out_proj"
        pooled = product(values, floats(out["weight"])) + floats(out["bias"] + out["weight"] @ value_bias)
        return pooled + (head / "mlp").mlp((head / "layernorm").norm(pooled))
