"""The whole of `index`: choose the model, find the work, do it, and bring the caches up to date."""

import os
import time
from collections.abc import Callable, Sequence

from kinodex.encoders import DEFAULT_MODEL
from kinodex.encoders.model import Model
from kinodex.indexing import reencode
from kinodex.indexing.indexer import Indexer, pending_files
from kinodex.indexing.report import IndexReport
from kinodex.media.types import Effort
from kinodex.store import Store


def index(
    store: Store,
    roots: Sequence[str] | None,
    *,
    model_name: str | None,
    effort: Effort | None,
    load_model: Callable[[str], Model],
    on_progress: Callable[[IndexReport], None],
) -> IndexReport:
    """With `roots` None, look again at every one that the library knows."""
    started, report = time.monotonic(), IndexReport()
    name = model_name or store.model_name or DEFAULT_MODEL
    with store.database.writing():
        everything = roots is None
        roots = _known_roots(store) if roots is None else roots
        pending = pending_files(store, roots, effort, report)
        # With nothing to encode no model is needed, unless it may have changed.
        if pending or model_name or everything or os.path.isabs(name):
            model = load_model(name)
            changed = store.encoder not in ("", model.card.fingerprint)
            if (store.model_name, store.encoder) != (name, model.card.fingerprint):
                store.use_model(name, model.card.fingerprint)
            if changed:
                report = IndexReport()
                pending = pending_files(store, [*roots, *_known_roots(store)], effort, report)
            if pending:
                Indexer(store, model, effort, report).run(pending, on_progress)
            if changed or everything:
                for video_id in reencode.offline_without_vectors(store):
                    reencode.encode_thumbnails(store, model, video_id)
        store.update_caches()
    report.elapsed_seconds = time.monotonic() - started
    return report


def _known_roots(store: Store) -> list[str]:
    return [root for root in store.files.roots() if os.path.exists(root)]
