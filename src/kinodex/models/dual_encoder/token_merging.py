"""Merging a picture's tokens as they go through a tower, which saves a quarter of its work and needs no training.

Tokens are ranked by how much they matter. Those that most resemble a higher one, for their importance, join the
nearest token that stays. This is density-peak clustering, with importance in the place of density.
`gpu.py` does the same on torch.
"""

import numpy as np
from openvino import Node
from openvino import opset15 as ops

from kinodex.models.openvino.layers import floats, product, reshaped

_LAST = np.array([-1])


def merge_tokens(tokens: Node, sizes: Node, metric: Node, importance: Node, kept: int) -> tuple[Node, Node]:
    """`kept` tokens, and how many patches each stands for.

    `tokens` and `metric`, by which they are compared, are [1, count, hidden]. `sizes` and `importance` are [1, count].
    """
    count = tokens.shape[1]
    importance, order = ops.topk(importance, count, 1, "max", "value", stable=True).outputs()
    order = reshaped(order, -1)
    unit = ops.gather(ops.normalize_l2(metric, _LAST, 1e-12, "add"), order, 1)
    likeness = product(unit, unit)
    not_higher = floats(3 * np.triu(np.ones((count, count))))
    to_higher = ops.reduce_max(likeness - not_higher, _LAST)
    worth = (floats(1) - to_higher) * ops.convert(importance, "f32")
    staying = ops.topk(worth, kept, 1, "max", "index").output(1)
    # Among tokens that are exactly alike, each that stays must keep itself.
    to_staying = ops.gather(likeness + floats(np.eye(count)), reshaped(staying, -1), 1)
    joins = ops.topk(to_staying, 1, 1, "max", "value").output(1)
    members = ops.convert(ops.equal(joins, np.arange(kept, dtype=np.int32)[None, :, None]), "f32")
    ordered_sizes = ops.gather(reshaped(sizes, 1, 1, -1), order, 2)
    shares = ops.gather(members * ordered_sizes, _inverse(order), 2)
    sizes = ops.reduce_sum(shares, _LAST, keep_dims=True)
    return ops.matmul(shares / sizes, tokens, False, False), reshaped(sizes, 1, -1)


def _inverse(order: Node) -> Node:
    return ops.topk(order, order.shape[0], 0, "min", "value").output(1)
