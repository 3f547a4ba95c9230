"""A checkpoint in OpenCLIP's format as two torch modules. OpenCLIP builds them, so any of its picture towers serves."""

from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import openvino
import torch
from timm.utils import reparameterize_model
from tokenizers import Regex, normalizers
from torch import Tensor, nn
from transformers import CLIPTokenizer

from kinodex.errors import KinodexError
from kinodex.models.devices import cause_of
from kinodex.models.dual_encoder.layout import Layout
from kinodex.models.openvino.tracing import traced


class OpenClipPictures(nn.Module):
    """Bytes [batch, side, side, 3] to vectors [batch, width]."""

    scale: Tensor
    shift: Tensor
    clip_frames = None

    def __init__(self, tower: nn.Module, layout: Layout) -> None:
        super().__init__()
        self.tower = tower
        self.framing = layout.framing
        self.register_buffer("scale", torch.from_numpy(layout.scale))
        self.register_buffer("shift", torch.from_numpy(layout.shift))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.tower(pictures.permute(0, 3, 1, 2).to(self.scale.dtype) * self.scale + self.shift)

    def graph(self) -> openvino.Model:
        side = self.framing.side
        return traced(self, [np.zeros((side, side, 3), np.uint8)])


class OpenClipTexts(nn.Module):
    """Token ids [batch, length] and their embeddings to vectors [batch, width], and one for each token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        if not hasattr(self._tower, "token_embedding") or not hasattr(self._tower, "ln_final"):
            raise KinodexError("Its text tower is not OpenCLIP's usual one. Give another model.")
        self.table = self._tower.token_embedding.weight.data
        self._tower.token_embedding = nn.Identity()

    def forward(self, ids: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        tower = self._tower
        states: list[Tensor] = []
        with (
            tower.token_embedding.register_forward_hook(lambda *_: rows),
            tower.ln_final.register_forward_hook(lambda _, __, tokens: states.append(tokens)),
        ):
            vectors = self.model.encode_text(ids)
        projection = tower.text_projection
        if projection is None:
            return vectors, states[0]
        return vectors, projection(states[0]) if isinstance(projection, nn.Linear) else states[0] @ projection

    def with_tokens(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        return self(ids, self.table[ids.cpu()].to(ids.device))

    def graph(self, ids: np.ndarray) -> openvino.Model:
        """From one sentence's ids, as an example."""
        return traced(self, [ids, self.table.numpy()[ids]])

    @property
    def _tower(self) -> Any:
        return getattr(self.model, "text", self.model)


def load(checkpoint: Path, layout: Layout) -> tuple[Any, Any]:
    try:
        model = open_clip.create_model(f"local-dir:{checkpoint}", require_pretrained=True).eval()
    except Exception as error:  # Its errors, timm's and those of the weights' readers share no narrower base.
        raise KinodexError(f"OpenCLIP cannot load {checkpoint} ({cause_of(error)}). Check its files.") from error
    # MobileCLIP is published with the parallel branches that it was trained with, which fold into one.
    pictures = OpenClipPictures(reparameterize_model(model.visual, inplace=True), layout)
    model.visual = nn.Identity()
    return pictures.eval(), OpenClipTexts(model).eval()


def tokenizers_of(checkpoint: Path) -> tuple[Any, Any]:
    """OpenCLIP's own, and one of transformers' that should give the same ids."""
    own = open_clip.get_tokenizer(f"local-dir:{checkpoint}")
    if not isinstance(own, open_clip.SimpleTokenizer):
        return own, getattr(own, "tokenizer", None)
    ends = {"bos_token": "<start_of_text>", "eos_token": "<end_of_text>", "unk_token": "<end_of_text>"}
    rebuilt = CLIPTokenizer(vocab=own.encoder, merges=list(own.bpe_ranks), pad_token="<end_of_text>", **ends)
    # OpenCLIP straightens quotes, which many keyboards curl.
    backend = rebuilt.backend_tokenizer
    single = normalizers.Replace(Regex("[\u2018\u2019]"), "'")
    double = normalizers.Replace(Regex("[\u201c\u201d]"), '"')
    backend.normalizer = normalizers.Sequence([single, double, backend.normalizer])
    return own, rebuilt
