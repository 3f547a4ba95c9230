"""The command line: a thin layer over `Library`."""

import glob
import os
import sys

_INTERRUPTED = 130


def main() -> None:
    # The commands are imported here, since that takes long enough for someone to press Ctrl-C.
    try:
        from kinodex.cli.commands import run

        run(expanded(sys.argv[1:]) if sys.platform == "win32" else None)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except ImportError as error:
        # A compiled module that is interrupted as it loads reports this instead.
        if not isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise
        sys.exit(_INTERRUPTED)


def expanded(words: list[str]) -> list[str]:
    """With `~` and wildcards filled in, which Windows' shells leave to the program.

    Click would also fill in a pattern to exclude, and whatever looks like a variable in a query.
    """
    filled = []
    for before, word in zip(["", *words], words, strict=False):
        if before == "--exclude" or word.startswith("-"):
            filled.append(word)
            continue
        path = os.path.expanduser(word) if word[:2] in ("~", "~/", "~\\") else word
        # Brackets are common in names, and no wildcard on Windows.
        matches = glob.glob(path.replace("[", "[[]"), recursive=True) if "*" in path or "?" in path else []
        filled += sorted(matches) or [path]
    return filled
