"""The whole of `index`: check the options, choose the model, find the work, do it, and update the caches."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.indexing import narration, reencode, transcripts, words
from kinodex.indexing.indexer import Indexer
from kinodex.indexing.pending import Wanted, note_roots, pending_files
from kinodex.indexing.report import IndexReport
from kinodex.media.types import Effort
from kinodex.models import DEFAULT_MODEL, DEFAULT_PROMPT, PROMPTS, checkpoints
from kinodex.models.model import Model
from kinodex.store import Store

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """`model`, `speech` and `captioner` name models. None keeps the library's, or leaves that work out."""

    effort: Effort | None = None
    model: str | None = None
    speech: str | None = None
    captioner: str | None = None
    prompt: str = DEFAULT_PROMPT
    narration_file: Path | None = None
    ray: str | None = None

    def check(self) -> None:
        """Whatever is missing is named now, and not after hours of encoding."""
        if self.prompt not in PROMPTS:
            raise KinodexError(f"There is no prompt {self.prompt!r}. Choose {', '.join(PROMPTS)}.")
        if self.speech:
            extras.require("speech", "transcribe")
            checkpoints.fetch(self.speech, "speech")
        if self.captioner:
            extras.require("torch", "caption")
            checkpoints.fetch(self.captioner, "captioner")
        if self.ray:
            extras.require("ray", "index on a cluster")
            from kinodex.indexing.cluster import connect

            connect(self.ray)


def index(
    store: Store,
    roots: Sequence[str] | None,
    options: Options,
    load_model: Callable[[str], Model],
    on_progress: Callable[[IndexReport], None],
) -> IndexReport:
    """With `roots` None, look again at every one that the library knows."""
    started = time.monotonic()
    report = IndexReport()
    imported = options.narration_file and narration.read_narration(options.narration_file)
    options.check()
    with store.database.writing():
        _encode(store, roots, options, load_model, report, on_progress)
        records = store.files.below(roots or []) if roots != [] else []
        words.update_names(store)
        words.update_sidecars(store, records, report)
        if speech := options.speech:
            for _ in transcripts.transcribe(store, records, speech, cache(lambda: _listener(speech)), report):
                on_progress(report)
        if imported:
            found = narration.import_narration(store, records, imported)
            _log.info("Imported the narration of %d of the %d videos in that file.", found, len(imported))
        if options.captioner:
            videos = list(dict.fromkeys(record.video_id for record in records if record.video_id))
            version = f"{options.captioner} {options.prompt}"
            for _ in narration.narrate(store, videos, version, lambda: _captioner(options), report):
                on_progress(report)
        narration.encode_captions(store, store.encoder, cache(lambda: load_model(store.model_name or "")))
        store.update_caches()
    if store.next_model_name:
        _log.info("The change to %s is unfinished. `kinodex index` with no path goes on.", store.next_model_name)
    report.elapsed_seconds = time.monotonic() - started
    return report


def _encode(
    store: Store,
    roots: Sequence[str] | None,
    options: Options,
    load_model: Callable[[str], Model],
    report: IndexReport,
    on_progress: Callable[[IndexReport], None],
) -> None:
    everything = roots is None
    name = options.model or (everything and store.next_model_name) or store.model_name or DEFAULT_MODEL
    roots = _known_roots(store) if roots is None else roots
    note_roots(store, roots)
    wanted = Wanted(encoder=store.encoder, effort=options.effort, insists=options.model is not None)
    pending = pending_files(store, roots, wanted, report)
    # With nothing to encode no model is needed, unless it may have changed.
    if not (pending or options.model or everything or os.path.isabs(name)):
        return
    model = load_model(name)
    encoder = model.card.fingerprint
    changed = store.encoder not in ("", encoder)
    # Weights that have changed under the same name leave no old model to search with meanwhile.
    waits = changed and name != store.model_name
    if waits:
        store.begin_change_of_model(name)
    elif (store.model_name, store.encoder) != (name, encoder) or (options.model and store.next_model_name):
        store.use_model(name, encoder)
    wanted = replace(wanted, encoder=encoder)
    if changed:
        report.unchanged = 0
        report.problems = []
        pending = pending_files(store, [*roots, *_known_roots(store)], wanted, report)
    if pending:
        indexer = Indexer(store, model, wanted, report, on_progress)
        with store.updating_caches():
            if options.ray:
                from kinodex.indexing.cluster import run_on_ray

                run_on_ray(indexer, model, pending)
            else:
                indexer.run(pending)
    if changed or everything:
        reencode.encode_from_thumbnails(store, model)
    if waits:
        narration.encode_captions(store, encoder, lambda: model)
        store.use_model(name, encoder)
    if options.model and model.rescorer and model.rescorer.reads_captions and not options.captioner:
        _log.info("This model rescores narrated videos only. Narrate the rest with `kinodex index --narrate`.")


def _known_roots(store: Store) -> list[str]:
    return [root for root in store.roots.all() if storage.exists(root)]


def _listener(name: str) -> transcripts.Listen:
    from kinodex.models.speech import Listener

    return Listener(name)


def _captioner(options: Options) -> narration.Describe:
    from kinodex.models.captioner import Captioner

    return Captioner(options.captioner or "", options.prompt)
