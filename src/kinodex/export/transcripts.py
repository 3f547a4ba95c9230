"""What is said in a video, or in a row of hits, as SubRip or WebVTT."""

import html
from collections.abc import Sequence
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.export.selection import Cut
from kinodex.media.types import Cue
from kinodex.search.hits import Hit, IndexedVideo
from kinodex.store import Store
from kinodex.text import printable

_KINDS = ("speech", "subtitles")
_REMEDY = "If anyone speaks, transcribe with `kinodex index --speech`, or put subtitles beside the video."


def cues_of(store: Store, video: IndexedVideo) -> list[Cue]:
    tracks = _text_tracks(store, video.id)
    if not tracks:
        raise KinodexError(f"{video.path} has no finished transcript, and no subtitles. {_REMEDY}")
    return tracks[0]


def cues_along(store: Store, cuts: Sequence[Cut]) -> list[Cue]:
    """Timed as the cuts follow one another on a timeline."""
    tracks = {video_id: _text_tracks(store, video_id) for video_id in {cut.video.id for cut in cuts}}
    cues = []
    elapsed = 0.0
    for cut in cuts:
        shift = elapsed - cut.start
        for cue in _said_in(cut, tracks[cut.video.id]):
            start = max(cue.start_seconds, cut.start) + shift
            end = min(cue.end_seconds, cut.end) + shift
            cues.append(Cue(start_seconds=start, end_seconds=end, text=cue.text))
        elapsed += cut.end - cut.start
    if not cues:
        raise KinodexError(f"The library knows of nothing that is said in these moments. {_REMEDY}")
    return cues


def _text_tracks(store: Store, video_id: int) -> list[list[Cue]]:
    """Speech first, since subtitles may be a translation."""
    known = store.text_tracks.of_video(video_id)
    whole = [track for kind in _KINDS for track in known if track.kind == kind and track.complete]
    tracks = []
    for track in whole:
        stored = store.text_tracks.cues(track.id)
        cues = [Cue(start_seconds=cue.start_seconds, end_seconds=cue.end_seconds, text=cue.text) for cue in stored]
        if cues:
            tracks.append(cues)
    return tracks


def _said_in(cut: Cut, tracks: Sequence[list[Cue]]) -> list[Cue]:
    """From the text track that the hit was found in, if it was found by its words."""
    words = cut.given.words if isinstance(cut.given, Hit) else None
    spans = [[cue for cue in cues if cue.start_seconds < cut.end and cue.end_seconds > cut.start] for cues in tracks]
    for cues in spans:
        if words and words in " ".join(cue.text for cue in cues):
            return cues
    return next(filter(None, spans), [])


def write_cues(cues: Sequence[Cue], file: Path) -> None:
    is_webvtt = file.suffix.lower() == ".vtt"
    decimal_mark = "." if is_webvtt else ","
    blocks = ["WEBVTT\n"] if is_webvtt else []
    for number, cue in enumerate(cues, 1):
        start = round(cue.start_seconds * 1000)
        end = max(round(cue.end_seconds * 1000), start + 1)
        text = printable(" ".join(cue.text.split()))
        if is_webvtt:
            text = html.escape(text, quote=False)
        blocks.append(f"{number}\n{_timestamp(start, decimal_mark)} --> {_timestamp(end, decimal_mark)}\n{text}\n")
    file.write_text("\n".join(blocks) + "\n", encoding="utf-8", newline="\n")


def _timestamp(milliseconds: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"
