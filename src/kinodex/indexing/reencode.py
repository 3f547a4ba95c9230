"""Keeps offline videos searchable after a change of model, by encoding their thumbnails."""

import io

from PIL import Image

from kinodex.files.volumes import Volumes
from kinodex.media.pictures import model_input, shown_aspect
from kinodex.media.types import Sample
from kinodex.methods.scoring import hubness
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.videos import FROM_THUMBNAILS, Pass

_PAGE = 256


def offline_without_vectors(store: Store) -> list[int]:
    encoded, volumes = store.videos.passes(store.encoder), Volumes()
    lacking = [record for record in store.files.below() if record.video_id and record.video_id not in encoded]
    online = {record.video_id for record in lacking if volumes.presence(record) == "present"}
    return sorted({record.video_id for record in lacking if record.video_id and record.video_id not in online})


def encode_thumbnails(store: Store, model: Model, video_id: int) -> None:
    """The pass is redone from the file when that comes back."""
    if old := store.videos.fullest_pass(video_id):
        with store.database.transaction():
            pass_id = store.videos.begin_pass(video_id, model.card.fingerprint, FROM_THUMBNAILS)
            for first in range(0, store.samples.count(old.id), _PAGE):
                _encode_page(store, model, old, pass_id, first)
            store.samples.copy_signatures(old.id, pass_id)
            store.videos.advance_pass(pass_id, old.seconds_done)
            store.videos.finish_pass(pass_id, old.problem)


def _encode_page(store: Store, model: Model, old: Pass, pass_id: int, first: int) -> None:
    video = store.videos.get(old.video_id)
    rows = store.samples.between([(old.id, first, first + _PAGE - 1)])
    samples, pictures = [], []
    for at, sample_id in enumerate(rows.id.tolist()):
        box, jpeg = store.samples.thumbnail(sample_id)
        aspect = shown_aspect((video.width, video.height), box)
        pictures.append(model_input(Image.open(io.BytesIO(jpeg)), model.card.framing, aspect))
        times = rows.start_seconds[at], rows.end_seconds[at], rows.time_seconds[at]
        samples.append(Sample(*times, rows.cut[at], box, jpeg, pictures[-1]))
    vectors = model.encode_clips([pictures])
    store.samples.append(pass_id, samples, vectors, hubness(vectors, model.bank))
