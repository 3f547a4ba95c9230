"""DML's descriptors, from the intermediate layers of a ResNet or of a search model's picture tower."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import xxhash
from PIL import Image
from torch import Tensor
from transformers import ResNetModel
from transformers.utils import logging

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.files.hashes import full_digest
from kinodex.media.pictures import THUMBNAIL_SIDE, model_input
from kinodex.media.types import Framing
from kinodex.methods import dml
from kinodex.models import checkpoints, trained
from kinodex.models.device_choice import OnBestDevice
from kinodex.models.dual_encoder.towers import load_towers
from kinodex.models.openvino import cpu

RESNET = "microsoft/resnet-50"
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
_TAPS = 4
_BATCH = 16


class Backbone:
    """Pictures to descriptors [count, channels]. They are squashed, as the library's thumbnails are."""

    def __init__(self, name: str) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.name = name
        checkpoint = checkpoints.fetch(name, "backbone")
        is_resnet = checkpoints.model_type(checkpoint) == "resnet"

        def load(device: str) -> Any:
            network = ResNetModel.from_pretrained(checkpoint) if is_resnet else load_towers(checkpoint)[0]
            return network.to(device)

        self._network = OnBestDevice(load)
        side = THUMBNAIL_SIDE if is_resnet else self._network.run(lambda tower, _: tower.framing.side)
        self.framing = Framing(side=side, centre_crop=False, resample=Image.Resampling.BILINEAR)

    def __call__(self, images: Sequence[Image.Image]) -> Tensor:
        pictures = torch.from_numpy(np.stack([model_input(image, self.framing) for image in images]))
        return torch.cat([self._network.run(partial(_descriptors, batch)) for batch in pictures.split(_BATCH)])


@torch.no_grad()
def _descriptors(pictures: Tensor, network: Any, device: str) -> Tensor:
    with torch.autocast(device, enabled=device != "cpu" or "bf16" in cpu.capabilities()):
        layers = _layers(network, pictures.to(device))
    return dml.frame_descriptors(layers).cpu()


def _layers(network: Any, pictures: Tensor) -> list[Tensor]:
    """A ResNet's four stages, or four evenly spaced blocks of a transformer: each [count, positions, channels]."""
    if isinstance(network, ResNetModel):
        pixels = pictures / 255 - pictures.new_tensor(_IMAGENET_MEAN, dtype=torch.float32)
        pixels /= pixels.new_tensor(_IMAGENET_DEVIATION)
        stages = network(pixels.permute(0, 3, 1, 2), output_hidden_states=True).hidden_states[1:]
        return [stage.flatten(2).mT for stage in stages]
    blocks = network.backbone.encoder.layers
    outputs: list[Tensor] = []
    tapped = sorted({ceil(len(blocks) * tap / _TAPS) - 1 for tap in range(1, _TAPS + 1)})
    hooks = [blocks[at].register_forward_hook(lambda _, __, tokens: outputs.append(tokens)) for at in tapped]
    network(pictures)
    for hook in hooks:
        hook.remove()
    return outputs


@dataclass(frozen=True)
class TrainedDescriptor:
    """A backbone and the network trained on it, as `train dml` stores them in a folder."""

    backbone: Backbone
    network: dml.Embedding

    def config(self) -> trained.Config:
        shapes = [weight.shape for weight in self.network.parameters() if weight.ndim == 2]
        return {
            "method": "dml",
            "backbone": self.backbone.name,
            "channels": shapes[0][1],
            "widths": [shape[0] for shape in shapes],
        }

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            config = trained.read_config(folder) or {}
            network = dml.Embedding(config["channels"], config["widths"])
            network.load_state_dict(trained.read_weights(folder))
        except (KeyError, RuntimeError) as error:
            raise KinodexError(f"{folder} holds no whole model from `kinodex train dml`. Give its folder.") from error
        return cls(Backbone(config["backbone"]), network)

    @staticmethod
    def fingerprint(folder: Path) -> str:
        return xxhash.xxh3_128_hexdigest(
            full_digest(folder / trained.CONFIG_FILE) + full_digest(folder / trained.WEIGHTS_FILE)
        )

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> Floats:
        """Unit vectors [count, width], one for each frame: late fusion, with the averaging left undone."""
        return self.network(self.backbone(images)).numpy()
