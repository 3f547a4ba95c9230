"""Making files without replacing one unasked, and without ever leaving half of one."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.files import storage, windows_paths
from kinodex.files.kinds import looks_like_video


@contextmanager
def new_file(wanted: Path, *, force: bool = False, is_clip: bool = False) -> Iterator[Path]:
    """A hidden draft to fill, which takes the name `wanted` once it is whole and on the disk.

    With `force` it replaces a file of that name, at that same moment. The draft has the suffix of `wanted`.
    Only a clip may replace a file that is named like a video, and its writer must see that no footage is lost.
    """
    check_free(wanted, force=force, is_clip=is_clip)
    target = _native(wanted)
    draft = _native(wanted.with_name(f".kinodex-draft-{secrets.token_hex(4)}{wanted.suffix}"))
    try:
        draft.touch(exist_ok=False)
        # A private file stays private. FAT drives have no modes.
        with suppress(OSError):
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if force:
            os.replace(draft, target)
        else:
            _name_unless_taken(draft, wanted)
    except OSError as error:
        raise KinodexError(f"Cannot write {wanted}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_free(wanted: Path, *, force: bool = False, is_clip: bool = False) -> None:
    """Refuse now what `new_file` would refuse later."""
    if sys.platform == "win32" and windows_paths.is_forbidden(wanted.name):
        raise KinodexError(f"Windows does not allow a file to be named {wanted.name}. Choose another name.")
    if not os.path.lexists(_native(wanted)):
        return
    if not os.path.isfile(_native(wanted)):
        raise KinodexError(f"{wanted} exists, and is not a plain file. Choose another name.")
    if not force:
        raise taken(wanted)
    if looks_like_video(str(wanted)) and not is_clip:
        raise footage_in_the_way(wanted)


def free_name(wanted: Path) -> Path:
    """`wanted`, or the first of `name (2)`, `name (3)` and so on that is not taken."""
    names = (wanted if number == 1 else wanted.with_stem(f"{wanted.stem} ({number})") for number in count(1))
    return next(name for name in names if not os.path.lexists(_native(name)))


def taken(file: Path) -> KinodexError:
    return KinodexError(f"{file} exists, and Kinodex never overwrites unasked. Choose another name, or add --force.")


def footage_in_the_way(file: Path) -> KinodexError:
    return KinodexError(f"{file} is footage, which Kinodex never overwrites, even by force. Choose another name.")


def _native(file: Path) -> Path:
    return Path(storage.native(str(file.absolute())))


def _name_unless_taken(draft: Path, wanted: Path) -> None:
    try:
        # Unlike a rename, this fails if another program has taken the name meanwhile.
        os.link(draft, _native(wanted))
    except OSError:
        # FAT, exFAT and many network drives have no links.
        check_free(wanted)
        os.rename(draft, _native(wanted))
