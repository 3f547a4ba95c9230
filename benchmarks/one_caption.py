"""A narration file with one caption a video, of its middle frame, which two cores can write for a thousand videos."""

import json
from collections.abc import Callable
from contextlib import closing
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

from kinodex.evaluation.even_frames import EvenFrames, Sampling
from kinodex.media.types import Framing

BATCH = 32
WHOLE_FRAME = Framing(side=224, centre_crop=False, resample=Image.Resampling.BICUBIC)


def narrate(videos: list[str], file: Path, captioner: str, *, workspace: Path, on_progress: Callable) -> None:
    """Adds the videos that `file` lacks."""
    from kinodex.models.captioner import Captioner

    entries = json.loads(file.read_text()) if file.exists() else []
    known = {entry["video_file"] for entry in entries}
    left = [video for video in videos if video not in known]
    if not left:
        return
    describe = Captioner(captioner, "actions")
    with closing(EvenFrames(workspace, on_progress)) as even:
        for batch in batched(left, BATCH, strict=False):
            clips = map(np.load, even.files([(video, None) for video in batch], Sampling(3), WHOLE_FRAME))
            texts = describe([Image.fromarray(frames[len(frames) // 2]) for frames in clips])
            entries += [{"video_file": video, "caption_1": text} for video, text in zip(batch, texts, strict=True)]
            file.write_text(json.dumps(entries))
            on_progress("Narrating", len(entries), len(videos))
