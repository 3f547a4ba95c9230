"""Samples and their vectors as Parquet, for a vector store of the user's own."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kinodex.search.hits import IndexedVideo
from kinodex.store import Store
from kinodex.text import printable

_GROUP_ROWS = 8192


def write_vectors(store: Store, spans: Iterable[tuple[IndexedVideo, float, float]], file: Path) -> None:
    """A row for each sample that touches each span."""
    writer, held, rows = None, [], 0
    for batch in _batches(store, spans):
        facts = {"model": printable(store.model_name or ""), "encoder": store.encoder}
        writer = writer or pq.ParquetWriter(file, batch.schema.with_metadata(facts))
        held.append(batch)
        if (rows := rows + len(batch)) >= _GROUP_ROWS:
            writer.write_table(pa.Table.from_batches(held))
            held, rows = [], 0
    if writer:
        with writer:
            writer.write_table(pa.Table.from_batches(held, writer.schema))


def _batches(store: Store, spans: Iterable[tuple[IndexedVideo, float, float]]) -> Iterator[pa.RecordBatch]:
    encoder = store.encoder
    for video, start, end in spans:
        done = store.videos.pass_over(video.id, encoder)
        for first in range(0, store.samples.count(done.id), _GROUP_ROWS) if done else ():
            rows = store.samples.between([(done.id if done else 0, first, first + _GROUP_ROWS - 1)])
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
