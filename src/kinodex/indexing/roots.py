"""Remembering the folders that the user names, and what they ask to leave out of them."""

import os
from collections.abc import Sequence

from kinodex.files import storage
from kinodex.files.exclusions import Rules, pattern_for
from kinodex.indexing.report import IndexReport
from kinodex.store import Store


def known_roots(store: Store) -> list[str]:
    return [root for root in store.roots.all() if storage.exists(root)]


def note_roots(store: Store, roots: Sequence[str], typed: Sequence[str], report: IndexReport) -> list[str]:
    """A folder is looked at again by later runs, even if nothing in it is new today. Returns the roots to scan.

    The `typed` patterns overrule what was named before them, and what a shell's wildcard names along with them.
    """
    # A URL may be a file, which costs a request to find out and does no harm here.
    folders = [root for root in roots if storage.is_url(root) or os.path.isdir(storage.native(root))]
    new = [folder for folder in folders if not store.roots.is_noted(folder)]
    if not (new or typed):
        return list(roots)
    patterns = {folder: [pattern_for(each, folder) for each in typed] for folder in folders}
    overruled = _overruled(store, roots, typed, patterns) if typed else set()
    with store.database.transaction():
        for folder in folders:
            store.roots.add(folder)
            if typed:
                store.roots.exclude(folder, patterns[folder])
        for root in overruled:
            store.roots.remove(root)
            for record in store.files.below([root]):
                store.files.remove(record)
                report.withdrawn += record.video_id is not None
    report.excluded = [root for root in roots if root in overruled]
    return [root for root in roots if root not in overruled]


def _overruled(store: Store, roots: Sequence[str], typed: Sequence[str], patterns: dict[str, list[str]]) -> set[str]:
    named = {root for root in roots if _is_named_by(root, typed)}
    # Whoever names one folder with the pattern `*` means what is inside it.
    overruled = named if len(named) < len(set(roots)) else set()
    known = {*roots, *store.roots.all()}
    for folder, its_patterns in patterns.items():
        rules = Rules().extended(folder, its_patterns)
        overruled |= {root for root in known if storage.is_within(root, folder) and _is_shut_out(root, folder, rules)}
    return overruled


def _is_named_by(root: str, typed: Sequence[str]) -> bool:
    parent = os.path.dirname(root)
    rules = Rules().extended(parent, [pattern_for(each, parent) for each in typed])
    return bool(rules.verdict(root, is_folder=os.path.isdir(storage.native(root))))


def _is_shut_out(path: str, folder: str, rules: Rules) -> bool:
    """Whether the rules exclude it, or a folder on the way to it."""
    while len(path) > len(folder):
        if rules.verdict(path, is_folder=not os.path.isfile(storage.native(path))):
            return True
        path = os.path.dirname(path)
    return False
