"""A video's narration: its scenes, captions from NarVid's files, and the vector of each sample's caption."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from kinodex.errors import KinodexError
from kinodex.files.kinds import looks_like_video
from kinodex.files.records import FileRecord
from kinodex.media.types import Cue
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.samples import SampleRows
from kinodex.store.text_tracks import cue_places
from kinodex.text import read_text

SAME_CAPTION = 0.85
"""Neighbours this alike get the same words from a small model, so they share one caption."""
IMPORTED = "imported"


def scene_spans(rows: SampleRows, likeness: float = SAME_CAPTION) -> Iterator[tuple[int, int, int]]:
    """(first, stop, most typical) for each series of samples that all look like its first."""
    first = 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or rows.vector[stop] @ rows.vector[first] < likeness:
            members = rows.vector[first:stop]
            yield first, stop, first + int((members @ members.mean(axis=0)).round(5).argmax())
            first = stop


def read_narration(file: Path) -> dict[str, list[str]]:
    """By video name, from a JSON list of objects with `video_file` and `caption_1` to `caption_K`."""
    expected = "Give a JSON list of objects with video_file, caption_1, caption_2 and so on."
    try:
        entries = json.loads(read_text(file))
    except ValueError as error:
        raise KinodexError(f"{file} is not JSON ({error}). {expected}") from error
    narration = {}
    for number, entry in enumerate(entries if isinstance(entries, list) else [None], 1):
        fields = {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
        keys = sorted((key for key in fields if re.fullmatch(r"caption_\d+", key)), key=lambda key: int(key[8:]))
        if not keys or not all(isinstance(fields.get(key), str) for key in ["video_file", *keys]):
            raise KinodexError(f"Entry {number} of {file} is not a narration. {expected}")
        narration[_video_name(fields["video_file"])] = [fields[key] for key in keys]
    return narration


def import_narration(
    store: Store, records: Sequence[FileRecord], narration: dict[str, list[str]], load_model: Callable[[], Model]
) -> int:
    """Spread each video's captions evenly over its length. Returns how many videos had some."""
    named = defaultdict(set)
    for record in records:
        name = _video_name(record.path)
        if record.video_id and name in narration:
            named[name].add(record.video_id)
    for name, videos in named.items():
        if len(videos) > 1:
            raise KinodexError(f"Several videos are named {name}. Import the narration into one folder at a time.")
    for name, (video_id,) in named.items():
        edges = np.linspace(0, store.videos.get(video_id).duration, len(narration[name]) + 1).tolist()
        cues = list(map(Cue, edges[:-1], edges[1:], narration[name], strict=True))
        with store.database.transaction():
            track_id = store.text_tracks.begin(video_id, "narration", version=IMPORTED)
            store.text_tracks.append(track_id, cues, edges[-1])
            encode_captions(store, store.encoder, load_model, video_id)
    return len(named)


def encode_captions(store: Store, encoder: str, load_model: Callable[[], Model], video_id: int | None = None) -> None:
    """Give each sample of a narrated video the vector of the caption of its time."""
    for track_id, pass_id in store.text_tracks.lacking_captions(encoder, video_id):
        cues = store.text_tracks.cues(track_id)
        rows = store.samples.of_pass(pass_id)
        used = [cues[at] for at in sorted(set(cue_places(cues, rows)))]
        vectors = load_model().encode_texts([cue.text for cue in used])
        with store.database.transaction():
            store.text_tracks.put_captions(rows, used, vectors)


def _video_name(path: str) -> str:
    name = os.path.basename(path.replace("\\", "/"))
    return os.path.splitext(name)[0] if looks_like_video(name) else name
