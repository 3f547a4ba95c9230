"""What is written in the picture: lower thirds, signs, slates and slides."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from kinodex.arrays import Floats, Pixels
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.stages.contract import SweepingStage, SweptFrame
from kinodex.indexing.stages.screen_lines import lines_of
from kinodex.media.types import Box, Cue
from kinodex.store import Store
from kinodex.store.sightings import Sighting, overlap
from kinodex.store.text_tracks import SCREEN_TEXT
from kinodex.text import terms

if TYPE_CHECKING:
    from kinodex.models.screen_text import TextReader

# Texture that the detector takes for text is read as a character or two, and less surely.
_LEAST_SURE = 0.7
_LEAST_SURE_OF_SHORT = 0.95
_SHORT_CHARACTERS = 2
# In grey levels, over 3 x 3 pixels. Compression changes less than this, and another digit more.
_LEAST_CHANGE = 20
_SAME_PLACE = 0.7


class _ReadLine(NamedTuple):
    corners: Floats
    box: Box
    pixels: Pixels
    text: str
    sureness: float


class ScreenText(SweepingStage):
    kind = SCREEN_TEXT
    subject = "text on screen"
    activity = "Reading the screen"
    _reader: TextReader

    def __init__(self) -> None:
        self._searched_picture: Pixels | None = None
        self._lines: list[_ReadLine] = []

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self | None:
        return cls() if options.screen_text else None

    def prepare(self) -> None:
        from kinodex.models.screen_text import TextReader

        self._reader = TextReader()

    def read(self, piece: SweptFrame) -> list[Sighting]:
        """The models are spared a frame, or a line, whose pixels are as they were when it was last read."""
        picture = np.asarray(piece.image)
        if self._searched_picture is None or _differs(picture, self._searched_picture):
            self._lines = [self._line_at(corners, picture) for corners in self._reader.find(picture)]
            self._searched_picture = picture
        return [piece.sighting(line.box, line.sureness, text=line.text) for line in self._lines if _is_text(line)]

    def conclude(self, video_id: int, sightings: Sequence[Sighting], seconds: float) -> list[Cue]:
        return lines_of(sightings, seconds)

    def _line_at(self, corners: Floats, picture: Pixels) -> _ReadLine:
        from kinodex.models.screen_text import cut_out

        places = corners / picture.shape[1::-1]
        left, top = places.min(axis=0).tolist()
        right, bottom = places.max(axis=0).tolist()
        box = (left, top, right, bottom)
        for line in self._lines:
            # A line that has grown has the same pixels in its old place, so its ends must agree too.
            has_same_ends = np.abs(corners - line.corners).max() < (bottom - top) * len(picture) / 4
            is_in_place = has_same_ends and overlap(box, line.box) > _SAME_PLACE
            if is_in_place and not _differs(cut_out(picture, line.corners), line.pixels):
                return line
        pixels = cut_out(picture, corners)
        text, sureness = self._reader.read(pixels)
        return _ReadLine(corners=corners, box=box, pixels=pixels, text=text, sureness=sureness)


def _differs(one: Pixels, other: Pixels) -> bool:
    import cv2

    return one.shape != other.shape or bool(cv2.blur(cv2.absdiff(one, other), (3, 3)).max() > _LEAST_CHANGE)


def _is_text(line: _ReadLine) -> bool:
    letters = "".join(terms(line.text))
    if len(letters) <= 1 and letters.isascii():
        return False
    return line.sureness >= (_LEAST_SURE if len(letters) > _SHORT_CHARACTERS else _LEAST_SURE_OF_SHORT)
