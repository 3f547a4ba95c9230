"""Captions for frames from a local vision-language model."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import logging

from kinodex.errors import KinodexError
from kinodex.media.types import Framing
from kinodex.models import PROMPTS, cache, checkpoints
from kinodex.models.card import CARD_FILE, PICTURE_GRAPH
from kinodex.models.device_choice import OnBestDevice
from kinodex.models.dual_encoder import graphs
from kinodex.models.dual_encoder.layout import read_weights
from kinodex.models.openvino import cpu, precision
from kinodex.models.openvino.layers import Layers

# SmolVLM's family, whose picture tower is most of its cost and has SigLIP's layers.
_EXPORTED_TYPES = ("idefics3", "smolvlm")
_LEAST_AGREEMENT = 0.95
# Left to itself, a small model spends its first dozen words on "The image depicts a scene from a movie".
_OPENING = " In this image we can see"


class Captioner:
    def __init__(self, name: str, prompt: str) -> None:
        """`prompt` is a key of `PROMPTS`."""
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        checkpoint = checkpoints.fetch(name, "captioner")
        is_exported = checkpoints.model_type(checkpoint) in _EXPORTED_TYPES

        def load(device: str) -> Any:
            dtype = torch.bfloat16 if device != "cpu" or "bf16" in cpu.capabilities() else torch.float32
            model = AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=dtype, local_files_only=True)
            if is_exported and device == "cpu":
                model.model.vision_model = _ExportedTower(cache.PreparedModel(name, "captioner"))
            return model.to(device)

        try:
            self._processor = AutoProcessor.from_pretrained(checkpoint, padding_side="left")
            self._model = OnBestDevice(load)
        except (ImportError, OSError, ValueError) as error:
            raise KinodexError(f"Cannot caption with {name}: {str(error).strip().splitlines()[0]}") from error
        if is_exported:
            # A thumbnail has no detail for tiles to show.
            pictures = self._processor.image_processor
            pictures.do_image_splitting = False
            pictures.size = pictures.max_image_size
        words, self._most_tokens, self._sentences = PROMPTS[prompt]
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": words}]}
        self._prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True).rstrip(" ") + _OPENING

    @property
    def is_on_gpu(self) -> bool:
        return self._model.device != "cpu"

    def __call__(self, images: Sequence[Image.Image]) -> list[str]:
        return self._model.run(partial(self._captions, images))

    @torch.inference_mode()
    def _captions(self, images: Sequence[Image.Image], model: Any, device: str) -> list[str]:
        prompts = [self._prompt] * len(images)
        given = self._processor(text=prompts, images=[[image] for image in images], return_tensors="pt")
        given = given.to(device, model.dtype)
        written = model.generate(**given, max_new_tokens=self._most_tokens, do_sample=False)
        prompt_length = given["input_ids"].shape[1]
        texts = self._processor.batch_decode(written[:, prompt_length:], skip_special_tokens=True)
        return [self._first_sentences(text) for text in texts]

    def _first_sentences(self, text: str) -> str:
        sentences = re.split(r"(?<=[.!?]) ", " ".join(text.split()))
        return " ".join(sentences[: self._sentences])


def export(checkpoint: Path, folder: Path) -> None:
    config = AutoConfig.from_pretrained(checkpoint).vision_config
    tower = Layers(weights=read_weights(checkpoint), config=config, path="model.vision_model")
    processor = AutoProcessor.from_pretrained(checkpoint).image_processor

    def processed(views: precision.Inputs) -> precision.Inputs:
        results = (processor(view, do_image_splitting=False, size=processor.max_image_size) for view in views)
        return [[result["pixel_values"][0][0]] for result in results]

    framing = Framing(side=config.image_size, centre_crop=False, resample=int(processor.resample))
    calibration, check = precision.picture_inputs(framing)
    found, _ = precision.export_fastest(
        lambda: graphs.patch_graph(tower),
        folder / PICTURE_GRAPH,
        calibration=processed(calibration[::3]),
        check=processed(check[::4]),
        least_agreement=_LEAST_AGREEMENT,
    )
    (folder / CARD_FILE).write_text(json.dumps(asdict(found)))


class _ExportedTower(nn.Module):
    """Stands in for the captioner's picture tower."""

    def __init__(self, prepared: cache.PreparedModel) -> None:
        super().__init__()
        self._graph = prepared.graph(PICTURE_GRAPH, prepared.card["floats"])

    def forward(self, pixel_values: Tensor, **_: object) -> BaseModelOutput:
        outputs = self._graph([[pixels.float().numpy()] for pixels in pixel_values])
        tokens = torch.stack([torch.tensor(output) for (output,) in outputs])
        return BaseModelOutput(last_hidden_state=tokens.to(pixel_values.dtype))
