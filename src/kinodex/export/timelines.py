"""Timelines through OpenTimelineIO: its own format, Final Cut 7 XML for Premiere and Resolve, and CMX 3600 EDL."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from kinodex.errors import KinodexError
from kinodex.export.selection import Cut
from kinodex.files import storage
from kinodex.files.writing import new_file
from kinodex.media.decoding.source import open_video
from kinodex.media.types import Timing
from kinodex.store import Store
from kinodex.text import printable

_NTSC = Fraction(1000, 1001)
_TIMECODE_RATES = [
    Fraction(rate) * pull for pull in (1, _NTSC) for rate in (30, 24, 25, 60, 50, 48) if pull == 1 or rate % 25
]
_DROPPING_RATES = (30 * _NTSC, 60 * _NTSC)
_MOST_EVENTS = 999


@dataclass(frozen=True)
class _Shot:
    """In frames at `rate`, counted from midnight of the source's timecode. `stop` is exclusive."""

    cut: Cut
    timing: Timing
    rate: Fraction
    drop_frame: bool
    origin: int
    first: int
    stop: int
    length: int


def write_timeline(store: Store, cuts: Sequence[Cut], target: Path) -> list[str]:
    suffix, title = target.suffix.lower(), _plain(target.stem)
    shots = [_shot(cut, _timing(store, cut), needs_timecode=suffix != ".otio") for cut in cuts]
    if suffix == ".edl":
        texts = _edls(shots, target, title)
    else:
        texts = {
            target: otio.adapters.write_to_string(
                _timeline(shots, title), "fcp_xml" if suffix == ".xml" else "otio_json"
            )
        }
    with ExitStack() as stack:
        for file, text in texts.items():
            stack.enter_context(new_file(file)).write_text(text, encoding="utf-8")
    return list(map(str, texts))


def _timing(store: Store, cut: Cut) -> Timing:
    if timing := store.videos.timing(cut.video.id):
        return timing
    if not cut.video.online:
        raise KinodexError(f"The frame rate of {cut.video.path} is not in the library. Connect {cut.video.drive}.")
    with open_video(cut.video.path) as source:
        return source.timing


def _shot(cut: Cut, timing: Timing, *, needs_timecode: bool) -> _Shot:
    own = Fraction(timing.rate)
    own = next((rate for rate in _TIMECODE_RATES if abs(own / rate - 1) < 2e-4), own)
    rate = _timecode_rate(own) if needs_timecode else own
    origin, drop_frame = _frames_to(timing.timecode, own)
    seconds = (cut.start, cut.end, cut.video.duration)
    first, stop, length = (max(round((time - timing.first_seconds) * own), 0) for time in seconds)
    first = min(first, max(length - 1, 0))
    origin, first, stop, length = (round(n * rate / own) for n in (origin, origin + first, origin + stop, length))
    return _Shot(cut, timing, rate, drop_frame and rate in _DROPPING_RATES, origin, first, max(stop, first + 1), length)


def _timecode_rate(rate: Fraction) -> Fraction:
    """Timecode has few rates. For any other, one that is a multiple or a part of it keeps cuts on its frames."""
    fitting = [
        *(offered for offered in _TIMECODE_RATES if offered == rate),
        *(offered for offered in _TIMECODE_RATES if offered % rate == 0),
        *sorted((offered for offered in _TIMECODE_RATES if rate % offered == 0), reverse=True),
    ]
    return next(iter(fitting), min(_TIMECODE_RATES, key=lambda offered: abs(offered - rate)))


def _frames_to(timecode: str | None, rate: Fraction) -> tuple[int, bool]:
    """The frames from midnight, and whether it is drop-frame: two labels in 30 skipped in nine minutes of ten."""
    if not (parts := re.fullmatch(r"(\d+)[:;.](\d\d)[:;.](\d\d)([:;.])(\d+)", timecode or "")):
        return 0, False
    minutes, seconds, frames = 60 * int(parts[1]) + int(parts[2]), int(parts[3]), int(parts[5])
    drops = parts[4] != ":" and rate.denominator == 1001 and round(rate) % 30 == 0
    return (60 * minutes + seconds) * round(rate) + frames - drops * round(rate) // 15 * (
        minutes - minutes // 10
    ), drops


def _timeline(shots: Sequence[_Shot], title: str) -> otio.schema.Timeline:
    rate, video = float(shots[0].rate), shots[0].cut.video
    shape = {"width": str(video.width), "height": str(video.height), "pixelaspectratio": "square"}
    sequence = {"media": {"video": {"format": {"samplecharacteristics": shape}}}} | _display(shots[0])
    timeline = otio.schema.Timeline(title, global_start_time=RationalTime(0, rate), metadata={"fcp_xml": sequence})
    pictures = otio.schema.Track("V1", [_clip(shot, float(shot.rate), "video") for shot in shots])
    timeline.tracks.append(pictures)
    if any(shot.timing.has_sound for shot in shots):
        sounds = [
            _clip(shot, float(shot.rate), "audio")
            if shot.timing.has_sound
            else otio.schema.Gap(duration=clip.duration())
            for shot, clip in zip(shots, pictures, strict=True)
        ]
        timeline.tracks.append(otio.schema.Track("A1", sounds, kind=otio.schema.TrackKind.Audio))
    return timeline


def _clip(shot: _Shot, rate: float, kind: str) -> otio.schema.Clip:
    def frames(first: int, count: int) -> TimeRange:
        return TimeRange(RationalTime(first, rate), RationalTime(count, rate))

    video, name = shot.cut.video, _plain(os.path.basename(shot.cut.video.path))
    url = _plain(video.path) if storage.is_url(video.path) else Path(video.path).as_uri()
    shape = {"samplecharacteristics": {"width": str(video.width), "height": str(video.height)}}
    media = {"video": shape} | ({"audio": {"channelcount": "2"}} if shot.timing.has_sound else {})
    facts = {"fcp_xml": {"media": media} | _display(shot)}
    reference = otio.schema.ExternalReference(url, frames(shot.origin, shot.length), facts)
    notes = {
        "kinodex": {"query": _plain(shot.cut.given.query)},
        "fcp_xml": {"sourcetrack": {"mediatype": kind, "trackindex": "1"}},
    }
    return otio.schema.Clip(name, reference, frames(shot.first, shot.stop - shot.first), notes)


def _display(shot: _Shot) -> dict[str, dict[str, str]]:
    return {"timecode": {"displayformat": "DF" if shot.drop_frame else "NDF"}}


def _edls(shots: Sequence[_Shot], target: Path, title: str) -> dict[Path, str]:
    """An EDL has one timebase, so sources with another go into a file of their own beside it."""
    groups: dict[tuple[Fraction, bool], list[_Shot]] = defaultdict(list)
    for shot in shots:
        groups[shot.rate, shot.drop_frame].append(shot)
    texts: dict[Path, str] = {}
    for (rate, drop_frame), group in groups.items():
        if len(group) > _MOST_EVENTS:
            raise KinodexError(f"An EDL holds {_MOST_EVENTS} events at most. Export fewer, or use .xml.")
        # The adapter takes 29.97 to mean drop-frame. At a whole rate it counts every label, as non-drop does.
        counted_at = float(rate) if drop_frame else float(round(rate))
        track = otio.schema.Track("V1", [_clip(shot, counted_at, "video") for shot in group])
        text = otio.adapters.write_to_string(otio.schema.Timeline(title, [track]), "cmx_3600", rate=counted_at)
        text = re.sub(r"(?m)^(\d{3})  .{8} V    ", lambda event: _event(event, group), text)  # noqa: B023
        file = target.with_stem(f"{target.stem} {float(rate):.5g}{' DF' * drop_frame}") if texts else target
        texts[file] = text.replace("\n", f"\nFCM: {'DROP' if drop_frame else 'NON-DROP'} FRAME\n", 1)
    return texts


def _event(start: re.Match[str], shots: Sequence[_Shot]) -> str:
    """AX is the reel of a source that is a file, which the comment below the event then names."""
    return f"{start[1]}  AX       {'AA/V' if shots[int(start[1]) - 1].timing.has_sound else 'V':5}"


def _plain(text: str) -> str:
    """Line breaks would start new events in an EDL, and XML has no way to write some characters."""
    return re.sub("[\ufffe\uffff]", "?", printable(text))
