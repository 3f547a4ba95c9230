"""Captions for a video's samples: written by a model from their thumbnails, or taken from NarVid's files."""

import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from kinodex.errors import KinodexError
from kinodex.files.kinds import looks_like_video
from kinodex.files.records import FileRecord
from kinodex.indexing.report import IndexReport
from kinodex.media.types import Cue
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.samples import SampleRows
from kinodex.store.text_tracks import cue_places
from kinodex.text import read_text

Describe = Callable[[Sequence[Image.Image]], list[str]]
# Neighbours this alike get the same words from a small model, so they share one caption.
_SAME_CAPTION = 0.85
_BATCH = 32
_IMPORTED = "imported"


class _Scene(NamedTuple):
    video_id: int
    start_seconds: float
    end_seconds: float
    sample_id: int
    is_last: bool


def narrate(
    store: Store, videos: Sequence[int], version: str, load: Callable[[], Describe], report: IndexReport
) -> Iterator[None]:
    """Caption what is not yet captioned with `version`, and yield after each commit."""
    text_tracks = {reading.video_id: reading for reading in store.text_tracks.of_kind("narration")}
    current = {video: reading for video, reading in text_tracks.items() if reading.version in (version, _IMPORTED)}
    passes = store.videos.passes(store.encoder)
    todo = [v for v in videos if v in passes and passes[v].complete and not (v in current and current[v].complete)]
    if not todo:
        return
    report.begin_stage("Narrating", len(todo))
    describe, track_ids = load(), {video: reading.id for video, reading in current.items()}
    scenes = (
        scene
        for video in todo
        for scene in _scenes(video, store.samples.of_pass(passes[video].id))
        if scene.is_last or video not in current or scene.end_seconds > current[video].seconds_done
    )
    while batch := list(islice(scenes, _BATCH)):
        texts = describe([Image.open(io.BytesIO(store.samples.thumbnail(scene.sample_id).jpeg)) for scene in batch])
        with store.database.transaction():
            for (video, start, end, _, is_last), text in zip(batch, texts, strict=True):
                if video not in track_ids:
                    track_ids[video] = store.text_tracks.begin(video, "narration", version=version)
                store.text_tracks.append(track_ids[video], [Cue(start, end, text)], end, complete=is_last)
                report.stage_done += is_last
        report.frames_captioned += len(batch)
        yield


def scene_spans(rows: SampleRows, likeness: float = _SAME_CAPTION) -> Iterator[tuple[int, int, int]]:
    """(first, stop, most typical) for each run of samples that all look like its first."""
    first = 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or rows.vector[stop] @ rows.vector[first] < likeness:
            members = rows.vector[first:stop]
            yield first, stop, first + int((members @ members.mean(axis=0)).round(5).argmax())
            first = stop


def _scenes(video_id: int, rows: SampleRows) -> Iterator[_Scene]:
    for first, stop, typical in scene_spans(rows):
        start, end = float(rows.start_seconds[first]), float(rows.end_seconds[stop - 1])
        yield _Scene(video_id, start, end, int(rows.id[typical]), stop == len(rows))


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


def import_narration(store: Store, records: Sequence[FileRecord], narration: dict[str, list[str]]) -> int:
    """Spread each video's captions evenly over its length. Returns how many videos had some."""
    named = defaultdict(set)
    for record in records:
        if record.video_id and (name := _video_name(record.path)) in narration:
            named[name].add(record.video_id)
    if shared := next((name for name, videos in named.items() if len(videos) > 1), None):
        raise KinodexError(f"Several videos are named {shared}. Import the narration into one folder at a time.")
    with store.database.transaction():
        for name, (video_id,) in named.items():
            edges = np.linspace(0, store.videos.get(video_id).duration, len(narration[name]) + 1).tolist()
            cues = list(map(Cue, edges, edges[1:], narration[name]))
            store.text_tracks.append(store.text_tracks.begin(video_id, "narration", version=_IMPORTED), cues, edges[-1])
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
