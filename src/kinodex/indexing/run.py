"""The whole of `index`: check the options, choose the model, find the work, do it, and update the caches."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from functools import cache

from kinodex.files.records import FileRecord
from kinodex.indexing import narration, reencode
from kinodex.indexing.camera import judge_camera
from kinodex.indexing.indexer import Indexer
from kinodex.indexing.lines import embed_lines
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.pending import Survey, Wanted, files_below, survey_files
from kinodex.indexing.proxies import pair_proxies, record_proxies
from kinodex.indexing.proxy_match import Proxy
from kinodex.indexing.report import IndexReport
from kinodex.indexing.roots import known_roots, note_roots
from kinodex.indexing.stages import stages_for
from kinodex.indexing.stages.contract import Stage
from kinodex.indexing.stages.remembered import remember_stages, remembered_stages
from kinodex.indexing.stages.scheduler import Scheduler
from kinodex.indexing.tasks import Planner
from kinodex.models import DEFAULT_MODEL
from kinodex.models.model import Model
from kinodex.store import Store

_log = logging.getLogger(__name__)


class IndexRun:
    def __init__(
        self,
        store: Store,
        options: IndexOptions,
        load_model: Callable[[str], Model],
        on_progress: Callable[[IndexReport], None],
    ) -> None:
        self._store = store
        self._options = options
        self._load_model = load_model
        self._on_progress = on_progress
        self._report = IndexReport()

    def index(self, roots: Sequence[str] | None, own_stages: Sequence[Stage]) -> IndexReport:
        """With `roots` None, look again at every one that the library knows."""
        started = time.monotonic()
        store = self._store
        narration_file = self._options.narration_file
        imported = narration.read_narration(narration_file) if narration_file else {}
        stages = stages_for(store, self._options, own_stages)
        self._options.check()
        with store.database.writing():
            named = self._online_roots() if roots is None else roots
            named = note_roots(store, named, self._options.exclude, self._report)
            remember_stages(store, store.roots.all() if roots is None else named, self._options)
            revision = store.database.setting("revision")
            survey = self._encode(named, everything=roots is None)
            if roots is None:
                files = store.files.below()
            elif store.database.setting("revision") == revision:
                files = survey.catalogued
            else:
                files = files_below(store, named)
            self._add_text(files, stages, imported)
            store.update_caches()
        if store.next_model_name:
            _log.info("The change to %s is unfinished. `kinodex index` with no path goes on.", store.next_model_name)
        self._report.elapsed_seconds = time.monotonic() - started
        return self._report

    def _online_roots(self) -> list[str]:
        """The others are reported."""
        online = known_roots(self._store)
        self._report.offline = sorted(set(self._store.roots.all()) - set(online))
        return online

    def _encode(self, roots: Sequence[str], *, everything: bool) -> Survey:
        store = self._store
        options = self._options
        name = options.model or (everything and store.next_model_name) or store.model_name or DEFAULT_MODEL
        survey = None
        # With nothing to encode no model is needed, unless it may have changed.
        if not (options.model or everything or os.path.isabs(name)):
            survey, proxies = self._find_work(roots, store.encoder)
            if not (survey.pending or proxies):
                return survey
        model = self._load_model(name)
        encoder = model.card.fingerprint
        changed = store.encoder not in ("", encoder)
        # Weights that have changed under the same name leave no old model to search with meanwhile.
        waits = changed and name != store.model_name
        if waits:
            store.begin_change_of_model(name)
        elif (store.model_name, store.encoder) != (name, encoder) or (options.model and store.next_model_name):
            store.use_model(name, encoder)
        if changed or survey is None:
            survey, proxies = self._find_work([*roots, *known_roots(store)] if changed else roots, encoder)
        self._sample(model, survey.pending, proxies)
        self._sample(model, record_proxies(store, proxies, self._report), [])
        if changed or everything:
            reencode.encode_from_thumbnails(store, model)
        if waits:
            narration.encode_captions(store, encoder, lambda: model)
            store.use_model(name, encoder)
        if options.model and model.rescorer and model.rescorer.reads_captions and not options.captioner:
            _log.info("This model rescores narrated videos only. Narrate the rest with `kinodex index --narrate`.")
        return survey

    def _find_work(self, roots: Sequence[str], encoder: str) -> tuple[Survey, list[Proxy]]:
        report = self._report
        survey = survey_files(self._store, roots, self._wanted(encoder), report, self._on_progress)
        proxies = pair_proxies(self._store, survey, report, self._on_progress)
        report.unchanged = len(survey.unchanged)
        return survey, proxies

    def _wanted(self, encoder: str) -> Wanted:
        return Wanted(encoder=encoder, effort=self._options.effort, insists=self._options.model is not None)

    def _sample(self, model: Model, pending: list[FileRecord], proxies: Sequence[Proxy]) -> None:
        if not pending:
            return
        planner = Planner(
            store=self._store, card=model.card, wanted=self._wanted(model.card.fingerprint), proxies=proxies
        )
        indexer = Indexer(
            store=self._store, model=model, planner=planner, report=self._report, on_progress=self._on_progress
        )
        indexer.expect(pending)
        with self._store.updating_caches():
            if self._options.ray:
                from kinodex.indexing.cluster import run_on_ray

                run_on_ray(indexer, model)
            else:
                indexer.run()

    def _add_text(self, files: Sequence[FileRecord], stages: Sequence[Stage], imported: dict[str, list[str]]) -> None:
        store = self._store
        load_model = cache(lambda: self._load_model(store.model_name or ""))
        if imported:
            found = narration.import_narration(store, files, imported, load_model)
            _log.info("Imported the narration of %d of the %d videos in that file.", found, len(imported))
        scheduler = Scheduler(store=store, load_model=load_model, report=self._report, on_progress=self._on_progress)
        scheduler.run(stages, files, remembered_stages(store, files, stages))
        narration.encode_captions(store, store.encoder, load_model)
        judge_camera(store)
        embed_lines(store, self._report, self._on_progress)
