"""A SigLIP or CLIP checkpoint as two torch modules, the only definition of either network."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, CLIPImageProcessorPil, SiglipImageProcessorPil
from transformers.modeling_outputs import BaseModelOutput

from kinodex.media.types import Framing
from kinodex.methods.merging import match

_MERGE_AT_DEPTH, _MERGED_SHARE = 0.6, 0.33


class PictureTower(nn.Module):
    """Bytes [batch, side, side, 3] to vectors [batch, width]."""

    scale: Tensor
    shift: Tensor

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.backbone = model.vision_model
        self.projection = getattr(model, "visual_projection", nn.Identity())
        config = model.config.vision_config
        # SigLIP 2's NaFlex variants take patches; they are given the square grid that they were trained on.
        self.patch_side = config.patch_size if model.config.model_type == "siglip2" else None
        side = config.patch_size * round(config.num_patches**0.5) if self.patch_side else config.image_size
        self.framing = Framing(side, model.config.model_type == "clip", int(processor.resample))
        mean, deviation = torch.tensor(processor.image_mean), torch.tensor(processor.image_std)
        self.register_buffer("scale", 1 / (255 * deviation[:, None, None]))
        self.register_buffer("shift", -(mean / deviation)[:, None, None])

    def forward(self, pictures: Tensor) -> Tensor:
        pixels = pictures.permute(0, 3, 1, 2).to(self.scale.dtype) * self.scale + self.shift
        if not self.patch_side:
            return self.projection(self.backbone(pixel_values=pixels).pooler_output)
        grid = self.framing.side // self.patch_side
        patches = pixels.reshape(-1, 3, grid, self.patch_side, grid, self.patch_side).permute(0, 2, 4, 3, 5, 1)
        embeddings = self.backbone.embeddings
        tokens = embeddings.patch_embedding(patches.flatten(3).flatten(1, 2)) + embeddings.position_embedding.weight
        return self.backbone.head(self.backbone.post_layernorm(self.backbone.encoder(tokens).last_hidden_state))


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
        assignment = match(tokens, int(_MERGED_SHARE * int(tokens.shape[1])))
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

    The table is most of a tower's size and a query needs a few rows of it, so the caller looks them up.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone = model.text_model
        self.projection = getattr(model, "text_projection", nn.Identity())
        self.length = model.config.text_config.max_position_embeddings
        self.token_table = self.backbone.embeddings.token_embedding.weight.data
        self.backbone.embeddings.token_embedding = _GivenRows()

    def forward(self, ids: Tensor, rows: Tensor) -> Tensor:
        self.backbone.embeddings.token_embedding.rows = rows
        return self.projection(self.backbone(input_ids=ids).pooler_output)


def load_towers(checkpoint: Path) -> tuple[PictureTower, TextTower]:
    model = AutoModel.from_pretrained(checkpoint, dtype=torch.float32, local_files_only=True)
    kind = CLIPImageProcessorPil if model.config.model_type == "clip" else SiglipImageProcessorPil
    return PictureTower(model, kind.from_pretrained(checkpoint)).eval(), TextTower(model).eval()
