"""Every frame of a file, or of some of its groups of pictures."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise

from av.video.frame import VideoFrame

from kinodex.media.decoding.decoder import Decoder
from kinodex.media.decoding.packets import Gop, PacketReader
from kinodex.media.decoding.source import Source


def decode_gops(
    source: Source, reader: PacketReader, is_wanted: Callable[[Gop], bool], threads: int = 1
) -> Iterator[tuple[float, VideoFrame]]:
    """Every frame of the wanted GOPs, and of those that they lean on, with a player's times."""
    decoder = Decoder(source, threads=threads, untimed=reader.untimed, skip_unreferenced=False)
    decoding = False
    for gop, following in pairwise(chain(reader.gops(0), [None])):
        assert gop
        if following is None:
            leans = False
            wanted = is_wanted(gop)
        else:
            # In an open group of pictures, the first frames lean on the GOP before.
            leans = not following.stands_alone or min(following.seconds) < following.start_seconds
            wanted = is_wanted(gop) or not following.stands_alone or (leans and is_wanted(following))
        if wanted:
            yield from decoder.frames(gop, continues=leans, follows=decoding)
        elif decoding:
            yield from decoder.rest()
        decoding = wanted and leans
