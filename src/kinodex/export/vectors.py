"""Samples and their vectors as Parquet, for a vector store of the user's own."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kinodex.errors import KinodexError
from kinodex.search.hits import IndexedVideo
from kinodex.store import Store
from kinodex.text import printable

_GROUP_ROWS = 8192


def write_vectors(store: Store, spans: Iterable[tuple[IndexedVideo, float, float]], file: Path) -> None:
    """A row for each sample that touches each span."""
    batches = _batches(store, spans)
    first = next(batches, None)
    if first is None:
        raise KinodexError("These videos have no vectors of the library's model yet. Run `kinodex index`.")
    facts = {"model": printable(store.model_name or ""), "encoder": store.encoder}
    with pq.ParquetWriter(file, first.schema.with_metadata(facts)) as writer:
        held = []
        held_rows = 0
        for batch in chain([first], batches):
            held.append(batch)
            held_rows += len(batch)
            if held_rows >= _GROUP_ROWS:
                writer.write_table(pa.Table.from_batches(held))
                held = []
                held_rows = 0
        writer.write_table(pa.Table.from_batches(held, writer.schema))


def _batches(store: Store, spans: Iterable[tuple[IndexedVideo, float, float]]) -> Iterator[pa.RecordBatch]:
    encoder = store.encoder
    for video, start, end in spans:
        done = store.videos.pass_over(video.id, encoder)
        if done is None:
            continue
        for first in range(0, store.samples.count(done.id), _GROUP_ROWS):
            rows = store.samples.between([(done.id, first, first + _GROUP_ROWS - 1)])
            rows = rows[(rows.end_seconds > start) & (rows.start_seconds < end)]
            yield pa.record_batch(
                {
                    "path": pa.repeat(video.path.encode(errors="backslashreplace").decode(), len(rows)),
                    "video_id": pa.repeat(video.id, len(rows)),
                    "thumbnail_id": rows.id,
                    "start": rows.start_seconds,
                    "end": rows.end_seconds,
                    "time": rows.time_seconds,
                    "hubness": rows.hubness,
                    "vector": pa.FixedSizeListArray.from_arrays(rows.vector.ravel(), rows.vector.shape[1]),
                }
            )
