"""How much of the processor Kinodex may use."""

import os


def usable_cores() -> int:
    """All that this process may run on, or fewer if KINODEX_CORES says so."""
    cores = os.process_cpu_count() or 1
    asked = os.environ.get("KINODEX_CORES", "")
    return min(max(int(asked), 1), cores) if asked.isdecimal() else cores
