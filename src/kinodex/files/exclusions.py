"""What is left out by name, with gitignore's rules: editors' caches, `.kinodexignore` files and `--exclude`."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.text import decode_text

IGNORE_FILE = ".kinodexignore"
_MOST_BYTES = 2**20
_BY_DEFAULT = (
    # Final Cut Pro and iMovie
    "render files",
    "analysis files",
    "high quality media",
    "*.fcpcache",
    # Premiere Pro and After Effects
    "adobe premiere pro video previews",
    "adobe premiere pro preview files",
    "*.prv",
    "media cache",
    "media cache files",
    "adobe after effects disk cache*",
    # DaVinci Resolve
    "cacheclip",
    "optimizedmedia",
    # The thumbnails of Synology's and QNAP's drives, and git's own store
    "@eadir",
    ".@__thumb",
    ".git",
)
# One expression for them all, which spares every scan the import of pathspec.
_DEFAULT_FOLDER = re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in _BY_DEFAULT), re.IGNORECASE)


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    excludes: bool
    folders_only: bool


class Rules(NamedTuple):
    """All that apply in one folder, each with the folder that it was given for. The last that matches decides."""

    patterns: tuple[tuple[str, _Pattern], ...] = ()

    def extended(self, folder: str, lines: Iterable[str]) -> Rules:
        """As git does, it passes over a line that is no pattern."""
        added = []
        for line in lines:
            with suppress(ValueError):
                if pattern := _compiled(line):
                    added.append((storage.join(folder, ""), pattern))
        return Rules((*self.patterns, *added)) if added else self

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether a pattern excludes this very file or folder, or takes it back in. None if none names it."""
        for prefix, pattern in reversed(self.patterns):
            if is_folder or not pattern.folders_only:
                below = unicodedata.normalize("NFC", path[len(prefix) :].replace(os.sep, "/"))
                match = pattern.regex.search(below)
                # pathspec also matches what lies below a match, and marks that with a group.
                if match and match.lastindex is None:
                    return pattern.excludes
        return None

    def exclude(self, path: str, *, is_folder: bool) -> bool:
        verdict = self.verdict(path, is_folder=is_folder)
        if verdict is None:
            return is_folder and _DEFAULT_FOLDER.fullmatch(os.path.basename(path)) is not None
        return verdict


class Exclusions:
    def __init__(self, remembered: Mapping[str, Sequence[str]]) -> None:
        """`remembered` are patterns by folder. They count as further lines of that folder's ignore file."""
        self._remembered = remembered
        self._rules: dict[str, Rules] = {}

    def rules_in(self, folder: str, *, has_file: bool | None = None) -> Rules:
        """`has_file` says whether it holds an ignore file, if that is known. One that cannot be read is an OSError."""
        if folder not in self._rules:
            parent = os.path.dirname(folder)
            is_top = parent == folder or (storage.is_url(folder) and not storage.is_url(parent))
            rules = Rules() if is_top else self.rules_in(parent)
            file = storage.join(folder, IGNORE_FILE)
            if has_file is not False and storage.is_file(file):
                rules = rules.extended(folder, _lines_of(file))
            self._rules[folder] = rules.extended(folder, self._remembered.get(folder, ()))
        return self._rules[folder]


def pattern_for(typed: str, folder: str) -> str:
    """What was typed with `--exclude`, as a pattern for one folder. A path that leads into that folder will do."""
    negation = "!" if typed.startswith("!") else ""
    path = typed.removeprefix("!").replace(os.sep, "/")
    # `private/` names any such folder, but `Videos/private` and `~/Videos/private` may be paths.
    if "/" in path.rstrip("/"):
        whole = path.rstrip("/") if storage.is_url(path) else storage.real_path(os.path.expanduser(path))
        is_path = os.path.isabs(os.path.expanduser(path)) or storage.is_url(path) or os.path.lexists(whole)
        if is_path and whole != folder and storage.is_within(whole, folder):
            below = whole.removeprefix(storage.join(folder, "")).replace(os.sep, "/")
            path = "/" + (re.sub(r"[][*?\\]", r"\\\g<0>", below) if os.path.lexists(whole) else below)
        elif path.startswith("./"):
            path = path[1:]
    return negation + path


def check_pattern(typed: str) -> None:
    with suppress(ValueError):
        if _compiled(typed.replace(os.sep, "/")):
            return
    raise KinodexError(
        f"Cannot use {typed!r} as a pattern to exclude. Write it as for .gitignore: private/, *.tmp.mp4 or \\#drafts."
    )


@cache
def _compiled(line: str) -> _Pattern | None:
    """None for a comment or an empty line. Letter case never matters, as on most drives that hold footage."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    line = unicodedata.normalize("NFC", line)
    folders_only = line.rstrip().endswith("/")
    regex, excludes = GitIgnoreSpecPattern.pattern_to_regex(line.rstrip()[:-1] if folders_only else line)
    if regex is None:
        return None
    return _Pattern(
        regex=re.compile(regex, re.IGNORECASE | re.DOTALL), excludes=bool(excludes), folders_only=folders_only
    )


def _lines_of(file: str) -> list[str]:
    with storage.open_file(file) as opened:
        content = opened.read(_MOST_BYTES + 1)
    text = decode_text(content) if content.strip() else ""
    if text is None or len(content) > _MOST_BYTES:
        raise OSError(f"{file} is not a list of patterns in plain text")
    return text.split("\n")
