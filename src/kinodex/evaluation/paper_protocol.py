"""Text to video, and video to text, as the papers measure them: fixed frames, the plain encoder, and no library."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from kinodex import extras
from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.evaluation import text_video
from kinodex.evaluation.datasets import Captioned
from kinodex.evaluation.even_frames import Sampling
from kinodex.evaluation.paper_inputs import NarrationInputs, SearchFormula, even_windows
from kinodex.evaluation.precomputed import Features
from kinodex.evaluation.results import TaskResult
from kinodex.evaluation.workspace import Workspace
from kinodex.models.encoder import Sentence
from kinodex.models.rescorers.rescoring import MOST_TOKENS, QueryReader, Window
from kinodex.models.trained import Config

PaperPooling = Literal[text_video.Pooling, "search"]


@dataclass(frozen=True)
class PaperProtocol:
    """How one model is run on one data set."""

    model: str
    config: Config
    """Empty for a model that was not trained here."""
    sampling: Sampling
    tokens: int
    pooling: PaperPooling
    narration: NarrationInputs | None
    features: Features | None

    @classmethod
    def of(
        cls,
        model: str,
        config: Config,
        data: Captioned,
        *,
        frames: int | None,
        pooling: PaperPooling,
        narration_file: Path | None,
    ) -> PaperProtocol:
        is_rescorer = "window" in config
        if is_rescorer:
            extras.require("torch", "run a rescorer under the paper protocol")
            sampling = Sampling(frames or config["window"])
        elif "schedule" in config:
            own_frames = data.paper_frames if config.get("distilled") else config["schedule"]["frames"]
            sampling = Sampling(frames or own_frames, fills=True)
        else:
            sampling = Sampling(frames or data.paper_frames)
        if is_rescorer and pooling == "weighted":
            raise KinodexError(f"{model} pools frames in its own way. Leave out --pooling, or give --pooling search.")
        if "features" in config and (frames or pooling != "mean"):
            raise KinodexError(f"{model} reads precomputed features. Leave out --frames and --pooling.")
        return cls(
            model=model,
            config=config,
            sampling=sampling,
            tokens=MOST_TOKENS if is_rescorer else data.paper_tokens,
            pooling=pooling,
            narration=_narration(model, config, narration_file),
            features=Features(Path(config["features"]), data.videos()) if "features" in config else None,
        )

    def windows(self, space: Workspace, data: Captioned, videos: Collection[str]) -> dict[str, Window]:
        """Of the videos that can be read."""
        if self.features is not None:
            return {video: Window(self.features[video], None) for video in videos}
        clips = [(data.paths[video], data.paper_span) for video in videos]
        windows, _ = even_windows(space, clips, self.sampling, self.narration)
        return {video: window for video, window in zip(videos, windows, strict=True) if window}

    def results(
        self, space: Workspace, data: Captioned, windows: dict[str, Window], *, every_caption: bool
    ) -> list[TaskResult]:
        captions = data.only(windows).whole_video_captions(every=every_caption)
        forwards, backwards = self._scores(space, [caption.text for caption in captions], list(windows.values()))
        return [
            text_video.text_to_video(captions, list(windows), forwards),
            text_video.video_to_text(captions, list(windows), backwards.T),
        ]

    def _scores(self, space: Workspace, texts: list[str], windows: list[Window]) -> tuple[Floats, Floats]:
        """[texts, windows], for ranking each row and for ranking each column."""
        if self.features is not None:
            unread = np.zeros(0, np.float32)
            sentences = [Sentence(text=text, vector=unread, tokens=unread) for text in texts]
            return self._by_rescorer(sentences, windows, np.zeros((len(texts), len(windows)), np.float32))
        sentences = space.sentences(texts)
        queries = np.array([sentence.vector for sentence in sentences])
        clips = [window.frames for window in windows]
        if "window" in self.config:
            return self._by_rescorer(sentences, windows, SearchFormula(space.sentences).scores(queries, clips))
        if self.pooling == "search":
            scores = SearchFormula(space.sentences).scores(queries, clips)
        else:
            scores = text_video.pooled_scores(queries, clips, self.pooling)
        return scores, scores

    def _by_rescorer(
        self, sentences: Sequence[Sentence], windows: list[Window], by_search: Floats
    ) -> tuple[Floats, Floats]:
        import torch

        from kinodex.evaluation import pair_scores
        from kinodex.models.dual_encoder import gpu
        from kinodex.models.rescorers.export_rescorer import load_rescorer

        device = gpu.accelerator() or "cpu"
        network = load_rescorer(Path(self.model)).to(device)
        read = QueryReader(self.config)
        batches = ([sentences[at] for at in some] for some in pair_scores.chunks(len(sentences)))
        views = pair_scores.all_views(
            network, (pair_scores.stacked(read(batch), device) for batch in batches), windows, device
        )
        untrained = torch.from_numpy(by_search)
        if self.pooling != "search":
            scores = network.rank_all(views, untrained).numpy()
            return scores, scores
        return pair_scores.rescored_both_ways(untrained, views @ torch.tensor(self.config["fusion"]))


def _narration(model: str, config: Config, file: Path | None) -> NarrationInputs | None:
    if not config.get("reads_captions"):
        if file:
            raise KinodexError(f"Under the paper protocol, {model} reads no captions. Leave out --narration.")
        return None
    if file:
        return NarrationInputs(narration_file=file)
    if "narrated_by" not in config:
        raise KinodexError(f"{model} was trained on captions from a file. Give --narration one for these videos.")
    captioner, prompt = config["narrated_by"]
    return NarrationInputs(captioner=captioner, prompt=prompt)
