"""Final Cut Pro 7's XML interchange format, laid out as Premiere writes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from xml.etree.ElementTree import Element, SubElement

from kinodex.export.timelines.markup import document, timecode_format
from kinodex.export.timelines.sequence import EditSequence, MediaFile, TimelineClip
from kinodex.export.timelines.timecode import timecode_rate, write_label


@dataclass
class _Track:
    kind: str
    index: int
    """Among the tracks of its kind. The format counts everything from 1."""
    stereo_side: int | None = None
    """0 for left and 1 for right."""
    items: list[_Item] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Item:
    """A clip's picture, or one channel of its sound."""

    clip: TimelineClip
    track: _Track
    index: int
    channel: int | None
    """Counted through all of the source's sound tracks."""
    linked: list[_Item]

    @property
    def id(self) -> str:
        return f"clipitem-{self.track.kind}-{self.track.index}-{self.index}"


def write(sequence: EditSequence) -> str:
    root = Element("xmeml", version="4")
    element = SubElement(root, "sequence", id="sequence-1", explodedTracks="true")
    _add(element, name=sequence.title, duration=sequence.duration)
    _add_rate(element, sequence.rate)
    _add_timecode(element, 0, sequence.rate, drop_frame=sequence.drop_frame)
    media = SubElement(element, "media")
    parents = {kind: SubElement(media, kind) for kind in ("video", "audio")}
    _add_picture_format(SubElement(parents["video"], "format"), sequence.model, sequence.rate)
    _add_sound_format(SubElement(parents["audio"], "format"), 48_000)
    file_numbers: dict[MediaFile, int] = {}
    for track in _lay_out(sequence):
        element = SubElement(parents[track.kind], "track", _track_attributes(track))
        for item in track.items:
            _add_item(element, item, sequence.rate, file_numbers)
        _add(element, enabled=True, locked=False)
        if track.stereo_side is not None:
            _add(element, outputchannelindex=track.stereo_side + 1)
    return document(root)


def _lay_out(sequence: EditSequence) -> list[_Track]:
    """A track holds one channel, and is either half of a stereo pair or mono for its whole length."""
    pictures: list[_Track] = []
    sounds: list[_Track] = []
    for clips in sequence.lanes():
        picture = _Track(kind="video", index=len(pictures) + 1)
        pictures.append(picture)
        channels = [_paired_and_single(clip.media.sound_channels) for clip in clips]
        stereo_tracks = _new_tracks(sounds, [0, 1] * max(len(paired) // 2 for paired, _ in channels))
        mono_tracks = _new_tracks(sounds, [None] * max(len(single) for _, single in channels))
        for clip, (paired, single) in zip(clips, channels, strict=True):
            places = [
                (picture, None),
                *zip(stereo_tracks, paired, strict=False),
                *zip(mono_tracks, single, strict=False),
            ]
            linked: list[_Item] = []
            for track, channel in places:
                item = _Item(clip=clip, track=track, index=len(track.items) + 1, channel=channel, linked=linked)
                track.items.append(item)
                linked.append(item)
    return pictures + sounds


def _paired_and_single(sound_channels: Sequence[int]) -> tuple[list[int], list[int]]:
    paired: list[int] = []
    single: list[int] = []
    for count in sound_channels:
        first = len(paired) + len(single) + 1
        (paired if count == 2 else single).extend(range(first, first + count))
    return paired, single


def _new_tracks(sounds: list[_Track], sides: Sequence[int | None]) -> list[_Track]:
    added = [_Track(kind="audio", index=index, stereo_side=side) for index, side in enumerate(sides, len(sounds) + 1)]
    sounds.extend(added)
    return added


def _track_attributes(track: _Track) -> dict[str, str]:
    """By these, Premiere joins a pair into one stereo track."""
    if track.stereo_side is None:
        return {}
    return {
        "currentExplodedTrackIndex": str(track.stereo_side),
        "totalExplodedTrackCount": "2",
        "premiereTrackType": "Stereo",
    }


def _add_item(parent: Element, item: _Item, rate: Fraction, file_numbers: dict[MediaFile, int]) -> None:
    """Premiere and Resolve read `in` and `out` at the sequence's rate, whatever the item says. So it says that."""
    clip = item.clip
    is_new = clip.media not in file_numbers
    number = file_numbers.setdefault(clip.media, len(file_numbers) + 1)
    element = SubElement(parent, "clipitem", id=item.id)
    _add(element, masterclipid=f"masterclip-{number}", name=clip.media.name, enabled=clip.enabled)
    _add(element, duration=clip.media.frames_at(rate))
    _add_rate(element, rate)
    _add(element, start=clip.record_in, end=clip.record_out)
    _add_in_and_out(element, clip.source_in, clip.source_out)
    file = SubElement(element, "file", id=f"file-{number}")
    if is_new:
        _describe_file(file, clip.media)
    if item.channel is not None:
        element.set("premiereChannelType", "mono" if item.track.stereo_side is None else "stereo")
        _add(SubElement(element, "sourcetrack"), mediatype="audio", trackindex=item.channel)
    elif clip.query:
        marker = SubElement(element, "marker")
        _add(marker, name=clip.query, comment="")
        _add_in_and_out(marker, clip.source_in, -1)
    if len(item.linked) > 1:
        _add_links(element, item.linked)


def _add_links(parent: Element, items: Sequence[_Item]) -> None:
    pairs = 0
    for item in items:
        link = SubElement(parent, "link")
        _add(link, linkclipref=item.id, mediatype=item.track.kind, trackindex=item.track.index, clipindex=item.index)
        if item.track.stereo_side == 0:
            pairs += 1
        if item.track.stereo_side is not None:
            _add(link, groupindex=pairs)


def _describe_file(file: Element, source: MediaFile) -> None:
    rate = timecode_rate(source.rate)
    # Premiere and Resolve both name a Windows drive after a host.
    url = re.sub("^file:///(?=[A-Za-z]:/)", "file://localhost/", source.url)
    _add(file, name=source.name, pathurl=url)
    _add_rate(file, rate)
    _add(file, duration=source.frames_at(rate))
    _add_timecode(file, source.origin_at(rate), rate, drop_frame=source.drops_at(rate))
    media = SubElement(file, "media")
    _add_picture_format(SubElement(media, "video"), source, rate)
    if source.sound_channels:
        audio = SubElement(media, "audio")
        _add_sound_format(audio, source.sound_rate)
        _add(audio, channelcount=sum(source.sound_channels))


def _add_picture_format(parent: Element, source: MediaFile, rate: Fraction) -> None:
    characteristics = SubElement(parent, "samplecharacteristics")
    _add_rate(characteristics, rate)
    _add(characteristics, width=source.width, height=source.height, anamorphic=False, pixelaspectratio="square")


def _add_sound_format(parent: Element, sound_rate: int) -> None:
    _add(SubElement(parent, "samplecharacteristics"), depth=16, samplerate=sound_rate)


def _add_timecode(parent: Element, frames: int, rate: Fraction, *, drop_frame: bool) -> None:
    element = SubElement(parent, "timecode")
    _add_rate(element, rate)
    label = write_label(frames, rate, drop_frame=drop_frame)
    _add(element, string=label, frame=frames, displayformat=timecode_format(drop_frame))


def _add_rate(parent: Element, rate: Fraction) -> None:
    _add(SubElement(parent, "rate"), timebase=round(rate), ntsc=rate.denominator == 1001)


def _add_in_and_out(parent: Element, first: int, stop: int) -> None:
    _add(parent, **{"in": first, "out": stop})


def _add(parent: Element, **children: str | int | bool) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value).upper() if isinstance(value, bool) else str(value)
