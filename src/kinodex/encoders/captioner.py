"""Captions for frames from a local vision-language model."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import logging

from kinodex.encoders import PROMPTS, cache, checkpoints, cpu, gpu, precision
from kinodex.encoders.card import CARD_FILE, PICTURE_GRAPH
from kinodex.errors import KinodexError
from kinodex.media.types import Framing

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
        self._device = gpu.accelerator() or "cpu"
        half = self._device != "cpu" or "bf16" in cpu.capabilities()
        try:
            self._processor = AutoProcessor.from_pretrained(checkpoint, padding_side="left")
            self._model = _load(checkpoint, torch.bfloat16 if half else torch.float32).to(self._device)
        except (ImportError, OSError, ValueError) as error:
            raise KinodexError(f"Cannot caption with {name}: {str(error).strip().splitlines()[0]}") from error
        if checkpoints.model_type(checkpoint) in _EXPORTED_TYPES:
            # A thumbnail has no detail for tiles to show.
            pictures = self._processor.image_processor
            pictures.do_image_splitting, pictures.size = False, pictures.max_image_size
            if self._device == "cpu":
                self._model.model.vision_model = _ExportedEyes(cache.prepare(name, "captioner"))
                self._model.model.connector = nn.Identity()
        words, self._most_tokens, self._sentences = PROMPTS[prompt]
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": words}]}
        self._prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True).rstrip(" ") + _OPENING

    @torch.inference_mode()
    def __call__(self, images: Sequence[Image.Image]) -> list[str]:
        given = self._processor(text=[self._prompt] * len(images), images=[[i] for i in images], return_tensors="pt")
        given = given.to(self._device, self._model.dtype)
        written = self._model.generate(**given, max_new_tokens=self._most_tokens, do_sample=False)
        texts = self._processor.batch_decode(written[:, given["input_ids"].shape[1] :], skip_special_tokens=True)
        return [" ".join(re.split(r"(?<=[.!?]) ", " ".join(text.split()))[: self._sentences]) for text in texts]


def export(checkpoint: Path, folder: Path) -> None:
    model = _load(checkpoint, torch.float32).model
    pictures = AutoProcessor.from_pretrained(checkpoint).image_processor
    views = precision.picture_inputs(Framing(pictures.max_image_size["longest_edge"], False, int(pictures.resample)))
    calibration, check = (
        [
            [pictures(view, do_image_splitting=False, size=pictures.max_image_size)["pixel_values"][0][0]]
            for view in part
        ]
        for part in (views[0][::4], views[1][::4])
    )
    found, _ = precision.export_fastest(
        _Eyes(model).eval(), calibration, check, _LEAST_AGREEMENT, folder / PICTURE_GRAPH
    )
    (folder / CARD_FILE).write_text(json.dumps(asdict(found)))


def _load(checkpoint: Path, dtype: torch.dtype) -> Any:
    return AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=dtype, local_files_only=True)


class _Eyes(nn.Module):
    """Pixels [batch, 3, side, side] to the tokens that stand for them in the prompt."""

    may_merge = True

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone, self.connector = model.vision_model, model.connector

    def forward(self, pixels: Tensor) -> Tensor:
        embeddings = self.backbone.embeddings
        tokens = embeddings.patch_embedding(pixels).flatten(2).transpose(1, 2) + embeddings.position_embedding.weight
        return self.connector(
            self.backbone.post_layernorm(self.backbone.encoder(inputs_embeds=tokens).last_hidden_state)
        )


class _ExportedEyes(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._graph = cpu.CpuGraph(folder / PICTURE_GRAPH, json.loads((folder / CARD_FILE).read_text())["floats"])

    def forward(self, pixel_values: Tensor, **_: object) -> BaseModelOutput:
        outputs = self._graph([[pixels.float().numpy()] for pixels in pixel_values])
        return BaseModelOutput(
            last_hidden_state=torch.stack([torch.tensor(o) for (o,) in outputs]).to(pixel_values.dtype)
        )
