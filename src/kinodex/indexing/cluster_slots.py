"""Where a Ray cluster's tasks run: one on each core, with a share of a GPU where there is one to share."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kinodex.models.devices import DEVICE_VARIABLE

# A GPU outruns one decoder, so several tasks share it. Each holds its own copy of the tower there.
_TASKS_PER_GPU = 8


class Slot(NamedTuple):
    """Room for one task at a time."""

    node: str | None
    core: int
    has_gpu: bool
    """Whether its node has any."""
    uses_gpu: bool

    def task_options(self) -> dict[str, Any]:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        options: dict[str, Any] = {"num_cpus": 1}
        if self.node:
            # Softly, so that the task moves if its node is lost.
            options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(self.node, soft=True)
        if self.uses_gpu:
            options["num_gpus"] = 1 / _TASKS_PER_GPU
        elif self.has_gpu:
            # Ray does not hide a GPU from a task that has no share of it.
            options["runtime_env"] = {"env_vars": {DEVICE_VARIABLE: "cpu"}}
        return options


def slots_of(nodes: Iterable[Mapping[str, Any]]) -> list[Slot]:
    """From `ray.nodes()`. Those with a GPU come first, and so get the largest files."""
    slots = []
    for node in nodes:
        offered = node["Resources"] if node["Alive"] else {}
        shares = int(offered.get("GPU", 0) * _TASKS_PER_GPU)
        for core in range(int(offered.get("CPU", 0))):
            slots.append(Slot(node=node["NodeID"], core=core, has_gpu=shares > 0, uses_gpu=core < shares))
    # One more waits for any core, which is what makes a cluster that scales itself grow.
    waiting = Slot(node=None, core=0, has_gpu=any(slot.has_gpu for slot in slots), uses_gpu=False)
    return [*sorted(slots, key=lambda slot: not slot.uses_gpu), waiting]
