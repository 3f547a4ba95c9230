"""Training any rescorer, on the frozen towers' cached vectors."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kinodex.errors import KinodexError
from kinodex.evaluation import pair_scores
from kinodex.evaluation.datasets import Split
from kinodex.evaluation.even_frames import Sampling
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.paper_inputs import NarrationInputs, SearchFormula, even_windows
from kinodex.evaluation.text_video import pooled_scores
from kinodex.methods.rescorer import Pairs, Rescorer, Tensors
from kinodex.methods.whitening import Sharpening
from kinodex.models import DEFAULT_MODEL, checkpoints
from kinodex.models.dual_encoder import gpu
from kinodex.models.dual_encoder.export_towers import fingerprint
from kinodex.models.encoder import Sentence
from kinodex.models.model import towers_of
from kinodex.models.rescorers.rescoring import MOST_TOKENS, Window, token_arrays
from kinodex.search.rescoring import window_of
from kinodex.search.whole import score_video
from kinodex.training import captioned, narration_cost
from kinodex.training.fusion import FusionWeights, fit_alone, fit_fusion
from kinodex.training.recipe import Plan, Product, Recipe, Request, from_everyone, my_share, split_settings

# What indexing takes of a clip of 15 s or so.
_USUAL_SAMPLES = 4


class RescorerRecipe(Recipe):
    """Under the search protocol it learns on what a library stores, and is judged by what it adds to search.

    Under the papers', it learns on even frames through the plain encoder, and is judged by its own `rank_all`.
    """

    plan = Plan(betas=(0.9, 0.98))
    network: Rescorer
    sharpened: Sharpening

    def __init__(self, request: Request, kind: type[Rescorer], sources: type = NarrationInputs) -> None:
        super().__init__()
        self.request = request
        self.kind = kind
        self.settings, given = split_settings(request.settings, kind, sources)
        self.sources = sources(**given)
        self.data = captioned.read_captioned(request)
        self.parts = captioned.checked_parts(self.data, self.available(), "missing")
        towers = towers_of(request.model or DEFAULT_MODEL)
        is_plain = request.follows_paper or _plain_texts_are_faster(towers)
        self.workspace = request.workspace_for(
            self.data.source,
            towers,
            is_plain=is_plain,
            most_tokens=MOST_TOKENS if is_plain else None,
        )
        self.windows: dict[Split, list[Window]] = {}
        self.hubness: dict[Split, list[np.ndarray]] = {}
        self.narration: dict[Split, list[list[str]]] = {}
        """Under the paper protocol, the caption of each frame."""
        self.all_untrained = cache(self._score_all_untrained)
        self.zero_shot = cache(self._zero_shot_outcomes)
        self.padded_size = cache(lambda split: pair_scores.padded_size(self.network, self.windows[split]))

    def available(self) -> Collection[str]:
        return self.data.paths

    def close(self) -> None:
        self.workspace.close()

    def prepare(self) -> None:
        (sentence,) = self.workspace.sentences(self.parts["train"].texts[:1])
        self.width = len(sentence.vector)
        self.network = self.build()
        if self.network.reads_captions and not self.sources.narration_file:
            frames = self.network.window if self.request.follows_paper else _USUAL_SAMPLES
            narration_cost.announce(self.sources, len(self.data.paths), frames)
        self.read_videos()
        self.sentences = {split: self.workspace.sentences(part.texts) for split, part in self.parts.items()}
        self.examples = len(self.parts["train"].captions)

    def build(self) -> Rescorer:
        return self.kind(self.width, **self.settings)

    def read_videos(self) -> None:
        if self.request.follows_paper:
            self._read_even_frames()
        else:
            self._read_library()

    def query_inputs(self, split: Split, captions: Sequence[int], batch: Sequence[int]) -> Tensors:
        """For some `captions` of a `batch`, padded no further than the batch needs."""
        longest = max(len(self.sentences[split][at].tokens) for at in batch)
        return pair_scores.stacked((token_arrays(self.sentences[split][at], longest) for at in captions), self.device)

    def training_inputs(self, captions: Sequence[int], batch: Sequence[int]) -> tuple[Tensors, Tensors]:
        """What `encode_queries` and `encode_windows` are given."""
        windows = [self.windows["train"][self.parts["train"].clip_of[at]] for at in captions]
        shown = pair_scores.window_inputs(windows, self.padded_size("train"), self.device)
        return self.query_inputs("train", captions, batch), shown

    def labels(self, batch: Sequence[int]) -> Tensors:
        return ()

    def more_config(self) -> dict[str, Any]:
        if not self.network.reads_captions or self.sources.narration_file:
            return {}
        return {"narrated_by": [checkpoints.canonical_name(self.sources.captioner), self.sources.prompt]}

    def untrained_scores(self, split: Split, captions: Sequence[int], clips: Iterable[int]) -> Tensor:
        vectors = self.sharpened(np.array([self.sentences[split][at].vector for at in captions]))
        columns = [score_video(vectors, self.windows[split][at].frames, self.hubness[split][at])[0] for at in clips]
        return torch.from_numpy(np.stack(columns, axis=1))

    def use_search_formula(self, encode: Callable[[Sequence[str]], list[Sentence]]) -> None:
        """For windows that come from no library."""
        formula = SearchFormula(encode)
        self.sharpened = formula.sharpened
        for split, windows in self.windows.items():
            self.hubness[split] = [formula.hubness(window.frames) for window in windows]
        self.all_untrained.cache_clear()

    def forward(self, batch: Tensor) -> Tensor:
        part = self.parts["train"]
        everyone = batch.tolist()
        asked, shown = self.training_inputs(my_share(batch).tolist(), everyone)
        queries = self.network.encode_queries(*asked)
        windows = self.network.encode_windows(*shown)
        pairs = Pairs(
            untrained=self.untrained_scores("train", everyone, [part.clip_of[at] for at in everyone]).to(self.device),
            also_right=captioned.no_negatives(self.request, part, everyone).to(self.device),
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
        if self.request.follows_paper:
            return captioned.recall_sum(self.zero_shot("validation"))
        return self._score(self.parts["validation"].outcomes(self.all_untrained("validation").numpy()))

    def validate(self) -> float:
        """Each half of the videos is scored with weights that were fitted on the other half's captions."""
        views = self.views("validation")
        if self.request.follows_paper:
            return captioned.recall_sum(self.ranked_alone("validation", views))
        part = self.parts["validation"]
        videos = list(dict.fromkeys(video for video, _ in part.clips))
        halves = [set(videos[::2]), set(videos[1::2])]
        scores = []
        counts = []
        for scored, fitted in (halves, halves[::-1]):
            if scored:
                outcomes = self.outcomes("validation", views, self.fit_fusion(views, fitted))
                scores.append(self._score(outcomes["trained alone" if self.kind.judged_alone else "trained"], scored))
                counts.append(sum(caption.video in scored for caption in part.captions))
        return float(np.average(scores, weights=counts))

    def finish(self) -> Product:
        fusion = self.fit_fusion(self.views("validation"))
        space = self.workspace
        base = space.model_name
        encoder = fingerprint(checkpoints.fetch(base)) if self.request.follows_paper else space.model.fingerprint
        config = {
            "method": self.request.method,
            "base": base,
            "encoder": encoder,
            "width": self.width,
            "settings": self.settings,
            "window": self.network.window,
            "tokens": MOST_TOKENS,
            "reads_captions": self.network.reads_captions,
            "fusion": fusion.with_untrained.tolist(),
        }
        views = self.views("test")
        if self.request.follows_paper:
            outcomes = {"untrained": self.zero_shot("test"), "trained": self.ranked_alone("test", views)}
        else:
            outcomes = self.outcomes("test", views, fusion)
        weights = self.network.state_dict()
        config |= self.more_config()
        return captioned.product_of(self.data, self.parts, config=config, weights=weights, outcomes=outcomes)

    def views(self, split: Split) -> Tensor:
        """[captions, clips, views]."""
        batches = pair_scores.chunks(len(self.parts[split].captions))
        queries = (self.query_inputs(split, some, some) for some in batches)
        return pair_scores.all_views(self.network, queries, self.windows[split], self.device)

    def fit_fusion(self, validation_views: Tensor, videos: Collection[str] | None = None) -> FusionWeights:
        """On all the validation captions, or those of some `videos`."""
        part = self.parts["validation"]
        rows = [at for at, caption in enumerate(part.captions) if videos is None or caption.video in videos]
        right = torch.tensor(part.clip_of)[rows]
        return FusionWeights(
            with_untrained=fit_fusion(self.all_untrained("validation")[rows], validation_views[rows], right),
            alone=fit_alone(validation_views[rows], right),
        )

    def outcomes(self, split: Split, views: Tensor, fusion: FusionWeights) -> dict[str, list[Outcome]]:
        part = self.parts[split]
        untrained = self.all_untrained(split)
        return {
            "untrained": part.outcomes(untrained.numpy()),
            "trained": part.outcomes(*pair_scores.rescored_both_ways(untrained, views @ fusion.with_untrained)),
            "trained alone": part.outcomes((views @ fusion.alone).numpy()),
        }

    def ranked_alone(self, split: Split, views: Tensor) -> list[Outcome]:
        return self.parts[split].outcomes(self.network.rank_all(views, self.all_untrained(split)).numpy())

    def _read_library(self) -> None:
        space = self.workspace
        narrated = self.network.reads_captions
        if narrated:
            file = self.sources.narration_file
            narrate = False if file else checkpoints.canonical_name(self.sources.captioner)
            passes = space.index(self.data.paths, narrate=narrate, prompt=self.sources.prompt, narration=file)
        else:
            passes = space.index(self.data.paths)
        self.parts = captioned.checked_parts(self.data, passes, "unreadable", self.data.paths)
        self.sharpened = space.model.sharpened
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

    def _read_even_frames(self) -> None:
        described = [clip for part in self.parts.values() for clip in part.clips]
        clips = [clip for part in self.parts.values() for clip in captioned.clips_of(self.data, part)]
        narration = self.sources if self.network.reads_captions else None
        windows, texts = even_windows(self.workspace, clips, Sampling(self.network.window), narration)
        window_for = {clip: window for clip, window in zip(described, windows, strict=True) if window}
        unreadable = {video for video, span in described if (video, span) not in window_for}
        readable = {video for video, _ in described} - unreadable
        self.parts = captioned.checked_parts(self.data, readable, "unreadable", readable | unreadable)
        texts_for = dict(zip(described, texts, strict=False))
        for split, part in self.parts.items():
            self.windows[split] = [window_for[clip] for clip in part.clips]
            self.narration[split] = [texts_for.get(clip, []) for clip in part.clips]
        self.use_search_formula(self.workspace.sentences)

    def _zero_shot_outcomes(self, split: Split) -> list[Outcome]:
        queries = np.array([sentence.vector for sentence in self.sentences[split]])
        clips = [window.frames for window in self.windows[split]]
        return self.parts[split].outcomes(pooled_scores(queries, clips, "mean"))

    def _score_all_untrained(self, split: Split) -> Tensor:
        part = self.parts[split]
        return self.untrained_scores(split, range(len(part.captions)), range(len(part.clips)))

    def _score(self, outcomes: list[Outcome], videos: Collection[str] | None = None) -> float:
        # Fusion is fitted for text to video, and a few videos make the other direction noisy.
        return captioned.recall_sum(outcomes if self.kind.judged_alone else outcomes[:1], videos)


def _plain_texts_are_faster(model: str) -> bool:
    """Search's text tower runs on the CPU alone, and reads the padding that CLIP's plain one leaves out."""
    return (
        gpu.accelerator() is not None or checkpoints.model_type(checkpoints.base_of(checkpoints.fetch(model))) == "clip"
    )
