"""How much of the processor Kinodex may use."""

import os


def usable_cores() -> int:
    """All that this process may run on, or fewer if KINODEX_CORES says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("KINODEX_CORES", "")
    return min(max(int(asked), 1), cores) if asked.isdecimal() else cores
