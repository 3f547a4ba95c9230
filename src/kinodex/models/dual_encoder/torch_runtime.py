"""Both towers on torch in float32, on a GPU if there is one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.models.dual_encoder import gpu
from kinodex.models.dual_encoder.towers import PictureTower, TextTower, load_towers
from kinodex.models.openvino.cpu import unit

_FRAMES_AT_ONCE = 48


class TorchRuntime:
    def __init__(self, pictures: PictureTower, texts: TextTower) -> None:
        self._pictures = pictures
        self._texts = texts
        self.clip_frames = pictures.clip_frames

    @classmethod
    def load(cls, checkpoint: Path) -> Self:
        pictures, texts = load_towers(checkpoint)
        device = gpu.accelerator() or "cpu"
        return cls(pictures.to(device), texts.to(device))

    @torch.no_grad()
    def picture_vectors(self, inputs: Sequence[Sequence[Pixels]]) -> Floats:
        pictures = torch.from_numpy(np.stack([picture for (picture,) in inputs]))
        batches = pictures.split(max(_FRAMES_AT_ONCE // (self.clip_frames or 1), 1))
        return unit(torch.cat([self._pictures(batch.to(self._device)).cpu() for batch in batches]).numpy())

    @torch.no_grad()
    def text_vectors(self, ids: NDArray[np.int64]) -> tuple[Floats, Floats]:
        vectors, tokens = self._texts.with_tokens(torch.from_numpy(ids).to(self._device))
        return vectors.cpu().numpy(), tokens.cpu().numpy()

    @property
    def _device(self) -> torch.device:
        return self._pictures.scale.device
