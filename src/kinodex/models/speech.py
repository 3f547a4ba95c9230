"""Speech to timed words, by Whisper on CTranslate2. Silero's voice detector keeps silence and music from it."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kinodex.cores import usable_cores
from kinodex.media.types import Cue, Sound
from kinodex.models import cache
from kinodex.models.card import CARD_FILE

_MOST_WORDS, _PAUSE_SECONDS = 12, 0.7
# Whisper's own signs that it is making words up, or repeating itself.
_LEAST_LOG_PROBABILITY, _MOST_COMPRESSION = -1.0, 2.4


class Listener:
    def __init__(self, name: str) -> None:
        from faster_whisper import WhisperModel

        self._model = WhisperModel(
            str(cache.prepare(name, "speech") / "model"), cpu_threads=usable_cores(), device="cpu"
        )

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
        sure = (
            s for s in segments if s.avg_logprob > _LEAST_LOG_PROBABILITY and s.compression_ratio < _MOST_COMPRESSION
        )
        offset = sound.start_seconds
        return [
            Cue(float(offset + words[0].start), float(offset + words[-1].end), "".join(w.word for w in words).strip())
            for words in _short_lines(word for segment in sure for word in segment.words)
        ]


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
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(checkpoint)).convert(str(folder / "model"), quantization="int8")
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(checkpoint / name, folder / "model" / name)
    (folder / CARD_FILE).write_text("{}")
