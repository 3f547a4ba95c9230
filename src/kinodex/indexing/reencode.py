"""Keeps videos that cannot be read searchable after a change of model, by encoding their thumbnails."""

import io

from PIL import Image

from kinodex.media.pictures import model_input, shown_aspect
from kinodex.media.types import Sample
from kinodex.methods.scoring import hubness
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.videos import FROM_THUMBNAILS, Pass

_PAGE = 256


def encode_from_thumbnails(store: Store, model: Model) -> None:
    """For each video that this model has not read. Its pass is done again from the file when that can be read."""
    encoded = store.videos.passes(model.card.fingerprint)
    lacking = {record.video_id for record in store.files.below() if record.video_id and record.video_id not in encoded}
    for video_id in sorted(lacking):
        if old := store.videos.fullest_pass(video_id):
            _encode_pass(store, model, old)


def _encode_pass(store: Store, model: Model, old: Pass) -> None:
    with store.database.transaction():
        pass_id = store.videos.begin_pass(old.video_id, model.card.fingerprint, FROM_THUMBNAILS)
        for first in range(0, store.samples.count(old.id), _PAGE):
            _encode_page(store, model, old, pass_id, first)
        store.samples.copy_signatures(old.id, pass_id)
        store.videos.advance_pass(pass_id, old.seconds_done)
        store.videos.finish_pass(pass_id, old.problem if old.complete else f"read up to {old.seconds_done:.1f} s")


def _encode_page(store: Store, model: Model, old: Pass, pass_id: int, first: int) -> None:
    video = store.videos.get(old.video_id)
    rows = store.samples.between([(old.id, first, first + _PAGE - 1)])
    samples = []
    pictures = []
    for at, sample_id in enumerate(rows.id.tolist()):
        box, jpeg = store.samples.thumbnail(sample_id)
        aspect = shown_aspect((video.width, video.height), box)
        pictures.append(model_input(Image.open(io.BytesIO(jpeg)), model.card.framing, aspect))
        sample = Sample(
            start_seconds=rows.start_seconds[at],
            end_seconds=rows.end_seconds[at],
            time_seconds=rows.time_seconds[at],
            cut=rows.cut[at],
            box=box,
            thumbnail=jpeg,
            pixels=pictures[-1],
        )
        samples.append(sample)
    vectors = model.encode_clips([pictures])
    store.samples.append(pass_id, samples, vectors, hubness(vectors, model.bank))
