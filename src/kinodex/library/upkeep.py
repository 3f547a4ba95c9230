"""What changes a library."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from kinodex.errors import KinodexError, LibraryBusyError
from kinodex.files import storage
from kinodex.files.storage import PathLike, absolute
from kinodex.indexing import prune
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.indexing.run import IndexRun
from kinodex.indexing.stages.contract import Stage
from kinodex.indexing.writer import BEING_WRITTEN
from kinodex.library.base import Paths, as_list, check_type
from kinodex.library.catalogue import Catalogue
from kinodex.media.types import EFFORTS, EffortName
from kinodex.models import DEFAULT_CAPTIONER, DEFAULT_PROMPT, DEFAULT_SPEECH_MODEL
from kinodex.models.checkpoints import canonical_name
from kinodex.store.database import UnwritableError
from kinodex.store.merging import MergeReport, merge

_log = logging.getLogger(__name__)


class Upkeep(Catalogue):
    def index(
        self,
        *paths: Paths,
        effort: EffortName | None = None,
        model: PathLike | None = None,
        exclude: str | Iterable[str] = (),
        speech: bool | PathLike = False,
        narrate: bool | PathLike = False,
        prompt: str | None = None,
        narration: PathLike | None = None,
        screen_text: bool = False,
        faces: bool = False,
        without: str | Iterable[str] = (),
        stages: Stage | Iterable[Stage] = (),
        ray: str | None = None,
        on_progress: Callable[[IndexReport], None] = lambda _: None,
    ) -> IndexReport:
        """Index what is new or changed in these files and folders; with none, in all that were indexed before.

        New videos get `effort`, or `balanced`; videos indexed with less are done again only if it is given.
        Another `model` re-encodes the whole library. Files that cannot be read are listed in the report.
        `exclude` are gitignore patterns, which the library remembers for these folders.
        `speech` and `narrate` are True, or the model to use. `narration` is a file of captions in NarVid's format,
        `stages` are your own, and `ray` is a cluster's address.
        The folders remember `speech`, `narrate`, `screen_text` and `faces`, until those are named in `without`.
        """
        patterns = as_list(exclude)
        for pattern in patterns:
            check_type("exclude", pattern, str | os.PathLike, "patterns, as strings")
        stopped = as_list(without)
        for name in stopped:
            check_type("without", name, str, "names of stages")
        check_type("screen_text", screen_text, bool, "True or False")
        check_type("faces", faces, bool, "True or False")
        check_type("effort", effort, str | None, f"one of {', '.join(EFFORTS)}")
        check_type("model", model, str | os.PathLike | None, "a model's name or folder")
        check_type("prompt", prompt, str | None, "a prompt's name")
        check_type("ray", ray, str | None, "a cluster's address, as a string")
        _check_function("on_progress", on_progress)
        if effort is not None and effort not in EFFORTS:
            raise KinodexError(f"There is no effort {effort!r}. Choose {', '.join(EFFORTS)}.")
        roots = self._existing(paths)
        if not paths and not self.store.roots.all():
            raise KinodexError("There is nothing to index. Name a file or folder.")
        options = IndexOptions(
            effort=EFFORTS[effort] if effort else None,
            model=None if model is None else canonical_name(model),
            speech=_model_for("speech", speech, DEFAULT_SPEECH_MODEL),
            captioner=_model_for("narrate", narrate, DEFAULT_CAPTIONER),
            prompt=prompt or DEFAULT_PROMPT,
            narration_file=None if narration is None else Path(absolute(narration)),
            ray=ray,
            exclude=tuple(map(os.fspath, patterns)),
            screen_text=screen_text,
            faces=faces,
            without=tuple(name.replace("-", "_") for name in stopped),
        )
        run = IndexRun(store=self.store, options=options, load_model=self._load_model, on_progress=on_progress)
        return run.index(roots if paths else None, as_list(stages))

    def watch(self, *paths: Paths, stop: threading.Event | None = None, **options: Any) -> Iterator[IndexReport]:
        """Index these folders again whenever they change, until `stop` is set. `options` are `index`'s."""
        from kinodex.indexing.watch import changes

        check_type("stop", stop, threading.Event | None, "a threading.Event")
        roots = self._existing(paths) or self.store.roots.all()
        if url := next(filter(storage.is_url, roots), None):
            raise KinodexError(
                f"Cannot watch {url}. Name folders on this machine, and run `index` on URLs now and then."
            )
        unfinished = False
        for _ in changes(roots, lambda: unfinished, stop or threading.Event()):  # noqa: B023
            try:
                report = self.index(filter(os.path.exists, roots), **options)
            except LibraryBusyError:
                unfinished = True
                continue
            unfinished = any(problem.reason == BEING_WRITTEN for problem in report.problems)
            yield report

    def merge(self, *others: Paths) -> MergeReport:
        """Add what other libraries of the same encoder hold. They are only read."""
        return merge(self.store, [Path(absolute(other)) for group in others for other in as_list(group)])

    def prune(
        self, *paths: Paths, unplugged: bool = False, confirm: Callable[[list[FileStatus]], bool] = lambda _: True
    ) -> list[FileStatus]:
        """Forget deleted files, and free the space of whatever no search can reach. Returns the files forgotten.

        Files on a drive that is not connected are kept, unless `unplugged` is set or a path names the drive itself.
        `confirm` is shown the list first, and nothing is removed unless it answers True.
        """
        check_type("unplugged", unplugged, bool, "True or False")
        _check_function("confirm", confirm)
        folders = self._existing(paths, or_known=True)
        if paths and not folders:
            return []
        gone = prune.forgettable(self.store, folders, unplugged=unplugged)
        if not (gone or self.store.videos.leftovers(self.store.encoder)) or not confirm(list(gone.values())):
            return []
        with self.store.database.writing():
            # A drive may have come back while the question stood.
            still = prune.forgettable(self.store, folders, unplugged=unplugged)
            gone = {record: status for record, status in gone.items() if record in still}
            prune.forget(self.store, list(gone))
        return list(gone.values())

    def check(self) -> list[str]:
        """Read the whole library and list what is wrong with it. If nothing is, rebuild its caches."""
        problems = self.store.database.problems()
        if not problems and self.store.encoder:
            try:
                with self.store.database.writing():
                    self.store.database.scrub()
                    self.store.update_caches(rebuild=True)
            except UnwritableError:
                _log.warning("The library cannot be written, so its caches are left as they are.")
        return problems


def _model_for(name: str, choice: bool | PathLike, default: str) -> str | None:
    check_type(name, choice, bool | str | os.PathLike, "True, False, or a model's name or folder")
    if isinstance(choice, bool):
        return default if choice else None
    return canonical_name(choice)


def _check_function(name: str, value: object) -> None:
    if not callable(value):
        raise KinodexError(f"`{name}` must be a function, not {type(value).__name__}.")
