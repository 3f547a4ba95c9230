"""Speech to timed words, by Whisper on CTranslate2, in a process of its own."""

import shutil
from pathlib import Path

from kinodex.isolation import Isolated, IsolationError
from kinodex.media.types import Cue, Sound
from kinodex.models import cache
from kinodex.models.card import CARD_FILE


class Listener:
    def __init__(self, name: str) -> None:
        self._folder = cache.PreparedModel(name, "speech").checked_folder() / "model"
        self._start()

    def __call__(self, sound: Sound) -> list[Cue]:
        if not self._whisper.is_running():
            self._start()
        try:
            return self._whisper.call("transcribe", sound)
        except IsolationError as error:
            # It costs this video only, until the next run.
            raise OSError(str(error)) from error

    def _start(self) -> None:
        self._whisper = Isolated(Path(__file__).with_name("speech_worker.py"), "Transcribing")
        self._whisper.call("load", str(self._folder))


def export(checkpoint: Path, folder: Path) -> None:
    from kinodex.models.whisper_weights import convert

    convert(checkpoint, folder / "model")
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(checkpoint / name, folder / "model" / name)
    (folder / CARD_FILE).write_text("{}")
