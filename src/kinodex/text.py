"""Words, times, sizes and file names as a person reads them."""

import io
import re
import unicodedata
from collections.abc import Sized
from pathlib import Path

from kinodex.errors import KinodexError

_ACCENTS = re.compile("[\u0300-\u036f]")
# Apostrophes, and the commas of 1,000.
_INSIDE_WORDS = re.compile("['\u2019\u02bc]|(?<=\\d),(?=\\d{3})")
# Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_RUN_TOGETHER = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")
_DIRECTION_OVERRIDES = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """With control characters, and bytes that are not text, spelled out."""
    return "".join(ascii(character)[1:-1] if _could_mislead(character) else character for character in text)


def _could_mislead(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") or character in _DIRECTION_OVERRIDES


def terms(text: str) -> list[str]:
    """Words without case, accents or punctuation. Scripts that use no spaces give a term for each character."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.encode(errors="replace").decode().casefold()))
    spaced = _UNSPACED.sub(r" \g<0> ", _INSIDE_WORDS.sub("", unicodedata.normalize("NFC", plain)))
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in spaced).split()


def name_terms(name: str) -> list[str]:
    """Its terms as written, and again with `BeachDay2` taken apart."""
    whole = terms(name)
    apart = terms(_RUN_TOGETHER.sub(" ", name))
    return whole if whole == apart else whole + apart


def read_text(file: Path) -> str:
    """A text file in whatever encoding it was saved in."""
    try:
        content = file.expanduser().read_bytes()
    except OSError as error:
        raise KinodexError(f"Cannot read {file}: {error.strerror}. Check its spelling.") from error
    text = decode_text(content)
    if text is None:
        raise KinodexError(f"{file} is not text. Save it as plain text or CSV.")
    return text


def decode_text(content: bytes) -> str | None:
    """With every line ending as a line feed. None for bytes that are no text."""
    import chardet

    encoding = chardet.detect(content, max_bytes=max(len(content), 1), prefer_superset=True)["encoding"]
    if encoding is None:
        return None
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def size(count_of_bytes: int) -> str:
    from rich.filesize import decimal

    return decimal(count_of_bytes)


def counted(things: int | Sized, noun: str) -> str:
    count = things if isinstance(things, int) else len(things)
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
