"""Subtitle files, in whatever format and encoding."""

import charset_normalizer
import pysubs2

from kinodex.errors import UnreadableError
from kinodex.files import storage
from kinodex.media.types import Cue

MAX_SUBTITLE_BYTES = 32 * 2**20


def read_subtitles(path: str) -> list[Cue]:
    if storage.stamp(path)[0] > MAX_SUBTITLE_BYTES:
        raise UnreadableError(f"subtitles past the limit of {MAX_SUBTITLE_BYTES // 2**20} MB")
    with storage.open_file(path) as file:
        text = str(charset_normalizer.from_bytes(file.read()).best() or "")
    try:
        events = pysubs2.SSAFile.from_string(text.replace("\r\n", "\n").replace("\r", "\n"))
    except Exception as error:  # Each of its parsers fails in a way of its own.
        raise UnreadableError("not subtitles that can be read; save them as SRT, WebVTT or ASS") from error
    shown = (event for event in events if event.is_text and event.plaintext.strip())
    return sorted(Cue(e.start / 1000, max(e.start, e.end) / 1000, " ".join(e.plaintext.split())) for e in shown)
