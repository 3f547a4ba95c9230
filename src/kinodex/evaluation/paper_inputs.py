"""What a model is shown under the papers' protocol, the same in `train` and in `eval`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Clip
from kinodex.evaluation.even_frames import Sampling
from kinodex.evaluation.workspace import Workspace
from kinodex.indexing.narration import read_narration
from kinodex.methods.scoring import hubness
from kinodex.methods.whitening import Sharpening
from kinodex.models import DEFAULT_CAPTIONER, DEFAULT_PROMPT, PROMPTS
from kinodex.models.card import generic_texts
from kinodex.models.checkpoints import canonical_name
from kinodex.models.encoder import Sentence
from kinodex.models.rescorers.rescoring import Window, evenly
from kinodex.search.whole import score_video

ProtocolName = Literal["search", "paper"]


@dataclass(frozen=True)
class NarrationInputs:
    """Where a rescorer that reads captions gets them."""

    captioner: str = DEFAULT_CAPTIONER
    prompt: str = DEFAULT_PROMPT
    narration_file: Path | None = None

    def __post_init__(self) -> None:
        if self.prompt not in PROMPTS:
            raise KinodexError(f"There is no prompt {self.prompt!r}. Choose from {', '.join(PROMPTS)}.")


class SearchFormula:
    """Untrained search's score of a whole video, for frames that no library holds."""

    def __init__(self, encode: Callable[[Sequence[str]], list[Sentence]]) -> None:
        sentences, things = generic_texts()
        generic = np.array([sentence.vector for sentence in encode(sentences + things)])
        self._bank = generic[: len(sentences)]
        self.sharpened = Sharpening.fit(generic)

    def hubness(self, frames: Floats) -> Floats:
        return hubness(frames, self._bank)

    def scores(self, queries: Floats, clips: Sequence[Floats]) -> Floats:
        """[queries, clips] from sentences' vectors, and each clip's [frames, width]."""
        directions = self.sharpened(queries)
        return np.stack([score_video(directions, frames, self.hubness(frames))[0] for frames in clips], axis=1)


def even_windows(
    space: Workspace, clips: Sequence[Clip], sampling: Sampling, narration: NarrationInputs | None
) -> tuple[list[Window | None], list[list[str]]]:
    """Each clip's window, if it can be read, and the captions of its frames, if there is `narration`."""
    encoder = space.plain
    imported = None
    if narration and narration.narration_file:
        imported = _imported(narration.narration_file, clips)
    elif narration:
        space.even.files(clips, sampling, encoder.framing)
    vectors = space.even.vectors(clips, sampling, encoder)
    if narration is None:
        return [None if frames is None else Window(frames, None) for frames in vectors], []
    if imported is None:
        captioner = canonical_name(narration.captioner)
        texts = space.even.captions(clips, sampling, encoder.framing, captioner, narration.prompt)
    else:
        counts = [0 if frames is None else len(frames) for frames in vectors]
        texts = [[its[at] for at in evenly(count, among=len(its))] for its, count in zip(imported, counts, strict=True)]
    vector_of = {each.text: each.vector for each in space.sentences([text for its in texts for text in its])}
    windows = [
        None if frames is None else Window(frames, np.array([vector_of[text] for text in its]))
        for frames, its in zip(vectors, texts, strict=True)
    ]
    return windows, texts


def _imported(file: Path, clips: Sequence[Clip]) -> list[list[str]]:
    narration = read_narration(file.expanduser())
    paths = [path for path, _ in clips]
    if len(set(paths)) < len(set(clips)) or any(span and span[0] > 0 for _, span in clips):
        raise KinodexError(f"{file} narrates whole videos, and these captions describe spans. Leave it out.")
    names = [os.path.splitext(os.path.basename(path))[0] for path in paths]
    lacking = [name for name in names if name not in narration]
    if lacking:
        raise KinodexError(f"{file} has no narration for {lacking[0]}. Add it.")
    return [narration[name] for name in names]
