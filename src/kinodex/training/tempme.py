"""`train tempme`: on captions as in the paper, or on any footage by distilling the plain encoder."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kinodex.arrays import Floats
from kinodex.evaluation.datasets import Caption, Captioned, Split
from kinodex.evaluation.layouts import main_file
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.text_video import Pooling, pooled_scores
from kinodex.evaluation.workspace import Clip, Workspace
from kinodex.files.scan import videos_below
from kinodex.methods.rescorer import contrastive_loss
from kinodex.models import DEFAULT_MODEL
from kinodex.models.trained import Config
from kinodex.training import captioned
from kinodex.training.augment import augmented
from kinodex.training.recipe import Plan, Product, Recipe, Request, from_everyone, my_share, split_settings
from kinodex.training.towers import Settings, TunableTowers

_FULL_TUNING_RATE = 1e-5
_PAPER_STEPS, _MOST_HASTE = 7000, 100
_TEXTS_AT_ONCE, _CLIPS_AT_ONCE = 64, 4
_DISTILLED_FRAMES, _MOST_CHECKED = 12, 128


def tempme_recipe(request: Request) -> Recipe:
    settings = Settings(**split_settings(request.settings, Settings)[0])
    if main_file(request.dataset) is None:
        paths = {os.path.relpath(path, request.dataset): path for path in videos_below(os.fspath(request.dataset))}
        data = Captioned("folder", request.dataset, [Caption(video, "") for video in paths], paths)
        return Distilling(request, replace(settings, distill=True), data)
    return (Distilling if settings.distill else Supervised)(request, settings, captioned.read_captioned(request))


class Supervised(Recipe):
    plan = Plan(batch=128, learning_rate=6e-4)
    pooling: Pooling = "mean"

    def __init__(self, request: Request, settings: Settings, data: Captioned) -> None:
        super().__init__()
        self.settings, self.data, self.base = settings, data, request.model or DEFAULT_MODEL
        self.parts = captioned.checked_parts(data, data.paths, "missing")
        self.schedule = settings.schedule(self.base)
        self.frames = self.schedule.frames
        self.workspace = Workspace(data.source, self.base, request.workspace, None, request.on_progress)
        if settings.tuning == "full":
            self.plan = replace(self.plan, learning_rate=_FULL_TUNING_RATE)

    def close(self) -> None:
        self.workspace.close()

    def prepare(self) -> None:
        files = {split: self.workspace.even_frames(self.clips(split), self.frames) for split in self.parts}
        self.files = {
            clip: file for s, part in self.parts.items() for clip, file in zip(part.clips, files[s], strict=True)
        }
        unreadable = {video for (video, _), file in self.files.items() if file is None}
        self.parts = captioned.checked_parts(
            self.data, self.data.paths.keys() - unreadable, "unreadable", self.data.paths
        )
        self.towers = TunableTowers(self.base, self.schedule, self.settings)
        self.examples = len(self.parts["train"].captions)

    def clips(self, split: Split) -> list[Clip]:
        return [(self.data.paths[video], span or self.data.paper_span) for video, span in self.parts[split].clips]

    def pictures(self, split: Split, clip: int) -> np.ndarray:
        return np.load(self.files[self.parts[split].clips[clip]] or Path(), mmap_mode="r")

    def forward(self, batch: Tensor) -> Tensor:
        part, mine, rng = self.parts["train"], my_share(batch).tolist(), Random(int(torch.randint(2**31, ())))
        clips = [self.pictures("train", part.clip_of[at]) for at in mine]
        frames = self.encode([augmented(clip, rng) if self.settings.augment else clip for clip in clips])
        videos, texts = from_everyone(normalize(frames.mean(dim=1))), from_everyone(self._texts("train", mine))
        with torch.autocast(self.device.type, enabled=False):
            also_right = part.also_right(batch.tolist()).to(self.device)
            return contrastive_loss(self.towers.texts.logit_scale * texts @ videos.T, also_right)

    def haste(self, weight: str, steps: int) -> float:
        """Clip positions start at zero, and order means nothing until they have grown. A short run must hurry them."""
        hurried = ".positions." in weight and not self.settings.distill
        return min(max(_PAPER_STEPS / max(steps, 1), 1), _MOST_HASTE) if hurried else 1.0

    def encode(self, clips: Sequence[np.ndarray]) -> Tensor:
        return self.towers.encode_clips(torch.from_numpy(np.stack(clips)).to(self.device))

    def untrained(self) -> float:
        return captioned.recall_sum(self.plain_outcomes("validation"))

    def validate(self) -> float:
        return captioned.recall_sum(self.tuned_outcomes("validation"))

    def finish(self) -> Product:
        config: Config = {"method": "tempme", "base": self.base, "schedule": asdict(self.schedule)}
        config |= {"distilled": self.settings.distill, "seen": captioned.seen_in(self.data, self.parts)}
        has_captions = self.data.layout != "folder"
        outcomes = (
            {"untrained": self.plain_outcomes("test"), "trained": self.tuned_outcomes("test")} if has_captions else {}
        )
        facts = captioned.facts_of(self.data, self.parts) | {
            "tested on": f"{self.frames} frames, {self.pooling} pooling"
        }
        return Product(config, self.towers.tuned_weights(), captioned.compared(outcomes), facts)

    def plain_vectors(self, split: Split) -> list[Floats]:
        return [np.asarray(each) for each in self.workspace.even_vectors(self.clips(split), self.frames)]

    def plain_outcomes(self, split: Split) -> list[Outcome]:
        return self.parts[split].outcomes(
            pooled_scores(self._plain_texts(split), self.plain_vectors(split), self.pooling)
        )

    def tuned_outcomes(self, split: Split) -> list[Outcome]:
        part = self.parts[split]
        clips: list[Floats] = []
        for some in torch.arange(len(part.clips)).split(_CLIPS_AT_ONCE):
            self.workspace.on_progress(f"Checking on the {split} split", len(clips), len(part.clips))
            clips += list(self.encode_to_check([self.pictures(split, at) for at in some.tolist()]).cpu().numpy())
        if any(weight.requires_grad for weight in self.towers.texts.parameters()):
            with self.mixed_precision():
                chunks = torch.arange(len(part.captions)).split(_TEXTS_AT_ONCE)
                texts = torch.cat([self._texts(split, some.tolist()) for some in chunks]).cpu().numpy()
        else:
            texts = self._plain_texts(split)
        return part.outcomes(pooled_scores(texts, clips, self.pooling))

    def encode_to_check(self, clips: Sequence[np.ndarray]) -> Tensor:
        """`encode` outside a training step, where nothing else chooses the precision."""
        with self.mixed_precision():
            return self.encode(clips)

    def _plain_texts(self, split: Split) -> Floats:
        return np.array([sentence.vector for sentence in self.workspace.sentences(self.parts[split].texts)])

    def _texts(self, split: Split, captions: Sequence[int]) -> Tensor:
        ids = np.stack([self.workspace.model.tokenizer(self.parts[split].captions[at].text) for at in captions])
        return self.towers.encode_texts(torch.from_numpy(ids).to(self.device))


class Distilling(Supervised):
    """The merged encoder learns to give each frame the plain encoder's vector. No caption is trained on."""

    plan = Plan(epochs=2, batch=8, learning_rate=1e-3, weight_decay=0.0)
    measure = "agreement with the plain encoder"
    pooling = "weighted"

    def __init__(self, request: Request, settings: Settings, data: Captioned) -> None:
        super().__init__(request, settings, data)
        self.frames *= -(-_DISTILLED_FRAMES // self.frames)
        self.per_clip = self.frames // self.schedule.frames

    def prepare(self) -> None:
        super().prepare()
        self.taught: dict[Split, list[Floats]] = {
            split: self.plain_vectors(split) for split in self.parts if split != "test"
        }
        self.examples = len(self.parts["train"].clips) * self.per_clip
        # An error matters as far as it lies along the directions in which sentences differ.
        sentences = torch.from_numpy(np.vstack([self.workspace.model.bank, self.workspace.model.things]))
        self.probes = (sentences - sentences.mean(dim=0)) / sentences.var(dim=0).sum().sqrt()

    def encode(self, clips: Sequence[np.ndarray]) -> Tensor:
        short = [part for clip in clips for part in np.split(clip, len(clip) // self.schedule.frames)]
        return super().encode(short).reshape(len(clips), len(clips[0]), -1)

    def forward(self, batch: Tensor) -> Tensor:
        pictures, wanted = self._examples("train", my_share(batch).tolist())
        errors = self.encode(pictures) - wanted
        with torch.autocast(self.device.type, enabled=False):
            along = (errors @ self.probes.T.to(self.device)).square().mean() * errors.shape[-1]
            return errors.square().sum(dim=-1).mean() + along

    def untrained(self) -> float:
        return self.validate()

    def validate(self) -> float:
        count = len(self.parts["validation"].clips) * self.per_clip
        chosen = torch.randperm(count, generator=torch.Generator().manual_seed(0))[:_MOST_CHECKED]
        examples = (self._examples("validation", some.tolist()) for some in chosen.split(_CLIPS_AT_ONCE))
        return float(
            torch.cat([(self.encode_to_check(pictures) * wanted).sum(dim=-1) for pictures, wanted in examples]).mean()
        )

    def _examples(self, split: Split, numbers: Sequence[int]) -> tuple[list[np.ndarray], Tensor]:
        size = self.schedule.frames
        places = [
            (clip, slice(part * size, (part + 1) * size)) for clip, part in (divmod(n, self.per_clip) for n in numbers)
        ]
        wanted = torch.from_numpy(np.stack([self.taught[split][clip][frames] for clip, frames in places]))
        return [self.pictures(split, clip)[frames] for clip, frames in places], wanted.to(self.device)
