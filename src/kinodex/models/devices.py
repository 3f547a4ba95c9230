"""Whether there is a GPU to use. It is looked for at each start, and without importing torch where none can be."""

import logging
import os
import shutil
import sys

from kinodex import extras
from kinodex.errors import KinodexError

DEVICE_VARIABLE = "KINODEX_DEVICE"
# Those of NVIDIA's driver, of its Jetson boards, of AMD's ROCm, and of WSL.
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/nvhost-ctrl", "/dev/kfd", "/dev/dxg")
_log = logging.getLogger(__name__)


def is_gpu_allowed() -> bool:
    asked = os.environ.get(DEVICE_VARIABLE, "").strip().lower()
    if asked not in ("", "auto", "cpu"):
        raise KinodexError(f"{DEVICE_VARIABLE} is {asked!r}. Set it to auto or cpu.")
    return asked != "cpu"


def find_gpu() -> str | None:
    """torch's name for a GPU that works."""
    has_driver = sys.platform == "darwin" or _has_nvidia_driver() or any(map(os.path.exists, _DRIVER_FILES))
    if not (is_gpu_allowed() and extras.is_installed("torch") and (has_driver or "torch" in sys.modules)):
        return None
    try:
        from kinodex.models.dual_encoder import gpu
    except (ImportError, OSError) as error:
        _log.warning("torch cannot be loaded (%s), so the CPU is used.", cause_of(error))
        return None
    return gpu.accelerator()


def advice_on_idle_gpu() -> str | None:
    """For when no GPU was found: what would put one to use, if the machine has one."""
    if not (is_gpu_allowed() and _has_nvidia_driver()):
        return None
    return (
        "The NVIDIA GPU is not used, for want of a CUDA build of torch that works with it. In the folder of Kinodex, "
        f"run: {extras.install_command('torch', with_cuda=True)}"
    )


def cause_of(error: BaseException) -> str:
    """A GPU's errors run to many lines."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


def _has_nvidia_driver() -> bool:
    return shutil.which("nvidia-smi") is not None
