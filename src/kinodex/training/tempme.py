"""`train tempme`: on captions as in the paper, or on any footage by distilling the plain encoder."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kinodex.arrays import Floats, Pixels
from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Captioned, Clip, Split, VideoCaption
from kinodex.evaluation.even_frames import Sampling
from kinodex.evaluation.layouts import main_file
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.text_video import Pooling, pooled_scores
from kinodex.files.scan import videos_below
from kinodex.methods.rescorer import contrastive_loss
from kinodex.models import DEFAULT_MODEL
from kinodex.models.card import generic_texts
from kinodex.models.trained import Config
from kinodex.training import captioned
from kinodex.training.augment import augmented
from kinodex.training.recipe import Plan, Product, Recipe, Request, from_everyone, my_share, split_settings
from kinodex.training.tunable_towers import TempMeSettings, TunableTowers

_FULL_TUNING_RATE = 1e-5
_PAPER_STEPS = 7000
_MOST_HASTE = 100
# A clip costs as much to encode as some forty captions, so several of them share it.
_CAPTIONS_A_CLIP = 5
_TEXTS_AT_ONCE = 256
_CLIPS_AT_ONCE = 12
_DISTILLED_FRAMES = 12
_MOST_CHECKED = 128


def tempme_recipe(request: Request) -> Recipe:
    (given,) = split_settings(request.settings, TempMeSettings)
    settings = TempMeSettings(**given)
    has_captions = main_file(request.dataset) is not None
    if request.follows_paper and (settings.distill or not has_captions):
        raise KinodexError("TempMe's paper trains on captions. Give some, or leave out --protocol to distil.")
    if not has_captions:
        paths = {os.path.relpath(path, request.dataset): path for path in videos_below(os.fspath(request.dataset))}
        captions = [VideoCaption(video, "") for video in paths]
        data = Captioned(layout="folder", source=request.dataset, captions=captions, paths=paths)
        return Distilling(request, settings=replace(settings, distill=True), data=data)
    kind = Distilling if settings.distill else Supervised
    return kind(request, settings=settings, data=captioned.read_captioned(request))


class Supervised(Recipe):
    plan = Plan(batch=128, learning_rate=6e-4)
    pooling: Pooling = "mean"

    def __init__(self, request: Request, settings: TempMeSettings, data: Captioned) -> None:
        super().__init__()
        if request.follows_paper and data.paragraphs and settings.frames is None:
            settings = replace(settings, frames=data.paper_frames)
        self.request = request
        self.settings = settings
        self.data = data
        self.base = request.model or DEFAULT_MODEL
        self.parts = captioned.checked_parts(data, data.paths, "missing")
        self.schedule = settings.schedule(self.base)
        self.frames = self.schedule.frames
        tokens = data.paper_tokens if request.follows_paper else None
        self.workspace = request.workspace_for(data.source, self.base, is_plain=True, most_tokens=tokens)
        if settings.tuning == "full":
            self.plan = replace(self.plan, learning_rate=_FULL_TUNING_RATE)

    def close(self) -> None:
        self.workspace.close()

    def prepare(self) -> None:
        self.files: dict[Clip, Path | None] = {}
        for split, part in self.parts.items():
            files = self.workspace.even.files(self.clips(split), self.sampling, self.workspace.plain.framing)
            self.files.update(zip(part.clips, files, strict=True))
        unreadable = {video for (video, _), file in self.files.items() if file is None}
        readable = self.data.paths.keys() - unreadable
        self.parts = captioned.checked_parts(self.data, readable, "unreadable", self.data.paths)
        self.towers = TunableTowers(self.base, schedule=self.schedule, settings=self.settings)
        usual = 1 if self.request.follows_paper else _CAPTIONS_A_CLIP
        self.groups = self.parts["train"].caption_groups(self.settings.captions or usual)
        self.examples = len(self.groups)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.frames, fills=True)

    def clips(self, split: Split) -> list[Clip]:
        return captioned.clips_of(self.data, self.parts[split])

    def pictures(self, split: Split, clip: int) -> list[Pixels]:
        file = self.files[self.parts[split].clips[clip]]
        assert file
        return list(np.load(file))

    def forward(self, batch: Tensor) -> Tensor:
        part = self.parts["train"]
        groups = torch.tensor([self.groups[at] for at in batch.tolist()])
        mine = my_share(groups)
        rng = Random(int(torch.randint(2**31, ())))
        clips = [self.pictures("train", part.clip_of[at]) for at in mine[:, 0].tolist()]
        if self.settings.augment:
            clips = augmented(clips, rng)
        videos = from_everyone(normalize(self.encode(clips).mean(dim=1)))
        texts = from_everyone(self._texts("train", mine.flatten().tolist()).unflatten(0, mine.shape))
        losses = []
        with torch.autocast(self.device.type, enabled=False):
            for captions, vectors in zip(groups.T.tolist(), texts.unbind(dim=1), strict=True):
                also_right = captioned.no_negatives(self.request, part, captions).to(self.device)
                losses.append(contrastive_loss(self.towers.texts.logit_scale * vectors @ videos.T, also_right))
        return torch.stack(losses).mean()

    def haste(self, weight: str, steps: int) -> float:
        """Clip positions start at zero, and order means nothing until they have grown. A short run must hurry them.

        Where frames join late, too few layers are left to read them, and hurried positions are only noise.
        """
        depth = len(self.towers.pictures.backbone.encoder.layers)
        joins_early = any(layer <= depth // 2 for layer in self.schedule.joining_layers)
        hurried = ".positions." in weight and joins_early and not (self.settings.distill or self.request.follows_paper)
        return min(max(_PAPER_STEPS / max(steps, 1), 1), _MOST_HASTE) if hurried else 1.0

    def encode(self, clips: Sequence[Sequence[Pixels]]) -> Tensor:
        """[clips, frames, width]."""
        return self.towers.encode_frames([frame for clip in clips for frame in clip]).unflatten(0, (len(clips), -1))

    def untrained(self) -> float:
        return captioned.recall_sum(self.plain_outcomes("validation"))

    def validate(self) -> float:
        return captioned.recall_sum(self.tuned_outcomes("validation"))

    def finish(self) -> Product:
        config: Config = {
            "method": "tempme",
            "base": self.base,
            "schedule": asdict(self.schedule),
            "distilled": self.settings.distill,
        }
        if self.request.follows_paper:
            # So that `eval` gives the same figures.
            self.mixed_precision = nullcontext
        outcomes = {}
        if self.data.layout != "folder":
            outcomes = {"untrained": self.plain_outcomes("test"), "trained": self.tuned_outcomes("test")}
        weights = self.towers.tuned_weights()
        product = captioned.product_of(self.data, self.parts, config=config, weights=weights, outcomes=outcomes)
        product.data["tested on"] = f"{self.frames} frames, {self.pooling} pooling"
        return product

    def plain_vectors(self, split: Split) -> list[Floats]:
        vectors = self.workspace.even.vectors(self.clips(split), self.sampling, self.workspace.plain)
        return [np.asarray(each) for each in vectors]

    def plain_outcomes(self, split: Split) -> list[Outcome]:
        scores = pooled_scores(self._plain_texts(split), self.plain_vectors(split), self.pooling)
        return self.parts[split].outcomes(scores)

    def tuned_outcomes(self, split: Split) -> list[Outcome]:
        part = self.parts[split]
        clips: list[Floats] = []
        for some in torch.arange(len(part.clips)).split(_CLIPS_AT_ONCE):
            self.workspace.on_progress(f"Checking on the {split} split", len(clips), len(part.clips))
            pictures = [self.pictures(split, at) for at in some.tolist()]
            clips += list(self.encode_to_check(pictures).cpu().numpy())
        if any(weight.requires_grad for weight in self.towers.texts.parameters()):
            with self.mixed_precision():
                chunks = torch.arange(len(part.captions)).split(_TEXTS_AT_ONCE)
                texts = torch.cat([self._texts(split, some.tolist()) for some in chunks]).cpu().numpy()
        else:
            texts = self._plain_texts(split)
        return part.outcomes(pooled_scores(texts, clips, self.pooling))

    def encode_to_check(self, clips: Sequence[Sequence[Pixels]]) -> Tensor:
        """`encode` outside a training step, where nothing else chooses the precision."""
        with self.mixed_precision():
            return self.encode(clips)

    def _plain_texts(self, split: Split) -> Floats:
        return np.array([sentence.vector for sentence in self.workspace.sentences(self.parts[split].texts)])

    def _texts(self, split: Split, captions: Sequence[int]) -> Tensor:
        ids, _ = self.workspace.plain.token_ids([self.parts[split].captions[at].text for at in captions])
        vectors, _ = self.towers.encode_texts(torch.from_numpy(ids).to(self.device))
        return vectors


class Distilling(Supervised):
    """The merged encoder learns to give each frame the plain encoder's vector. No caption is trained on."""

    plan = Plan(epochs=2, batch=8, learning_rate=1e-3, weight_decay=0.0)
    measure = "agreement with the plain encoder"
    pooling = "weighted"

    def __init__(self, request: Request, settings: TempMeSettings, data: Captioned) -> None:
        super().__init__(request, settings, data)
        self.frames *= ceil(_DISTILLED_FRAMES / self.frames)
        self.per_clip = self.frames // self.schedule.frames

    def prepare(self) -> None:
        super().prepare()
        self.taught: dict[Split, list[Floats]] = {
            split: self.plain_vectors(split) for split in self.parts if split != "test"
        }
        self.examples = len(self.parts["train"].clips) * self.per_clip
        # An error matters as far as it lies along the directions in which sentences differ.
        generic = self.workspace.sentences([text for texts in generic_texts() for text in texts])
        sentences = torch.from_numpy(np.array([sentence.vector for sentence in generic]))
        self.probes = (sentences - sentences.mean(dim=0)) / sentences.var(dim=0).sum().sqrt()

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
        cosines = []
        for some in chosen.split(_CLIPS_AT_ONCE):
            pictures, wanted = self._examples("validation", some.tolist())
            cosines.append((self.encode_to_check(pictures) * wanted).sum(dim=-1))
        return float(torch.cat(cosines).mean())

    def _examples(self, split: Split, numbers: Sequence[int]) -> tuple[list[list[Pixels]], Tensor]:
        """Their pictures, and the plain encoder's vectors for those."""
        size = self.schedule.frames
        pictures = []
        wanted = []
        for number in numbers:
            clip, part = divmod(number, self.per_clip)
            frames = slice(part * size, (part + 1) * size)
            pictures.append(self.pictures(split, clip)[frames])
            wanted.append(self.taught[split][clip][frames])
        return pictures, torch.from_numpy(np.stack(wanted)).to(self.device)
