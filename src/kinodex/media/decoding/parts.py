"""Recordings that go on in another file. Discs and cameras start one wherever the last is full, even in mid-frame."""

import re

from kinodex.files import storage
from kinodex.media.decoding.source import Source

# A program stream's sectors, and a transport stream's packets.
_UNIT_BYTES = {"mpeg": (2048, 2324), "mpegts": (188, 192, 204)}
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9/\\.]*(\.[A-Za-z]\w*)?$)")


def ends_on_a_whole_unit(source: Source) -> bool:
    return any(source.file.size % unit == 0 for unit in _UNIT_BYTES.get(source.container.format.name, ()))


def may_continue(source: Source) -> bool:
    """Whether it ends as a part does, and a file with the next number is beside it: VTS_01_2.VOB, or 00001.MTS."""
    if not ends_on_a_whole_unit(source):
        return False
    path = source.file.name
    number = _LAST_NUMBER.search(path)
    if number is None:
        return False
    following = str(int(number[0]) + 1).zfill(len(number[0]))
    return storage.exists(path[: number.start()] + following + path[number.end() :])
