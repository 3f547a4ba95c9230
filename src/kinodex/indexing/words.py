"""Bringing files' names up to date outside a run of indexing."""

from kinodex.indexing.report import IndexReport
from kinodex.indexing.stages.names import Names
from kinodex.indexing.stages.scheduler import Scheduler
from kinodex.models.model import Model
from kinodex.store import Store


def update_names(store: Store) -> None:
    scheduler = Scheduler(
        store=store, load_model=lambda: Model(store.model_name or ""), report=IndexReport(), on_progress=lambda _: None
    )
    scheduler.run([Names(store)], [])
