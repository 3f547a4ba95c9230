"""What a run of indexing is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.files.exclusions import check_pattern
from kinodex.media.types import Effort
from kinodex.models import DEFAULT_PROMPT, PROMPTS, checkpoints

REMEMBERED = {
    "speech": ("speech",),
    "narrate": ("captioner", "prompt"),
    "screen_text": ("screen_text",),
    "faces": ("faces",),
}
"""The stages that a folder remembers, each with its fields of the options. The first says whether it is asked for."""


@dataclass(frozen=True)
class IndexOptions:
    """`model`, `speech` and `captioner` name models. None keeps the library's, or leaves that work out."""

    effort: Effort | None = None
    model: str | None = None
    speech: str | None = None
    captioner: str | None = None
    prompt: str = DEFAULT_PROMPT
    narration_file: Path | None = None
    ray: str | None = None
    exclude: tuple[str, ...] = ()
    screen_text: bool = False
    faces: bool = False
    without: tuple[str, ...] = ()
    """The stages that the folders are no longer to be given."""

    def check(self) -> None:
        """Whatever is missing is named now, and not after hours of encoding."""
        if self.prompt not in PROMPTS:
            raise KinodexError(f"There is no prompt {self.prompt!r}. Choose {', '.join(PROMPTS)}.")
        for pattern in self.exclude:
            check_pattern(pattern)
        for name in self.without:
            if name not in REMEMBERED:
                choices = ", ".join(REMEMBERED).replace("_", "-")
                raise KinodexError(f"There is no stage {name!r} to do without. Choose {choices}.")
            if getattr(self, REMEMBERED[name][0]):
                raise KinodexError(f"Cannot index both with and without {name.replace('_', '-')}. Choose one.")
        if self.screen_text:
            extras.require("screen-text", "read text on screen")
        if self.faces:
            from kinodex.models.faces import read_models

            read_models()
        if self.speech:
            extras.require("speech", "transcribe")
            checkpoints.fetch(self.speech, "speech")
        if self.captioner:
            extras.require("torch", "caption")
            checkpoints.fetch(self.captioner, "captioner")
        if self.ray:
            extras.require("ray", "index on a cluster")
            from kinodex.indexing.cluster import connect

            connect(self.ray)
