"""The library's thumbnails, which are stored square, in the shape that a player shows."""

import io

from PIL import Image

from kinodex.media.pictures import shown_aspect
from kinodex.store import Store

_WIDEST_ASPECT = 10.0


def shaped_thumbnail(store: Store, sample_id: int) -> Image.Image:
    box, jpeg = store.samples.thumbnail(sample_id)
    video = store.videos.get(store.videos.video_of(store.samples.pass_of(sample_id)))
    aspect = shown_aspect((video.width, video.height), box)
    widening = min(max(aspect, 1 / _WIDEST_ASPECT), _WIDEST_ASPECT) ** 0.5
    square = Image.open(io.BytesIO(jpeg))
    return square.resize((round(square.width * widening), round(square.height / widening)), Image.Resampling.BILINEAR)
