"""Telling from a file's first bytes whether it may hold video."""

import re

from kinodex.files import storage

_HEAD_BYTES = 1024
_MAGIC = re.compile(
    b"|".join(
        [
            # MP4 and QuickTime, but not the pictures and sound that use the same boxes
            rb"....ftyp(?!heic|heix|mif1|avif|crx |jxl |M4[ABP] )",
            rb"\0...(?:moov|wide|free|skip|pnot)|....mdat",
            rb"\x1a\x45\xdf\xa3",  # Matroska
            rb"RIFF....AVI",
            rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",  # ASF
            rb"\xb7\xd8\x00\x20\x37\x49\xda\x11",  # WTV
            rb"\x06\x0e\x2b\x34\x02\x05\x01\x01",  # MXF
            rb"OggS.*(?:\x80theora|\x01video|OVP80)",
            rb"FLV\x01|\.RMF|DKIF|DHAV|DAHUA|YUV4MPEG2|nut/multimedia|GIF8[79]a",
            rb"\0\0\x01[\xb0\xb3\xba]",  # MPEG's program and elementary streams
            rb"\0\0\0\x01(?:[\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4]|\x09[\x10\x30\xf0]\0\0|[\x40\x46]\x01.{1,40}\0\0)",
            rb"\x1f\x07\0[\x3f\xbf]",  # DV
            # Transport streams, of three sizes of packet
            rb"(?:G.{187}){4}G|(?:....G.{187}){4}|(?:G.{203}){4}G",
        ]
    ),
    re.DOTALL,
)
_JPEG_START = b"\xff\xd8\xff"
_NEXT_JPEG = re.compile(rb"\xff\xd9(?:[\0\xff]{0,64}|\r?\n--.{0,300}?\n)\xff\xd8\xff", re.DOTALL)
# A photograph may carry a preview, a depth map and a gain map after it.
_FEWEST_JPEGS = 5
_JPEG_BYTES = 4 * 2**20
_NOT_IN_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a]")


def starts_like_video(path: str) -> bool:
    with storage.open_file(path, read_ahead=False) as file:
        head = file.read(_HEAD_BYTES)
        if head.startswith(_JPEG_START):
            return len(_NEXT_JPEG.findall(head + file.read(_JPEG_BYTES))) + 1 >= _FEWEST_JPEGS
    return _MAGIC.match(head) is not None and not _is_text(head)


def starts_like_text(path: str) -> bool:
    with storage.open_file(path, read_ahead=False) as file:
        return _is_text(file.read(_HEAD_BYTES))


def _is_text(head: bytes) -> bool:
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return is_utf16 or (_NOT_IN_TEXT.search(head) is None and not head.startswith(b"YUV4MPEG2"))
