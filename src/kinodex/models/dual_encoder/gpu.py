"""Running the picture tower on CUDA or MPS with torch, in half precision."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from kinodex.arrays import Floats, Pixels
from kinodex.models.dual_encoder.towers import load_towers

_BATCH = 128


def accelerator() -> str | None:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


class GpuTower:
    def __init__(self, checkpoint: Path, device: str) -> None:
        self._device = device
        self._tower = load_towers(checkpoint)[0].to(device, torch.float16)

    @torch.inference_mode()
    def vectors(self, inputs: Sequence[Sequence[Pixels]]) -> Floats:
        """Unit vectors [count, ..., width] for pictures or clips, each alone in a list of arguments."""
        pictures = torch.from_numpy(np.stack([picture for (picture,) in inputs]))
        batches = pictures.split(max(_BATCH // (self._tower.clip_frames or 1), 1))
        vectors = torch.cat([self._tower(batch.to(self._device)) for batch in batches])
        return torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy()
