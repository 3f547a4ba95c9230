"""Which subtitle files belong to which videos."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from kinodex.files import storage
from kinodex.files.kinds import SUBTITLE_SUFFIXES, looks_like_video, suffix_of

_SUBTITLE_FOLDERS = ("subs", "sub", "subtitles", "subtitle", "captions")


def subtitles_in(folder: str, videos: Collection[str]) -> dict[str, list[str]]:
    """By the name of a video in `folder`, the paths of its subtitle files.

    `film.srt`, `film.en.srt` and `film.mp4.srt` belong to `film.mp4`, unless there is a `film.en.mp4`. They may lie in
    `Subs`. So does all that is in `Subs/film`, and all that is in `Subs` if the folder has no other video.
    """
    names = storage.names_in(folder)
    beside = _subtitles_among(folder, names)
    shelves = [storage.join(folder, name) for name in names if name.casefold() in _SUBTITLE_FOLDERS]
    if not (beside or shelves):
        return {}
    here = [name for name in names if name in videos or (looks_like_video(name) and not name.startswith("._"))]
    owners = defaultdict(list)
    for name in here:
        for stem in {name, os.path.splitext(name)[0]}:
            owners[stem.casefold()].append(name)
    claims = [(path, _owners_of(path, owners)) for path in beside]
    for shelf in filter(storage.is_folder, shelves):
        claims += _claims_on(shelf, owners, here if len(here) == 1 else [])
    found = defaultdict(list)
    for path, its_owners in claims:
        for owner in its_owners:
            found[owner].append(path)
    return found


def homes_of(subtitles: str) -> list[str]:
    """The folders whose videos may own this file."""
    folder = os.path.dirname(subtitles)
    shelves = [
        each for each in (folder, os.path.dirname(folder)) if os.path.basename(each).casefold() in _SUBTITLE_FOLDERS
    ]
    return [folder, *map(os.path.dirname, shelves)]


def _claims_on(shelf: str, owners: dict[str, list[str]], sole_video: list[str]) -> Iterator[tuple[str, list[str]]]:
    names = storage.names_in(shelf)
    for path in _subtitles_among(shelf, names):
        yield path, _owners_of(path, owners) or sole_video
    for name in names:
        inner = storage.join(shelf, name)
        if name.casefold() in owners and storage.is_folder(inner):
            for path in _subtitles_among(inner, storage.names_in(inner)):
                yield path, owners[name.casefold()]


def _subtitles_among(folder: str, names: Sequence[str]) -> list[str]:
    likely = [name for name in names if suffix_of(name) in SUBTITLE_SUFFIXES and not name.startswith("._")]
    if not likely:
        return []
    # With an index beside it, a .sub holds a DVD's subtitles, which are pictures.
    pictures = {f"{name[:-4]}.sub".casefold() for name in names if suffix_of(name) == ".idx"}
    paths = (storage.join(folder, name) for name in likely if name.casefold() not in pictures)
    return list(filter(storage.is_file, paths))


def _owners_of(path: str, owners: dict[str, list[str]]) -> list[str]:
    stem = os.path.splitext(os.path.basename(path))[0].casefold()
    while "." in stem and stem not in owners:
        stem = stem.rpartition(".")[0]
    return owners.get(stem, [])
