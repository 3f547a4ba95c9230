"""What a run was, kept with its results so that it can be repeated."""

import json
from importlib.metadata import version
from typing import Any

RunRecord = dict[str, Any]


def run_record(
    *, model: str, protocol: str, dataset: str, split: str, split_is_made_up: bool, seed: int | None, **options: Any
) -> RunRecord:
    """As JSON will hold it. Options that are None are left out."""
    record = {
        "model": model,
        "protocol": protocol,
        "dataset": dataset,
        "split": split,
        "split_is_made_up": split_is_made_up,
        "seed": seed,
        "version": version("kinodex"),
    }
    record |= {name: value for name, value in options.items() if value is not None}
    return json.loads(json.dumps(record, default=str))
