"""The names and folders that cameras and editors give to proxies: small stand-ins for their originals."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from kinodex.files.kinds import looks_like_video

_MOST_ORIGINALS = 8
# GoPro's and DJI's endings, Insta360's prefix, and the suffix of Premiere, Canon and others.
_MARKED_NAME = re.compile(r"\.lr[vf]$|^(?:pro_)?lrv_|(?<![a-z])proxy(?![a-z])")
_SUFFIX = re.compile(r"[ _.-]*\(?proxy[ _-]?\d*p?\)?$|^proxy[ _-]+")
_FOLDER = re.compile(r"(?<![a-z])prox(?:y|ies|ys|ymedia|yfiles)(?![a-z])")
_SONY_FOLDER = "sub"
# Sony numbers a clip's proxy after it. Canon, Panasonic and RED add a letter.
_CAMERA_SUFFIX = re.compile(r"s\d\d$|_?p$")
_GOPRO = re.compile(r"gl(\w{6})")
_INSTA360 = re.compile(r"(pro_)?lrv_(\d{8}_\d{6})_\d\d_(\d+)")
_BLENDER = re.compile(r"proxy_\d+")


def may_be_proxy(path: str) -> bool:
    folder, _, name = _plain(path).rpartition("/")
    return _MARKED_NAME.search(name) is not None or _is_marked(folder)


class Originals:
    """Videos by name, to find those that a proxy may stand for."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem = defaultdict(list)
        for path in paths:
            self._by_stem[_stem(path)].append(path)

    def of(self, proxy: str) -> list[str]:
        """The nearest first. Only their footage can tell whether it is a proxy of any."""
        named = {path for stem in _original_stems(proxy) for path in self._by_stem.get(stem, ())}
        suited = [path for path in named if _is_marked_apart(proxy, path)]
        return sorted(suited, key=lambda path: (-len(_shared_folder(proxy, path)), path))[:_MOST_ORIGINALS]


def _original_stems(proxy: str) -> set[str]:
    stem = _stem(proxy)
    bare = _SUFFIX.sub("", stem)
    stems = {stem, bare, _CAMERA_SUFFIX.sub("", bare)}
    if looks_like_video(bare):
        stems.add(_stem(bare))
    if gopro := _GOPRO.fullmatch(stem):
        stems |= {f"{prefix}{gopro[1]}" for prefix in ("gx", "gh", "gs")}
    if insta360 := _INSTA360.fullmatch(stem):
        stems.add(f"{insta360[1] or ''}vid_{insta360[2]}_00_{insta360[3]}")
    if _BLENDER.fullmatch(stem):
        stems.add(_stem(os.path.dirname(proxy)))
    return stems


def _is_marked_apart(proxy: str, original: str) -> bool:
    """A folder that holds them both says nothing of either."""
    shared = len(_shared_folder(proxy, original))
    return may_be_proxy(_plain(proxy)[shared:]) and not may_be_proxy(_plain(original)[shared:])


def _shared_folder(one: str, other: str) -> str:
    pairs = zip(_plain(one).split("/")[:-1], _plain(other).split("/")[:-1], strict=False)
    return "/".join(name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


@lru_cache(1024)
def _is_marked(folder: str) -> bool:
    return _FOLDER.search(folder) is not None or folder.rpartition("/")[2] == _SONY_FOLDER


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0].casefold()


def _plain(path: str) -> str:
    return path.replace(os.sep, "/").casefold()
