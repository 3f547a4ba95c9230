"""Lines of text in any script. Pillow draws in one font at a time, and no font has every letter."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path

from PIL import ImageDraw
from PIL.ImageFont import FreeTypeFont, Layout, load_default

from kinodex.text import printable

_FONT_FOLDERS = (
    "$WINDIR/Fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
)
_PLAINEST = re.compile(r"segoeui|Helvetica|DejaVuSans|NotoSans-Regular")
_STYLED = re.compile(r"bold|italic|oblique|light|thin|black|serif|mono", re.IGNORECASE)
_IN_NO_FONT = "\U0010ffff"
_ELLIPSIS = "..."
# More than fit on the widest sheet.
_MOST_CHARACTERS = 600


class Lettering:
    """Of one size, in pixels."""

    def __init__(self, size: int) -> None:
        self._size = size
        built_in = load_default(size)
        assert isinstance(built_in, FreeTypeFont)
        self._built_in = built_in
        self._unopened = iter(_font_files())
        # Without shaping, which would make up a letter that a font lacks from parts.
        self._opened: list[FreeTypeFont] = []
        self._shaping: dict[FreeTypeFont, FreeTypeFont] = {}
        self._font_by_letter: dict[str, FreeTypeFont | None] = {}

    def draw(self, pen: ImageDraw.ImageDraw, text: str, corner: tuple[int, int], *, width: int, colour: str) -> None:
        """One line, shortened to `width`."""
        left: float = corner[0]
        baseline = corner[1] + self._size
        for font, run in self._runs(self._shortened(text, width)):
            pen.text((left, baseline), run, colour, font, anchor="ls")
            left += font.getlength(run)

    def _shortened(self, text: str, width: int) -> str:
        # A Mac's file names keep accents apart from their letters.
        text = unicodedata.normalize("NFC", printable(text[:_MOST_CHARACTERS]))
        while (length := sum(font.getlength(run) for font, run in self._runs(text))) > width:
            kept = min(int(len(text) * width / length), len(text) - 1) - len(_ELLIPSIS)
            text = text[: max(kept, 0)] + _ELLIPSIS
            if kept <= 0:
                break
        return text

    def _runs(self, text: str) -> list[tuple[FreeTypeFont, str]]:
        """A letter that no font has is spelled out, since a box would say nothing."""
        runs = []
        for font, letters in groupby(text, self._font_for):
            run = "".join(letters)
            runs.append((font, run) if font else (self._built_in, ascii(run)[1:-1]))
        return runs

    def _font_for(self, letter: str) -> FreeTypeFont | None:
        if letter not in self._font_by_letter:
            self._font_by_letter[letter] = self._find_font(letter)
        return self._font_by_letter[letter]

    def _find_font(self, letter: str) -> FreeTypeFont | None:
        for font in self._fonts():
            if _has(font, letter):
                if font not in self._shaping:
                    self._shaping[font] = FreeTypeFont(font.path, self._size)
                return self._shaping[font]
        return self._built_in if letter.isascii() else None

    def _fonts(self) -> Iterator[FreeTypeFont]:
        """Each is opened when first needed, since a machine may have a thousand."""
        yield from self._opened
        for file in self._unopened:
            try:
                font = FreeTypeFont(file, self._size, layout_engine=Layout.BASIC)
            except OSError:
                # Such as emoji, which come only in fixed sizes.
                continue
            self._opened.append(font)
            yield font


def _has(font: FreeTypeFont, letter: str) -> bool:
    return letter == " " or _glyph(font, letter) != _glyph(font, _IN_NO_FONT)


def _glyph(font: FreeTypeFont, letter: str) -> tuple[float, bytes]:
    return font.getlength(letter), bytes(font.getmask(letter))


@cache
def _font_files() -> list[Path]:
    """The machine's own fonts, plainest first."""
    folders = [os.path.expanduser(os.path.expandvars(folder)) for folder in _FONT_FOLDERS]
    files = [file for folder in folders for file in Path(folder).rglob("*.[oOtT][tT][fFcC]")]
    # A Mac's font of last resort has a box for every letter.
    files = [file for file in files if file.stem != "LastResort"]
    return sorted(files, key=lambda file: (not _PLAINEST.fullmatch(file.stem), bool(_STYLED.search(file.stem)), file))
