"""A SigLIP or CLIP checkpoint as two torch modules, the only definition of either network."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, CLIPImageProcessorPil, SiglipImageProcessorPil
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import logging

from kinodex.encoders import checkpoints, trained
from kinodex.media.types import Framing
from kinodex.methods.merging import match
from kinodex.methods.tempme import Schedule, TempMe, pool_each_frame

_MERGE_AT_DEPTH, _MERGED_SHARE = 0.6, 0.33


class PictureTower(nn.Module):
    """Bytes [batch, side, side, 3] to vectors [batch, width]."""

    scale: Tensor
    shift: Tensor
    clip_frames: int | None = None
    may_merge = True

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.backbone = model.vision_model
        self.projection = getattr(model, "visual_projection", nn.Identity())
        self.class_tokens = int(model.config.model_type == "clip")
        config = model.config.vision_config
        # SigLIP 2's NaFlex variants take patches; they are given the square grid that they were trained on.
        self.patch_side = config.patch_size if model.config.model_type == "siglip2" else None
        side = config.patch_size * round(config.num_patches**0.5) if self.patch_side else config.image_size
        self.framing = Framing(side, model.config.model_type == "clip", int(processor.resample))
        mean, deviation = torch.tensor(processor.image_mean), torch.tensor(processor.image_std)
        self.register_buffer("scale", 1 / (255 * deviation[:, None, None]))
        self.register_buffer("shift", -(mean / deviation)[:, None, None])

    def forward(self, pictures: Tensor) -> Tensor:
        tokens = self.backbone.encoder(inputs_embeds=self.embed(pictures)).last_hidden_state
        if self.class_tokens:
            return self.projection(self.backbone.post_layernorm(tokens[:, 0]))
        return self.backbone.head(self.backbone.post_layernorm(tokens))

    def embed(self, pictures: Tensor) -> Tensor:
        """What enters the first layer: [batch, tokens, hidden]."""
        pixels = pictures.permute(0, 3, 1, 2).to(self.scale.dtype) * self.scale + self.shift
        embeddings = self.backbone.embeddings
        if not self.patch_side:
            return self.backbone.pre_layrnorm(embeddings(pixels)) if self.class_tokens else embeddings(pixels)
        grid = self.framing.side // self.patch_side
        patches = pixels.reshape(-1, 3, grid, self.patch_side, grid, self.patch_side).permute(0, 2, 4, 3, 5, 1)
        return embeddings.patch_embedding(patches.flatten(3).flatten(1, 2)) + embeddings.position_embedding.weight


class ClipTower(PictureTower):
    """TempMe on a picture tower: bytes [videos, frames, side, side, 3] to vectors [videos, frames, width]."""

    may_merge = False

    def __init__(self, model: Any, processor: Any, schedule: Schedule) -> None:
        super().__init__(model, processor)
        self.tempme = TempMe(schedule, model.config.vision_config.hidden_size, self.class_tokens)
        self.clip_frames = schedule.frames if schedule.groups else 1

    def forward(self, pictures: Tensor) -> Tensor:
        backbone = self.backbone
        tokens, masses = self.tempme(backbone.encoder.layers, self.embed(pictures.flatten(0, 1)))
        if self.class_tokens:
            vectors = self.projection(backbone.post_layernorm(tokens[:, : int(masses.shape[-1])]))
        else:
            vectors = pool_each_frame(backbone.head, backbone.post_layernorm(tokens), masses)
        return vectors.reshape(int(pictures.shape[0]), int(pictures.shape[1]), -1)


class MergingEncoder(nn.Module):
    """A tower's layers, with the most alike tokens merged for the later ones and spread out again at the end.

    Untrained, this is nearly free only in moderation and past the middle: it saves an eighth of the work.
    """

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.layers = encoder.layers

    def forward(self, inputs_embeds: Tensor, **_: object) -> BaseModelOutput:
        tokens, at = inputs_embeds, int(_MERGE_AT_DEPTH * len(self.layers))
        for layer in self.layers[:at]:
            tokens = layer(tokens, None)
        layer = self.layers[at]
        tokens = tokens + layer.self_attn(layer.layer_norm1(tokens))[0]
        batch, count = map(int, tokens.shape[:2])
        assignment = match(tokens, int(_MERGED_SHARE * count), 1).add_up(torch.eye(count).expand(batch, -1, -1))
        sizes = assignment.sum(dim=-1, keepdim=True)
        tokens = assignment @ tokens / sizes
        tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
        for layer in self.layers[at + 1 :]:
            # A merged token draws the attention of all that it stands for.
            tokens = layer(tokens, sizes.log().transpose(1, 2)[:, None])
        return BaseModelOutput(last_hidden_state=assignment.transpose(1, 2) @ tokens)


class _GivenRows(nn.Module):
    rows: Tensor

    def forward(self, _ids: Tensor) -> Tensor:
        return self.rows


class TextTower(nn.Module):
    """Token ids [batch, length] and their rows of `token_table` [batch, length, hidden] to vectors [batch, width].

    A vector for each token [batch, length, width] comes second. The table is most of a tower's size and a query needs
    a few rows of it, so the caller looks them up.
    """

    may_merge = False

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone = model.text_model
        self.projection = getattr(model, "text_projection", nn.Identity())
        self.length = model.config.text_config.max_position_embeddings
        self.logit_scale = float(model.logit_scale.detach().exp())
        self.token_table = self.backbone.embeddings.token_embedding.weight.data
        self.backbone.embeddings.token_embedding = _GivenRows()

    def forward(self, ids: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        self.backbone.embeddings.token_embedding.rows = rows
        output = self.backbone(input_ids=ids)
        head = getattr(self.backbone, "head", self.projection)
        return self.projection(output.pooler_output), head(output.last_hidden_state)


def load_towers(checkpoint: Path, schedule: Schedule | None = None) -> tuple[PictureTower, TextTower]:
    """From a plain checkpoint or a folder from `train tempme`. With a schedule, the first is a `ClipTower`."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    base, tuning = checkpoints.base_of(checkpoint), trained.read_config(checkpoint)
    schedule = Schedule(**tuning["schedule"]) if tuning else schedule
    model = AutoModel.from_pretrained(base, dtype=torch.float32, local_files_only=True)
    kind = CLIPImageProcessorPil if model.config.model_type == "clip" else SiglipImageProcessorPil
    processor = kind.from_pretrained(base)
    pictures = PictureTower(model, processor) if schedule is None else ClipTower(model, processor, schedule)
    texts = TextTower(model)
    if tuning:
        _apply(trained.read_weights(checkpoint), nn.ModuleDict({"pictures": pictures, "texts": texts}))
    return pictures.eval(), texts.eval()


@torch.no_grad()
def _apply(tuned: dict[str, Tensor], towers: nn.Module) -> None:
    """Whole weights replace the base's. A LoRA pair is folded in, and so costs nothing to run."""
    for name, weight in tuned.items():
        if name.endswith(".lora_B"):
            layer = name.removesuffix(".lora_B")
            towers.get_parameter(f"{layer}.weight").add_(weight.float() @ tuned[f"{layer}.lora_A"].float())
        elif not name.endswith(".lora_A"):
            towers.get_parameter(name).copy_(weight)
