"""Speech to timed words, by Whisper on CTranslate2. Silero's voice detector keeps silence and music from it."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kinodex.cores import usable_cores
from kinodex.media.types import Cue, Sound
from kinodex.models import cache
from kinodex.models.card import CARD_FILE

_MOST_WORDS = 12
_PAUSE_SECONDS = 0.7
# Whisper's own signs that it is making words up, or repeating itself.
_LEAST_LOG_PROBABILITY = -1.0
_MOST_COMPRESSION = 2.4


class Listener:
    def __init__(self, name: str) -> None:
        from faster_whisper import WhisperModel

        folder = cache.PreparedModel(name, "speech").checked_folder()
        self._model = WhisperModel(str(folder / "model"), cpu_threads=usable_cores(), device="cpu")

    def __call__(self, sound: Sound) -> list[Cue]:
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


def export(checkpoint: Path, folder: Path) -> None:
    from kinodex.models.whisper_weights import convert

    convert(checkpoint, folder / "model")
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(checkpoint / name, folder / "model" / name)
    (folder / CARD_FILE).write_text("{}")
