"""`train narvid`: on frozen towers, or with the paper's settings for each data set and towers that are tuned too."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kinodex.arrays import Pixels
from kinodex.evaluation.datasets import Captioned, Clip, Split
from kinodex.evaluation.even_frames import Sampling
from kinodex.evaluation.paper_inputs import NarrationInputs
from kinodex.methods.narvid import HEADS, NarVid, Temporal
from kinodex.methods.rescorer import Rescorer, Tensors
from kinodex.methods.tempme import Schedule
from kinodex.models import checkpoints
from kinodex.models.dual_encoder.layout import Layout
from kinodex.models.dual_encoder.plain import PlainEncoder
from kinodex.models.dual_encoder.torch_runtime import TorchRuntime
from kinodex.models.dual_encoder.towers import load_towers
from kinodex.models.rescorers.rescoring import MOST_TOKENS, Window
from kinodex.training import captioned
from kinodex.training.recipe import Plan, Product, Request
from kinodex.training.rescorers import RescorerRecipe
from kinodex.training.tunable_towers import TempMeSettings, TunableTowers, tunable_layout

# 1e-7, where the new modules have 1e-4.
_TOWER_HASTE = 1e-3
_NO_MERGING = Schedule(frames=1)
_BY_DATA_SET: dict[str, dict[str, Any]] = {
    "MSVD": {"hard_spread": 0.9, "hard_margin": 1.8, "hard_weight": 1.0},
    "VATEX": {"hard_spread": 0.9, "hard_margin": 1.8, "hard_weight": 0.8},
    "DiDeMo": {"hard_spread": 1.0, "hard_margin": 1.9, "hard_weight": 1.0, "window": 32},
}
_FOR_FROZEN_TOWERS: dict[str, Any] = {
    "sentence_projection": True,
    "residual": True,
    "temporal_layers": 1,
    "hard_weight": 0.0,
}
_FOR_PATCHES_OF_32 = {"nucleus": 0.4, "hard_spread": 0.7, "hard_margin": 1.8, "hard_weight": 1.0}


@dataclass(frozen=True)
class PaperInputs(NarrationInputs):
    prompt: str = "plain"
    tune_towers: bool = True


class NarVidRecipe(RescorerRecipe):
    plan = Plan(learning_rate=2e-4, betas=(0.9, 0.98))

    def __init__(self, request: Request) -> None:
        super().__init__(request, NarVid)
        self.settings = _FOR_FROZEN_TOWERS | self.settings


class PaperNarVidRecipe(RescorerRecipe):
    plan = Plan(betas=(0.9, 0.98), corrects_bias=False)

    def __init__(self, request: Request) -> None:
        super().__init__(request, NarVid, PaperInputs)
        if self.sources.tune_towers:
            tunable_layout(self.workspace.model_name)
        if self.data.paragraphs:
            self.plan = replace(self.plan, epochs=15, batch=32)

    def build(self) -> Rescorer:
        layout = self.workspace.plain.layout
        starts_from_text = _has_temporal_shape(layout, self.width)
        for_clip = {"word_projection": not layout.is_clip, "quick_gelu": starts_from_text}
        self.settings = _paper_settings(self.data, layout) | for_clip | self.settings
        network = super().build()
        if starts_from_text:
            _, texts = load_towers(checkpoints.fetch(self.workspace.model_name))
            for module in network.modules():
                if isinstance(module, Temporal):
                    module.start_from(texts.backbone)
        return network

    def read_videos(self) -> None:
        if self.sources.tune_towers:
            sampling = Sampling(self.network.window)
            self.files: dict[Clip, Path | None] = {}
            for part in self.parts.values():
                clips = captioned.clips_of(self.data, part)
                files = self.workspace.even.files(clips, sampling, self.workspace.plain.framing)
                self.files.update(zip(part.clips, files, strict=True))
        super().read_videos()

    def prepare(self) -> None:
        super().prepare()
        if not self.sources.tune_towers:
            return
        # These must be taken before the towers change.
        self.zero_shot("validation")
        self.zero_shot("test")
        base = self.workspace.model_name
        self.towers = TunableTowers(base, schedule=_NO_MERGING, settings=TempMeSettings(tuning="full"))
        self.towers.freeze_embeddings()
        runtime = TorchRuntime(self.towers.pictures, self.towers.texts)
        self.tuned = PlainEncoder(base, most_tokens=MOST_TOKENS, runtime=runtime)

    def haste(self, weight: str, steps: int) -> float:
        """The contrastive scale is one of CLIP's weights."""
        return _TOWER_HASTE if weight.startswith("towers.") or weight == "network.log_scale" else 1.0

    def training_inputs(self, captions: Sequence[int], batch: Sequence[int]) -> tuple[Tensors, Tensors]:
        if not self.sources.tune_towers:
            return super().training_inputs(captions, batch)
        part = self.parts["train"]
        _, lengths = self.tuned.token_ids([part.captions[at].text for at in batch])
        vectors, tokens, counts = self._through_text_tower([part.captions[at].text for at in captions])
        token_mask = self._mask(counts, max(lengths))
        queries = vectors, tokens[:, : max(lengths)] * token_mask[..., None], token_mask
        clips = [part.clip_of[at] for at in captions]
        pictures = [self._pictures("train", clip) for clip in clips]
        mask = self._mask([len(its) for its in pictures], self.padded_size("train"))
        frames = _laid_out(self.towers.encode_frames([frame for its in pictures for frame in its]), mask)
        if not self.network.reads_captions:
            return queries, (frames, torch.zeros_like(frames), mask)
        narration, _, _ = self._through_text_tower([text for clip in clips for text in self.narration["train"][clip]])
        return queries, (frames, _laid_out(narration, mask), mask)

    def validate(self) -> float:
        if self.sources.tune_towers:
            self._encode_again("validation")
        return super().validate()

    def finish(self) -> Product:
        if not self.sources.tune_towers:
            return super().finish()
        self._encode_again("validation")
        self._encode_again("test")
        self.use_search_formula(self.tuned.encode_sentences)
        config = {"method": "tempme", "base": self.workspace.model_name, "schedule": asdict(_NO_MERGING)}
        return replace(super().finish(), towers=(config, self.towers.tuned_weights()))

    def _encode_again(self, split: Split) -> None:
        part = self.parts[split]
        for clip, texts in enumerate(self.narration[split]):
            self.request.on_progress(f"Checking on the {split} split", clip, len(part.clips))
            frames = self.tuned.encode_pictures(list(self._pictures(split, clip)))
            self.windows[split][clip] = Window(frames, self.tuned.encode_texts(texts) if texts else None)
        self.sentences[split] = self.tuned.encode_sentences(part.texts)

    def _pictures(self, split: Split, clip: int) -> Pixels:
        file = self.files[self.parts[split].clips[clip]]
        assert file
        return np.load(file)

    def _through_text_tower(self, texts: Sequence[str]) -> tuple[Tensor, Tensor, list[int]]:
        ids, counts = self.tuned.token_ids(texts)
        vectors, tokens = self.towers.encode_texts(torch.from_numpy(ids).to(self.device))
        return vectors, tokens, counts

    def _mask(self, counts: Sequence[int], size: int) -> Tensor:
        return (torch.arange(size) < torch.tensor(counts)[:, None]).float().to(self.device)


def _paper_settings(data: Captioned, layout: Layout) -> dict[str, Any]:
    """NarVid's own defaults are those for MSR-VTT with B/16."""
    if data.paragraphs:
        return _BY_DATA_SET["DiDeMo"]
    if data.layout in _BY_DATA_SET:
        return _BY_DATA_SET[data.layout]
    has_large_patches = not layout.is_open_clip and layout.config.vision_config.patch_size == 32
    return _FOR_PATCHES_OF_32 if has_large_patches else {}


def _has_temporal_shape(layout: Layout, width: int) -> bool:
    """Whether the text tower's layers can become the temporal blocks, as those of CLIP's base models do."""
    if not layout.is_clip:
        return False
    text = layout.config.text_config
    shape = text.hidden_size, text.intermediate_size, text.num_attention_heads, text.hidden_act
    return shape == (width, 4 * width, HEADS, "quick_gelu")


def _laid_out(vectors: Tensor, mask: Tensor) -> Tensor:
    """[real frames, width] to [windows, frames, width], zero where padded."""
    return vectors.new_zeros(*mask.shape, vectors.shape[-1]).index_put((mask > 0,), vectors)
