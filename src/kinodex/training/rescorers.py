"""Training any rescorer, on the frozen towers' cached vectors."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Split
from kinodex.evaluation.metrics import Outcome
from kinodex.methods.rescorer import Pairs, Rescorer, Tensors
from kinodex.models import DEFAULT_CAPTIONER, DEFAULT_MODEL, DEFAULT_PROMPT
from kinodex.models.checkpoints import canonical_name
from kinodex.models.model import towers_of
from kinodex.models.openvino.cpu import Arrays
from kinodex.models.rescorers.rescoring import Window, token_arrays, window_arrays
from kinodex.search.rescoring import window_of
from kinodex.search.whole import score_video
from kinodex.training import captioned
from kinodex.training.fusion import FusionWeights, fit_alone, fit_fusion, rescored
from kinodex.training.recipe import Plan, Product, Recipe, Request, from_everyone, my_share, split_settings

_AT_ONCE = 64


@dataclass(frozen=True)
class NarrationInputs:
    """Where a rescorer that reads captions gets them."""

    captioner: str = DEFAULT_CAPTIONER
    prompt: str = DEFAULT_PROMPT
    narration_file: Path | None = None


class RescorerRecipe(Recipe):
    plan = Plan(betas=(0.9, 0.98))
    network: Rescorer

    def __init__(self, request: Request, kind: type[Rescorer], sources: type = NarrationInputs) -> None:
        super().__init__()
        self.request = request
        self.kind = kind
        self.settings, given = split_settings(request.settings, kind, sources)
        self.sources = sources(**given)
        self.data = captioned.read_captioned(request)
        self.parts = captioned.checked_parts(self.data, self.available(), "missing")
        base = towers_of(request.model or DEFAULT_MODEL)
        self.workspace = request.workspace_for(self.data.source, base)
        self.windows: dict[Split, list[Window]] = {}
        self.hubness: dict[Split, list[np.ndarray]] = {}
        self._all_untrained = cache(self._score_all_untrained)
        self._longest_window = cache(lambda split: max(len(window.frames) for window in self.windows[split]))

    def available(self) -> Collection[str]:
        return self.data.paths

    def close(self) -> None:
        self.workspace.close()

    def prepare(self) -> None:
        space = self.workspace
        self.width = space.model.bank.shape[1]
        self.network = self.build()
        narrated = self.network.reads_captions
        if narrated:
            file = self.sources.narration_file
            narrate = False if file else canonical_name(self.sources.captioner)
            passes = space.index(self.data.paths, narrate=narrate, prompt=self.sources.prompt, narration=file)
        else:
            passes = space.index(self.data.paths)
        self.parts = captioned.checked_parts(self.data, passes, "unreadable", self.data.paths)
        for split, part in self.parts.items():
            self.windows[split] = []
            self.hubness[split] = []
            for video, span in part.clips:
                rows = space.samples(passes[video], span)
                window = window_of(space.store, rows)
                self.windows[split].append(window)
                self.hubness[split].append(rows.hubness)
                if narrated and window.captions is None:
                    raise KinodexError(f"{self.sources.narration_file} has no narration for {video}. Add it.")
        self.sentences = {split: space.sentences(part.texts) for split, part in self.parts.items()}
        self.examples = len(self.parts["train"].captions)

    def build(self) -> Rescorer:
        return self.kind(self.width, **self.settings)

    def query_inputs(self, split: Split, captions: Sequence[int], batch: Sequence[int]) -> Tensors:
        """For some `captions` of a `batch`, padded no further than the batch needs."""
        longest = max(len(self.sentences[split][at].tokens) for at in batch)
        vectors, tokens, mask = self.stacked(token_arrays(self.sentences[split][at]) for at in captions)
        return vectors, tokens[:, :longest], mask[:, :longest]

    def labels(self, batch: Sequence[int]) -> Tensors:
        return ()

    def more_config(self) -> dict[str, Any]:
        if not self.network.reads_captions or self.sources.narration_file:
            return {}
        return {"narrated_by": [canonical_name(self.sources.captioner), self.sources.prompt]}

    def stacked(self, each: Iterable[Arrays]) -> Tensors:
        return tuple(torch.from_numpy(np.stack(column)).to(self.device) for column in zip(*each, strict=True))

    def untrained_scores(self, split: Split, captions: Sequence[int], clips: Iterable[int]) -> Tensor:
        vectors = self.workspace.model.directions(self.sentences[split][at] for at in captions)
        columns = [score_video(vectors, self.windows[split][at].frames, self.hubness[split][at])[0] for at in clips]
        return torch.from_numpy(np.stack(columns, axis=1))

    def forward(self, batch: Tensor) -> Tensor:
        part = self.parts["train"]
        everyone = batch.tolist()
        mine = my_share(batch).tolist()
        clips = [part.clip_of[at] for at in everyone]
        queries = self.network.encode_queries(*self.query_inputs("train", mine, everyone))
        windows = self.network.encode_windows(*self._window_inputs("train", [part.clip_of[at] for at in mine]))
        pairs = Pairs(
            untrained=self.untrained_scores("train", everyone, clips).to(self.device),
            also_right=part.also_right(everyone).to(self.device),
            labels=self.labels(everyone),
        )
        # Scores differ in their third digit, which half precision does not have.
        with torch.autocast(self.device.type, enabled=False):
            queries = tuple(from_everyone(each.float()) for each in queries)
            windows = tuple(from_everyone(each.float()) for each in windows)
            return self.network.loss(queries, windows, pairs)

    def untrained(self) -> float:
        if self.kind.judged_alone:
            return self.validate()
        return self._score(self.parts["validation"].outcomes(self._all_untrained("validation").numpy()))

    def validate(self) -> float:
        views = self.views("validation")
        outcomes = self.outcomes("validation", views, self.fit_fusion(views))
        return self._score(outcomes["trained alone" if self.kind.judged_alone else "trained"])

    def finish(self) -> Product:
        fusion = self.fit_fusion(self.views("validation"))
        config = {
            "method": self.request.method,
            "base": self.workspace.model_name,
            "encoder": self.workspace.model.card.fingerprint,
            "width": self.width,
            "settings": self.settings,
            "window": self.network.window,
            "reads_captions": self.network.reads_captions,
            "fusion": fusion.with_untrained.tolist(),
        }
        config |= self.more_config() | {"seen": captioned.seen_in(self.data, self.parts)}
        return Product(
            config=config,
            weights=self.network.state_dict(),
            figures=captioned.compared(self.outcomes("test", self.views("test"), fusion)),
            data=captioned.facts_of(self.data, self.parts),
        )

    def views(self, split: Split) -> Tensor:
        """[captions, clips, views]."""
        part = self.parts[split]
        windows = [self.network.encode_windows(*self._window_inputs(split, some)) for some in _chunks(len(part.clips))]
        rows = []
        for some in _chunks(len(part.captions)):
            queries = self.network.encode_queries(*self.query_inputs(split, some, some))
            rows.append(torch.cat([self.network.match(queries, each).cpu() for each in windows], dim=1))
        return torch.cat(rows)

    def fit_fusion(self, validation_views: Tensor) -> FusionWeights:
        right = torch.tensor(self.parts["validation"].clip_of)
        return FusionWeights(
            with_untrained=fit_fusion(self._all_untrained("validation"), validation_views, right),
            alone=fit_alone(validation_views, right),
        )

    def outcomes(self, split: Split, views: Tensor, fusion: FusionWeights) -> dict[str, list[Outcome]]:
        part = self.parts[split]
        untrained = self._all_untrained(split)
        residuals = views @ fusion.with_untrained
        forwards = rescored(untrained, residuals)
        backwards = rescored(untrained.T, residuals.T).T
        return {
            "untrained": part.outcomes(untrained.numpy()),
            "trained": part.outcomes(forwards.numpy(), backwards.numpy()),
            "trained alone": part.outcomes((views @ fusion.alone).numpy()),
        }

    def _score_all_untrained(self, split: Split) -> Tensor:
        part = self.parts[split]
        return self.untrained_scores(split, range(len(part.captions)), range(len(part.clips)))

    def _score(self, outcomes: list[Outcome]) -> float:
        # FusionWeights is fitted for text to video, and a few videos make the other direction noisy.
        return captioned.recall_sum(outcomes if self.kind.judged_alone else outcomes[:1])

    def _window_inputs(self, split: Split, clips: Sequence[int]) -> Tensors:
        size = min(self.network.window, self._longest_window(split))
        return self.stacked(window_arrays(self.windows[split][at], size) for at in clips)


def _chunks(count: int) -> list[range]:
    return [range(first, min(first + _AT_ONCE, count)) for first in range(0, count, _AT_ONCE)]
