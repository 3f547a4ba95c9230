"""`train hanet`: vocabularies and role graphs from the captions, and frames from our encoder or the paper's files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kinodex.evaluation.datasets import Split
from kinodex.evaluation.pair_scores import stacked
from kinodex.evaluation.precomputed import Features, read_word_vectors
from kinodex.methods import roles
from kinodex.methods.hanet import HANet
from kinodex.methods.rescorer import Rescorer, Tensors
from kinodex.models import english_parser
from kinodex.models.rescorers.rescoring import Window
from kinodex.training import captioned
from kinodex.training.recipe import Plan, Product, Request
from kinodex.training.rescorers import RescorerRecipe

_MOST_ACTIONS = 512
_MOST_ENTITIES = 1024
_MOST_WORDS = 20_000
_GLOVE_DEVIATION = 0.4
_CLIPS_FOR_MEAN = 1000
_VATEX_FRAMES = 30


@dataclass(frozen=True)
class HANetInputs:
    features: Path | None = None
    glove: Path | None = None


class HANetRecipe(RescorerRecipe):
    plan = Plan(epochs=50, weight_decay=0.0, epsilon=1e-8, warm_up=None, largest_gradient=None, patience=11)

    def __init__(self, request: Request) -> None:
        english_parser.require_parser()
        super().__init__(request, HANet, HANetInputs)
        if request.follows_paper:
            window = {"window": _VATEX_FRAMES} if self.data.layout == "VATEX" else {}
            self.settings = {"levels_apart": False} | window | self.settings

    @cached_property
    def features(self) -> Features | None:
        return Features(self.sources.features, self.data.videos()) if self.sources.features else None

    def available(self) -> Collection[str]:
        return super().available() if self.features is None else self.features

    def prepare(self) -> None:
        if self.features is None:
            super().prepare()
        else:
            for split, part in self.parts.items():
                self.windows[split] = [Window(self.features[video], None) for video, _ in part.clips]
            self.width = self.windows["train"][0].frames.shape[1]
            self.examples = len(self.parts["train"].captions)
            self.network = self.build()
        if self.features is None or not self.request.follows_paper:
            self._standardise_frames()
        numbers = {word: number for number, word in enumerate(self.vocabulary)}
        self.graphs = {
            split: [roles.graph_arrays(self._parsed[text], numbers) for text in part.texts]
            for split, part in self.parts.items()
        }
        part = self.parts["train"]
        places = {concept: number for number, concept in enumerate(self.concepts)}
        self.concepts_of = [
            [places[concept] for concept in self._concepts_in(text) if concept in places] for text in part.texts
        ]
        self.concepts_of_clip: dict[int, set[int]] = defaultdict(set)
        for clip, concepts in zip(part.clip_of, self.concepts_of, strict=True):
            self.concepts_of_clip[clip] |= set(concepts)

    def build(self) -> Rescorer:
        texts = list(dict.fromkeys(text for part in self.parts.values() for text in part.texts))
        self._parsed = dict(zip(texts, english_parser.parse(texts), strict=True))
        training = self.parts["train"].texts
        words = (word.text for text in training for word in self._parsed[text])
        self.vocabulary = ["<unknown>", *_commonest(words, _MOST_WORDS)]
        found = [concept for text in training for concept in self._concepts_in(text)]
        actions = _commonest_of_kind(found, "action", _MOST_ACTIONS)
        entities = _commonest_of_kind(found, "entity", _MOST_ENTITIES)
        self.concepts = actions + entities
        glove = read_word_vectors(self.sources.glove, set(self.vocabulary)) if self.sources.glove else {}
        self.settings |= {"words": len(self.vocabulary), "actions": len(actions), "entities": len(entities)}
        if glove:
            self.settings["word_width"] = len(next(iter(glove.values())))
        network = HANet(self.width, **self.settings)
        table = network.embedding.weight.data.mul_(_GLOVE_DEVIATION)
        table[roles.UNKNOWN_WORD] = 0
        for number, word in enumerate(self.vocabulary):
            if word in glove:
                table[number] = torch.from_numpy(glove[word])
        if not glove and self.features is None:
            start = self._tower_word_vectors()[:, : table.shape[1]]
            table[1:, : start.shape[1]] = start * _GLOVE_DEVIATION / start.std()
        return network

    def query_inputs(self, split: Split, captions: Sequence[int], batch: Sequence[int]) -> Tensors:
        longest = int(max(self.graphs[split][at][1].sum() for at in batch))
        ids, mask, spans, *rest = stacked((self.graphs[split][at] for at in captions), self.device)
        return ids[:, :longest], mask[:, :longest], spans[..., :longest], *rest

    def labels(self, batch: Sequence[int]) -> Tensors:
        labels = torch.zeros(len(batch), len(self.concepts))
        counted = torch.ones_like(labels)
        for row, at in enumerate(batch):
            clip = self.parts["train"].clip_of[at]
            counted[row, list(self.concepts_of_clip[clip])] = 0
            counted[row, self.concepts_of[at]] = 1
            labels[row, self.concepts_of[at]] = 1
        return labels.to(self.device), counted.to(self.device)

    def untrained_scores(self, split: Split, captions: Sequence[int], clips: Iterable[int]) -> Tensor:
        if self.features is None:
            return super().untrained_scores(split, captions, clips)
        return torch.zeros(len(captions), len(list(clips)))

    def more_config(self) -> dict[str, Any]:
        concepts = {"concepts": [name for _, name in self.concepts]} if self.network.concepts else {}
        return {"vocabulary": self.vocabulary} | concepts

    def finish(self) -> Product:
        if self.features is None:
            return super().finish()
        config = {
            "method": "hanet",
            "width": self.width,
            "settings": self.settings,
            "window": self.network.window,
            "features": str(self.sources.features.expanduser().resolve()),
        }
        config |= self.more_config()
        views = self.views("test")
        if self.request.follows_paper:
            outcomes = {"trained": self.ranked_alone("test", views)}
        else:
            fusion = self.fit_fusion(self.views("validation"))
            outcomes = {"trained alone": self.outcomes("test", views, fusion)["trained alone"]}
        weights = self.network.state_dict()
        return captioned.product_of(self.data, self.parts, config=config, weights=weights, outcomes=outcomes)

    def _standardise_frames(self) -> None:
        frames = torch.from_numpy(np.concatenate([window.frames for window in self.windows["train"][:_CLIPS_FOR_MEAN]]))
        self.network.get_buffer("centre").copy_(frames.mean(dim=0))
        self.network.get_buffer("spread").copy_((frames - frames.mean(dim=0)).std().clamp(min=1e-6))

    def _concepts_in(self, text: str) -> list[tuple[str, str]]:
        verbs, nouns = roles.concepts_in(self._parsed[text])
        return [("action", verb) for verb in sorted(verbs)] + [("entity", noun) for noun in sorted(nouns)]

    def _tower_word_vectors(self) -> Tensor:
        """The text tower's vector for each word, along their main directions."""
        vectors = torch.tensor(np.array([each.vector for each in self.workspace.sentences(self.vocabulary[1:])]))
        left, strengths, _ = torch.linalg.svd(vectors - vectors.mean(dim=0), full_matrices=False)
        return left * strengths


def _commonest_of_kind(concepts: Iterable[tuple[str, str]], kind: str, most: int) -> list[tuple[str, str]]:
    """Never none, since a head needs something to predict."""
    return _commonest((concept for concept in concepts if concept[0] == kind), most) or [(kind, "-")]


def _commonest(things: Iterable[Any], most: int) -> list[Any]:
    return [thing for thing, _ in Counter(things).most_common(most)]
