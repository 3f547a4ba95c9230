"""A SigLIP or CLIP checkpoint as two torch modules, for training and for GPUs."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import AutoModel
from transformers.utils import logging

from kinodex.methods.tempme import Schedule, TempMe, pool_each_frame
from kinodex.models import checkpoints, trained
from kinodex.models.dual_encoder.layout import TOKEN_EMBEDDINGS, Layout, Weights, read_layout

# Texts whose lengths round up to the same multiple of this go through a tower together.
_LENGTH_STEP = 4


class PictureTower(nn.Module):
    """Bytes [batch, side, side, 3] to vectors [batch, width]."""

    scale: Tensor
    shift: Tensor
    clip_frames: int | None = None

    def __init__(self, model: Any, layout: Layout) -> None:
        super().__init__()
        self.backbone = model.vision_model
        self.projection = getattr(model, "visual_projection", nn.Identity())
        self.class_tokens = int(layout.is_clip)
        self.framing = layout.framing
        self.patch_side = layout.config.vision_config.patch_size if layout.takes_patches else None
        self.register_buffer("scale", torch.from_numpy(layout.scale))
        self.register_buffer("shift", torch.from_numpy(layout.shift))

    def forward(self, pictures: Tensor) -> Tensor:
        tokens = self.backbone.encoder(inputs_embeds=self.embed(pictures)).last_hidden_state
        if self.class_tokens:
            return self.projection(self.backbone.post_layernorm(tokens[:, 0]))
        return self.backbone.head(self.backbone.post_layernorm(tokens))

    def embed(self, pictures: Tensor) -> Tensor:
        """What enters the first layer: [batch, tokens, hidden]."""
        pixels = pictures.permute(0, 3, 1, 2).to(self.scale.dtype) * self.scale + self.shift
        embeddings = self.backbone.embeddings
        if self.class_tokens:
            return self.backbone.pre_layrnorm(embeddings(pixels))
        if not self.patch_side:
            return embeddings(pixels)
        grid = self.framing.side // self.patch_side
        patches = pixels.reshape(-1, 3, grid, self.patch_side, grid, self.patch_side).permute(0, 2, 4, 3, 5, 1)
        return embeddings.patch_embedding(patches.flatten(3).flatten(1, 2)) + embeddings.position_embedding.weight


class ClipTower(PictureTower):
    """TempMe on a picture tower: bytes [videos, frames, side, side, 3] to vectors [videos, frames, width]."""

    def __init__(self, model: Any, layout: Layout, schedule: Schedule) -> None:
        super().__init__(model, layout)
        self.tempme = TempMe(schedule, width=model.config.vision_config.hidden_size, class_tokens=self.class_tokens)
        self.clip_frames = schedule.frames if schedule.groups else 1

    def forward(self, pictures: Tensor) -> Tensor:
        backbone = self.backbone
        tokens, masses = self.tempme(backbone.encoder.layers, self.embed(pictures.flatten(0, 1)))
        if self.class_tokens:
            vectors = self.projection(backbone.post_layernorm(tokens[:, : int(masses.shape[-1])]))
        else:
            vectors = pool_each_frame(backbone.head, backbone.post_layernorm(tokens), masses)
        return vectors.reshape(int(pictures.shape[0]), int(pictures.shape[1]), -1)


class TextTower(nn.Module):
    """Token ids [batch, length] to vectors [batch, width]."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone = model.text_model
        self.projection = getattr(model, "text_projection", nn.Identity())
        self._is_causal = model.config.model_type == "clip"
        self.logit_scale = float(model.logit_scale.detach().exp())
        # The table is most of the tower's size, so it stays on the CPU and out of training.
        self._table = self.backbone.embeddings.token_embedding.weight.data
        self.backbone.embeddings.token_embedding = _Lookup(self._table)

    def forward(self, ids: Tensor) -> Tensor:
        vectors, _ = self.with_tokens(ids)
        return vectors

    def with_tokens(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Also a vector for each token [batch, length, width]. Those of padding mean nothing."""
        if not self._is_causal:
            return self._encode(ids)
        # No token of CLIP's sees those after it, so the padding, which is most of the work, can be left out.
        lengths = _lengths_to_read(ids)
        vectors = []
        tokens = []
        for length in lengths.unique().tolist():
            their_vectors, their_tokens = self._encode(ids[lengths == length, :length])
            vectors.append(their_vectors)
            tokens.append(pad(their_tokens, (0, 0, 0, ids.shape[1] - length)))
        places = lengths.argsort(stable=True).argsort()
        return torch.cat(vectors)[places], torch.cat(tokens)[places]

    def weights(self) -> Weights:
        """Under their names in a checkpoint."""
        named = self.backbone.state_dict(prefix="text_model.") | self.projection.state_dict(prefix="text_projection.")
        named[TOKEN_EMBEDDINGS] = self._table
        return lambda name: named[name].numpy()

    def _encode(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.backbone(input_ids=ids)
        head = getattr(self.backbone, "head", self.projection)
        return self.projection(outputs.pooler_output), head(outputs.last_hidden_state)


def _lengths_to_read(ids: Tensor) -> Tensor:
    """Each takes in the first of its padding, since CLIP pads with the very token that ends a text."""
    padding = (ids == ids[:, -1:]).flip(1).cumprod(dim=1).sum(dim=1)
    needed = ids.shape[1] - padding + 1
    return (needed + -needed % _LENGTH_STEP).clamp(max=ids.shape[1])


class _Lookup(nn.Module):
    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self._table = table

    def forward(self, ids: Tensor) -> Tensor:
        # Most of a batch is padding and common words, whose rows need cross to a GPU only once.
        distinct, places = ids.unique(return_inverse=True)
        return self._table[distinct.cpu()].to(ids.device)[places]


def load_towers(checkpoint: Path, schedule: Schedule | None = None) -> tuple[PictureTower, TextTower]:
    """From a plain checkpoint or a folder from `train tempme`. With a schedule, the first is a `ClipTower`."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    base = checkpoints.base_of(checkpoint)
    tuning = trained.read_config(checkpoint)
    if tuning:
        schedule = Schedule(**tuning["schedule"])
    layout = read_layout(base)
    if layout.is_open_clip:
        from kinodex.models.dual_encoder import open_clip_towers

        return open_clip_towers.load(base, layout)
    model = AutoModel.from_pretrained(base, dtype=torch.float32, local_files_only=True)
    pictures = PictureTower(model, layout) if schedule is None else ClipTower(model, layout, schedule=schedule)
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
