"""Whether and where a SigLIP tower merges its tokens. It depends on the weights alone, and never on the machine."""

# At each share of the depth, the share of the tokens that stays. Tokens grow more alike as they go deeper.
SCHEDULE = ((0.25, 176 / 196), (0.42, 152 / 196), (0.59, 112 / 196), (0.75, 68 / 196))
LEAST_AGREEMENT = 0.985
"""A tower whose merged vectors have a lower mean cosine to its plain ones, both in float32, runs plain."""

# What the vectors in libraries were made with before a fingerprint covered it.
_UNSTATED = "((0.25, 0.898), (0.42, 0.776), (0.59, 0.571), (0.75, 0.347)) if 0.985"


def tokens_kept(depth: int, tokens: int) -> dict[int, int]:
    """By the block in whose middle the others go."""
    return {int(at * depth): round(share * tokens) for at, share in SCHEDULE}


def fingerprint_facts() -> list[bytes]:
    """Any other merging makes another encoder, with its own fingerprint and its own export."""
    steps = tuple((at, round(share, 3)) for at, share in SCHEDULE)
    merging = f"{steps} if {LEAST_AGREEMENT}"
    return [] if merging == _UNSTATED else [merging.encode()]
