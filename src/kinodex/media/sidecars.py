"""Subtitle files, in whatever format and encoding."""

from kinodex.errors import UnreadableError
from kinodex.files import storage
from kinodex.media.subtitles.dialogue import dialogue
from kinodex.media.subtitles.microdvd import read_microdvd
from kinodex.media.subtitles.sami import read_sami
from kinodex.media.subtitles.timed_blocks import read_subrip, read_subviewer, read_webvtt
from kinodex.media.types import Cue
from kinodex.text import decode_text

MAX_SUBTITLE_BYTES = 32 * 2**20
_VOBSUB_MAGIC = b"\0\0\x01\xba"
_UNREADABLE = "not subtitles that can be read; save them as SRT, WebVTT or ASS"


def read_subtitles(path: str, frame_rate: float | None = None) -> list[Cue]:
    """What is said in them. Their content tells the format. `frame_rate` is the video's, which MicroDVD may need."""
    with storage.open_file(path) as file:
        if file.read(len(_VOBSUB_MAGIC)) == _VOBSUB_MAGIC:
            raise UnreadableError("subtitles that are pictures (VobSub); convert them to SRT")
        if storage.stamp(path)[0] > MAX_SUBTITLE_BYTES:
            raise UnreadableError(f"subtitles past the limit of {MAX_SUBTITLE_BYTES // 2**20} MB")
        file.seek(0)
        text = decode_text(file.read())
    if text is None:
        raise UnreadableError(_UNREADABLE)
    return dialogue(_parse(text, frame_rate))


def _parse(text: str, frame_rate: float | None) -> list[Cue]:
    for read in (read_webvtt, read_subrip, read_sami, read_subviewer, lambda text: read_microdvd(text, frame_rate)):
        cues = read(text)
        if cues is not None:
            return cues
    return _read_styled(text) if text.strip() else []


def _read_styled(text: str) -> list[Cue]:
    """SubStation Alpha and TTML."""
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(text)
    except Exception as error:  # Each of its parsers fails in a way of its own.
        raise UnreadableError(_UNREADABLE) from error
    return [
        Cue(start_seconds=event.start / 1000, end_seconds=event.end / 1000, text=event.plaintext)
        for event in events
        if event.is_text
    ]
