"""Merging a picture's tokens as they go through a tower, which saves a quarter of its work and needs no training.

Tokens are ranked by how much they matter. Those that most resemble a higher one, for their importance, join the
nearest token that stays. This is density-peak clustering, with importance in the place of density.
"""

import numpy as np
from openvino import Node
from openvino import opset15 as ops

from kinodex.models.openvino.layers import floats, product, reshaped

# At each share of the depth, the share of the tokens that stays. Tokens grow more alike as they go deeper.
_SCHEDULE = ((0.25, 176 / 196), (0.42, 152 / 196), (0.59, 112 / 196), (0.75, 68 / 196))


def tokens_kept(depth: int, tokens: int) -> dict[int, int]:
    """By the block in whose middle the others go."""
    return {int(at * depth): round(share * tokens) for at, share in _SCHEDULE}


def thin(tokens: Node, sizes: Node, looks: Node, importance: Node, kept: int) -> tuple[Node, Node]:
    """`kept` tokens, and how many patches each stands for.

    `tokens` and `looks`, by which they are compared, are [1, count, hidden]. `sizes` and `importance` are [1, count].
    """
    count, last = tokens.shape[1], np.array([-1])
    importance, order = ops.topk(importance, count, 1, "max", "value", stable=True).outputs()
    order = reshaped(order, -1)
    unit = ops.gather(ops.normalize_l2(looks, last, 1e-12, "add"), order, 1)
    likeness = product(unit, unit)
    to_higher = ops.reduce_max(likeness - floats(3 * np.triu(np.ones((count, count)))), last)
    staying = ops.topk((floats(1) - to_higher) * ops.convert(importance, "f32"), kept, 1, "max", "index").output(1)
    # Among tokens that are exactly alike, each that stays must keep itself.
    to_staying = ops.gather(likeness + floats(np.eye(count)), reshaped(staying, -1), 1)
    joins = ops.topk(to_staying, 1, 1, "max", "value").output(1)
    members = ops.convert(ops.equal(joins, np.arange(kept, dtype=np.int32)[None, :, None]), "f32")
    shares = ops.gather(members * ops.gather(reshaped(sizes, 1, 1, -1), order, 2), _inverse(order), 2)
    sizes = ops.reduce_sum(shares, last, keep_dims=True)
    return ops.matmul(shares / sizes, tokens, False, False), reshaped(sizes, 1, -1)


def _inverse(order: Node) -> Node:
    return ops.topk(order, order.shape[0], 0, "min", "value").output(1)
