"""OpenTimelineIO, in which each clip keeps its own rate."""

from collections.abc import Sequence
from fractions import Fraction

from opentimelineio import core, schema
from opentimelineio.opentime import RationalTime, TimeRange

from kinodex.export.timelines.sequence import EditSequence, TimelineClip

# The format itself cannot say which channels a clip plays, or what it is linked to. Resolve reads that from here.
_RESOLVE = "Resolve_OTIO"


def write(sequence: EditSequence) -> str:
    timeline = schema.Timeline(sequence.title, global_start_time=RationalTime(0, float(sequence.model.rate)))
    starts = _slot_starts(sequence)
    link_groups = {clip: number for number, clip in enumerate(sequence.clips(), 1)}
    sounds: list[schema.Track] = []
    for clips in sequence.lanes():
        placed = [(starts[clip.record_in], clip) for clip in clips]
        pictures = schema.Track(f"V{len(timeline.tracks) + 1}")
        _fill(pictures, placed, link_groups, sound_track=None)
        timeline.tracks.append(pictures)
        for sound_track in range(max(len(clip.media.sound_channels) for clip in clips)):
            sound = schema.Track(f"A{len(sounds) + 1}", kind=schema.TrackKind.Audio)
            heard = [(start, clip) for start, clip in placed if sound_track < len(clip.media.sound_channels)]
            _fill(sound, heard, link_groups, sound_track=sound_track)
            sounds.append(sound)
    timeline.tracks.extend(sounds)
    return core.serialize_json_to_string(timeline)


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


def _fill(
    track: schema.Track,
    placed: Sequence[tuple[Fraction, TimelineClip]],
    link_groups: dict[TimelineClip, int],
    *,
    sound_track: int | None,
) -> None:
    end = Fraction(0)
    for start, clip in placed:
        rate = clip.media.rate
        if start > end:
            track.append(schema.Gap(duration=RationalTime(float((start - end) * rate), float(rate))))
        track.append(_item(clip, link_groups[clip], sound_track))
        end = start + _seconds(clip)


def _item(clip: TimelineClip, link_group: int, sound_track: int | None) -> schema.Clip:
    media = clip.media
    first = media.origin + clip.first
    for_resolve: dict[str, object] = {"Link Group ID": link_group}
    if sound_track is not None:
        channels = range(media.sound_channels[sound_track])
        for_resolve["Channels"] = [{"Source Channel ID": each, "Source Track ID": sound_track} for each in channels]
    item = schema.Clip(
        name=media.name,
        media_reference=schema.ExternalReference(media.url, _frames(media.origin, media.length, media.rate)),
        source_range=_frames(first, clip.stop - clip.first, media.rate),
        metadata={"kinodex": {"query": clip.query}, _RESOLVE: for_resolve},
    )
    item.enabled = clip.enabled
    if clip.query and sound_track is None:
        item.markers.append(schema.Marker(clip.query, _frames(first, 1, media.rate), schema.MarkerColor.GREEN))
    return item


def _frames(first: int, count: int, rate: Fraction) -> TimeRange:
    return TimeRange(RationalTime(first, float(rate)), RationalTime(count, float(rate)))
