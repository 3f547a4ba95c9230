"""The program that runs Whisper for a `Listener`. Silero's voice detector keeps silence and music from it."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from kinodex.cores import usable_cores
from kinodex.isolation import serve
from kinodex.media.types import Cue, Sound

_MOST_WORDS = 12
_PAUSE_SECONDS = 0.7
# Whisper's own signs that it is making words up, or repeating itself.
_LEAST_LOG_PROBABILITY = -1.0
_MOST_COMPRESSION = 2.4


class _Whisper:
    def load(self, folder: str) -> None:
        from faster_whisper import WhisperModel

        self._model = WhisperModel(folder, cpu_threads=usable_cores(), device="cpu")

    def transcribe(self, sound: Sound) -> list[Cue]:
        segments, _ = self._model.transcribe(
            sound.samples,
            beam_size=1,
            temperature=0,
            condition_on_previous_text=False,
            multilingual=True,
            # Asked of each window instead, which spares a second pass of the encoder.
            language="en",
            vad_filter=True,
            vad_parameters={"min_silence_duration_ms": 1000},
            word_timestamps=True,
        )
        words = (word for segment in filter(_is_sure, segments) for word in segment.words)
        return [_cue(line, sound.start_seconds) for line in _short_lines(words)]


def _is_sure(segment: Any) -> bool:
    return bool(segment.avg_logprob > _LEAST_LOG_PROBABILITY and segment.compression_ratio < _MOST_COMPRESSION)


def _cue(words: list[Any], offset_seconds: float) -> Cue:
    return Cue(
        start_seconds=float(offset_seconds + words[0].start),
        end_seconds=float(offset_seconds + words[-1].end),
        text="".join(word.word for word in words).strip(),
    )


def _short_lines(words: Iterable[Any]) -> Iterator[list[Any]]:
    line: list[Any] = []
    for word in words:
        ended = line and (line[-1].word.endswith((".", "?", "!")) or word.start - line[-1].end > _PAUSE_SECONDS)
        if ended or len(line) == _MOST_WORDS:
            yield line
            line = []
        line.append(word)
    if line:
        yield line


if __name__ == "__main__":
    # CTranslate2 imports torch wherever that is installed.
    sys.modules["torch"] = None  # type: ignore[assignment]
    serve(_Whisper())
