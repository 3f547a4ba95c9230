"""A CMX 3600 edit decision list. It has one timebase, in which every source's timecode is given."""

from fractions import Fraction

from kinodex.errors import KinodexError
from kinodex.export.timelines.sequence import EditSequence, TimelineClip
from kinodex.export.timelines.timecode import timecode_rate, write_label

MAX_EVENTS = 999
# By the number of sound channels. The third and fourth go on a line of their own, and the format has no more.
_CHANNELS = ("V", "B", "AA/V")
_FURTHER_CHANNELS = {3: "AUD  3", 4: "AUD  3    4"}


def write(sequence: EditSequence) -> str:
    clips = list(sequence.clips())
    if len(clips) > MAX_EVENTS:
        raise KinodexError(f"An EDL holds {MAX_EVENTS} events at most. Export fewer, or use .xml.")
    drop_frame = sequence.drop_frame
    lines = [f"TITLE: {sequence.title}", _frame_code_mode(drop_frame)]
    for number, clip in enumerate(clips, 1):
        lines.append("")
        if clip.media.drops_at(sequence.rate) != drop_frame:
            drop_frame = not drop_frame
            lines.append(_frame_code_mode(drop_frame))
        lines += _event(number, clip, sequence)
    return "\n".join(lines) + "\n"


def _frame_code_mode(drop_frame: bool) -> str:
    return "FCM: DROP FRAME" if drop_frame else "FCM: NON-DROP FRAME"


def _event(number: int, clip: TimelineClip, sequence: EditSequence) -> list[str]:
    media = clip.media
    rate = sequence.rate
    channels = sum(media.sound_channels)
    source = _source_labels(clip, rate, clip.source_in, clip.source_out)
    record_in = write_label(clip.record_in, rate, drop_frame=sequence.drop_frame)
    record_out = write_label(clip.record_out, rate, drop_frame=sequence.drop_frame)
    # AX is the reel of a source that is a file, which a comment then names.
    lines = [f"{number:03}  AX       {_CHANNELS[min(channels, 2)]:5} C        {source} {record_in} {record_out}"]
    if channels > 2:
        lines.append(_FURTHER_CHANNELS[min(channels, 4)])
    lines.append(f"* FROM CLIP NAME: {media.name}")
    # Premiere loses a clip's name if the usual FROM CLIP or FROM FILE follows it.
    lines.append(f"* OTIO REFERENCE FROM: {media.url}")
    own_rate = timecode_rate(media.rate)
    if own_rate != rate:
        scale = own_rate / media.rate
        own = _source_labels(clip, own_rate, round(clip.first * scale), round(clip.stop * scale))
        lines.append(f"* SOURCE TIMECODE AT {float(own_rate):.5g} FPS: {own}")
    if clip.query:
        lines.append(f"* LOC: {record_in} GREEN   {clip.query}")
    return lines


def _source_labels(clip: TimelineClip, rate: Fraction, first: int, stop: int) -> str:
    origin = clip.media.origin_at(rate)
    drop_frame = clip.media.drops_at(rate)
    return " ".join(write_label(origin + frame, rate, drop_frame=drop_frame) for frame in (first, stop))
