"""FCPXML 1.10, for Final Cut Pro 10.6 and later. Times are fractions of a second, in the parent's own time."""

from collections.abc import Sequence
from fractions import Fraction
from xml.etree.ElementTree import Element, SubElement

from kinodex.export.timelines.markup import document, timecode_format
from kinodex.export.timelines.sequence import EditSequence, MediaFile, TimelineClip
from kinodex.export.timelines.timecode import timecode_rate


def write(sequence: EditSequence) -> str:
    root = Element("fcpxml", version="1.10")
    resources = _Resources(SubElement(root, "resources"))
    event = SubElement(SubElement(root, "library"), "event", name=sequence.title)
    element = SubElement(
        SubElement(event, "project", name=sequence.title),
        "sequence",
        format=resources.format_id(sequence.model, sequence.rate),
        duration=_time(sequence.duration, sequence.rate),
        tcStart="0s",
        tcFormat=timecode_format(sequence.drop_frame),
        audioLayout="stereo",
        audioRate="48k",
    )
    spine = SubElement(element, "spine")
    for slot in sequence.slots:
        _add_slot(spine, slot, sequence.rate, resources)
    return document(root)


class _Resources:
    """Each format and file is described once, and known by its id."""

    def __init__(self, element: Element) -> None:
        self._element = element
        self._ids: dict[object, str] = {}

    def format_id(self, media: MediaFile, rate: Fraction) -> str:
        key = (media.width, media.height, rate)
        if key not in self._ids:
            SubElement(
                self._element,
                "format",
                id=self._new_id(key),
                frameDuration=_time(1, rate),
                width=str(media.width),
                height=str(media.height),
            )
        return self._ids[key]

    def asset_id(self, media: MediaFile) -> str:
        if media in self._ids:
            return self._ids[media]
        format_id = self.format_id(media, media.rate)
        asset = SubElement(
            self._element,
            "asset",
            id=self._new_id(media),
            name=media.name,
            start=_time(media.origin, media.rate),
            duration=_time(media.length, media.rate),
            hasVideo="1",
            videoSources="1",
            format=format_id,
        )
        if media.sound_channels:
            asset.set("hasAudio", "1")
            asset.set("audioSources", str(len(media.sound_channels)))
            asset.set("audioChannels", str(sum(media.sound_channels)))
            asset.set("audioRate", str(media.sound_rate))
        SubElement(asset, "media-rep", kind="original-media", src=media.url)
        return self._ids[media]

    def _new_id(self, key: object) -> str:
        self._ids[key] = f"r{len(self._ids) + 1}"
        return self._ids[key]


def _add_slot(spine: Element, slot: Sequence[TimelineClip], rate: Fraction, resources: _Resources) -> None:
    """Alternatives are connected to the best clip, at its first frame."""
    best, *alternatives = slot
    parent = _add_clip(spine, best, rate, resources, offset=_time(best.record_in, rate))
    for clip in alternatives:
        connected = _add_clip(parent, clip, rate, resources, offset=_start(best))
        connected.set("lane", str(clip.lane))
        connected.set("enabled", "0")
        _add_marker(connected, clip)
    # The DTD wants markers after connected clips.
    _add_marker(parent, best)
    overhang = max(clip.record_out for clip in slot) - best.record_out
    if overhang:
        SubElement(spine, "gap", name="Gap", offset=_time(best.record_out, rate), duration=_time(overhang, rate))


def _add_clip(parent: Element, clip: TimelineClip, rate: Fraction, resources: _Resources, *, offset: str) -> Element:
    """It starts on a frame of its source, and lasts for whole frames of the sequence."""
    media = clip.media
    element = SubElement(
        parent,
        "asset-clip",
        ref=resources.asset_id(media),
        name=media.name,
        offset=offset,
        start=_start(clip),
        duration=_time(clip.duration, rate),
        format=resources.format_id(media, media.rate),
        tcFormat=timecode_format(media.drop_frame),
    )
    if media.rate != rate:
        # Otherwise Final Cut speeds 24 frames a second up to 25, and the like, which would move the cut.
        stated = f"{float(timecode_rate(media.rate)):.4g}"
        SubElement(element, "conform-rate", scaleEnabled="0", srcFrameRate=stated)
    return element


def _add_marker(element: Element, clip: TimelineClip) -> None:
    if clip.query:
        SubElement(element, "marker", start=_start(clip), duration=_time(1, clip.media.rate), value=clip.query)


def _start(clip: TimelineClip) -> str:
    return _time(clip.media.origin + clip.first, clip.media.rate)


def _time(frames: int, rate: Fraction) -> str:
    return f"{frames * rate.denominator}/{rate.numerator}s" if frames else "0s"
