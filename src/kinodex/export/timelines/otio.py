"""OpenTimelineIO, in which each clip keeps its own rate. The file is JSON, with the schema's name in each object."""

import json
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from kinodex.export.timelines.sequence import EditSequence, TimelineClip

# The format itself cannot say which channels a clip plays, or what it is linked to. Resolve reads that from here.
_RESOLVE = "Resolve_OTIO"
_MEDIA_KEY = "DEFAULT_MEDIA"
_Object = dict[str, Any]


def write(sequence: EditSequence) -> str:
    starts = _slot_starts(sequence)
    link_groups = {clip: number for number, clip in enumerate(sequence.clips(), 1)}
    pictures: list[_Object] = []
    sounds: list[_Object] = []
    for clips in sequence.lanes():
        placed = [(starts[clip.record_in], clip) for clip in clips]
        children = _in_order(placed, link_groups, sound_track=None)
        pictures.append(_item("Track.1", name=f"V{len(pictures) + 1}", kind="Video", children=children))
        for sound_track in range(max(len(clip.media.sound_channels) for clip in clips)):
            heard = [(start, clip) for start, clip in placed if sound_track < len(clip.media.sound_channels)]
            children = _in_order(heard, link_groups, sound_track=sound_track)
            sounds.append(_item("Track.1", name=f"A{len(sounds) + 1}", kind="Audio", children=children))
    timeline = _named(
        "Timeline.1",
        name=sequence.title,
        global_start_time=_time(0, sequence.model.rate),
        tracks=_item("Stack.1", name="tracks", children=pictures + sounds),
    )
    return json.dumps(timeline, ensure_ascii=False, indent=4)


def _slot_starts(sequence: EditSequence) -> dict[int, Fraction]:
    """In seconds, by the frame of the sequence. They differ a little, since here no length is rounded."""
    starts = {}
    elapsed = Fraction(0)
    for slot in sequence.slots:
        starts[slot[0].record_in] = elapsed
        elapsed += max(map(_seconds, slot))
    return starts


def _seconds(clip: TimelineClip) -> Fraction:
    return (clip.stop - clip.first) / clip.media.rate


def _in_order(
    placed: Sequence[tuple[Fraction, TimelineClip]], link_groups: dict[TimelineClip, int], *, sound_track: int | None
) -> list[_Object]:
    """The clips of a track, and the gaps between them."""
    children = []
    end = Fraction(0)
    for start, clip in placed:
        rate = clip.media.rate
        if start > end:
            children.append(_item("Gap.1", source_range=_frames(0, (start - end) * rate, rate)))
        children.append(_clip(clip, link_groups[clip], sound_track))
        end = start + _seconds(clip)
    return children


def _clip(clip: TimelineClip, link_group: int, sound_track: int | None) -> _Object:
    media = clip.media
    first = media.origin + clip.first
    for_resolve: dict[str, object] = {"Link Group ID": link_group}
    markers = []
    if sound_track is not None:
        channels = range(media.sound_channels[sound_track])
        for_resolve["Channels"] = [{"Source Channel ID": each, "Source Track ID": sound_track} for each in channels]
    elif clip.query:
        marked = _frames(first, 1, media.rate)
        markers.append(_named("Marker.2", name=clip.query, color="GREEN", marked_range=marked, comment=""))
    reference = _named(
        "ExternalReference.1",
        available_range=_frames(media.origin, media.length, media.rate),
        available_image_bounds=None,
        target_url=media.url,
    )
    return _item(
        "Clip.2",
        name=media.name,
        metadata={_RESOLVE: for_resolve, "kinodex": {"query": clip.query}},
        source_range=_frames(first, clip.stop - clip.first, media.rate),
        markers=markers,
        enabled=clip.enabled,
        media_references={_MEDIA_KEY: reference},
        active_media_reference_key=_MEDIA_KEY,
    )


def _item(schema: str, **fields: object) -> _Object:
    """Whatever takes time: a stack, track, clip or gap."""
    return _named(schema, source_range=None, effects=[], markers=[], enabled=True) | fields


def _named(schema: str, **fields: object) -> _Object:
    return {"OTIO_SCHEMA": schema, "metadata": {}, "name": "", **fields}


def _frames(first: int, count: int | Fraction, rate: Fraction) -> _Object:
    return {"OTIO_SCHEMA": "TimeRange.1", "duration": _time(count, rate), "start_time": _time(first, rate)}


def _time(frames: int | Fraction, rate: Fraction) -> _Object:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": float(rate), "value": float(frames)}
