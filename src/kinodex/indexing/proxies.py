"""Pairing proxies with their originals. A proxy is never a video of its own, only a cheaper way to read one."""

from collections.abc import Callable, Sequence
from contextlib import closing

import xxhash

from kinodex.errors import UnreadableError
from kinodex.files.proxy_names import Originals, may_be_proxy
from kinodex.files.records import FileRecord
from kinodex.files.volumes import Volumes, is_current
from kinodex.indexing.pending import Survey
from kinodex.indexing.proxy_match import Proxy, match_proxy
from kinodex.indexing.report import IndexReport
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store


def pair_proxies(
    store: Store, survey: Survey, report: IndexReport, on_progress: Callable[[IndexReport], None]
) -> list[Proxy]:
    """Takes them out of the `survey`, and adds to its pending files the proxies that have lost their originals."""
    reopened = _reopened(store, survey)
    candidates = _candidates(store, survey, reopened)
    proxies = []
    if candidates:
        report.begin_stage("Matching proxies", len(candidates))
    with closing(QueryDecoder()) as decoder:
        for file, originals in candidates:
            if proxy := _first_match(store, decoder, file, originals):
                proxies.append(proxy)
            report.stage_done += 1
            on_progress(report)
    paired = {proxy.file.path for proxy in proxies}
    moved = paired | {file.path for file in reopened}
    survey.pending = [file for file in (*survey.pending, *reopened) if file.path not in paired]
    survey.unchanged = [file for file in survey.unchanged if file.path not in moved]
    return proxies


def record_proxies(store: Store, proxies: Sequence[Proxy], report: IndexReport) -> list[FileRecord]:
    """Once the originals are indexed. Returns the proxies whose originals could not be: those are videos now."""
    orphans = []
    for proxy in proxies:
        original = _indexed(store, proxy.original.path)
        if original is None:
            orphans.append(proxy.file)
            continue
        reason = f"a proxy of {original.path}"
        with store.database.transaction():
            store.files.put(
                proxy.file._replace(video_id=None, state="skipped", reason=reason, proxy_of=original.video_id)
            )
        report.proxies += 1
    return orphans


def _reopened(store: Store, survey: Survey) -> list[FileRecord]:
    """Known proxies whose originals are gone, changed or about to be read again, as if they were new files."""
    settled = {file.video_id for file in survey.unchanged}
    doubtful = [file for file in survey.unchanged if file.proxy_of and file.proxy_of not in settled]
    pending = {file.path for file in survey.pending}
    volumes = Volumes()

    def stands(original: FileRecord) -> bool:
        return original.path not in pending and volumes.presence(original) != "deleted"

    lost = [file for file in doubtful if not any(map(stands, store.files.of_video(file.proxy_of or 0)))]
    for original in survey.pending:
        if original.video_id:
            lost += filter(is_current, store.files.proxies_of(original.video_id))
    return [file._replace(state=None, reason=None, proxy_of=None) for file in dict.fromkeys(lost)]


def _candidates(
    store: Store, survey: Survey, reopened: Sequence[FileRecord]
) -> list[tuple[FileRecord, list[FileRecord]]]:
    """Each file that is named like a proxy, with the originals that it has not yet been compared with."""
    files = (*survey.unchanged, *survey.pending, *reopened)
    marked = {file.path: file for file in files if file.state is None and may_be_proxy(file.path)}
    if not (marked or survey.pending):
        return []
    pending = {file.path: file for file in survey.pending}
    indexed = store.files.indexed_paths()
    # An original may arrive after its proxy, and in another folder.
    elsewhere = [path for path in indexed if path not in marked and may_be_proxy(path)] if pending else []
    if not (marked or elsewhere):
        return []
    arrivals = Originals(pending)
    for path in filter(arrivals.of, elsewhere):
        if file := _indexed(store, path):
            marked[path] = file
    by_name = Originals({*indexed, *pending})
    candidates = []
    for path, file in marked.items():
        named = (pending.get(each) or _indexed(store, each) for each in by_name.of(path))
        originals = [each for each in named if each and not store.files.is_not_proxy(_pair_key(file, each))]
        if originals:
            candidates.append((file, originals))
    return candidates


def _first_match(
    store: Store, decoder: QueryDecoder, file: FileRecord, originals: Sequence[FileRecord]
) -> Proxy | None:
    for original in originals:
        try:
            proxy = match_proxy(decoder, file, original)
        except OSError, UnreadableError:
            # The next run compares them again.
            continue
        if proxy:
            return proxy
        with store.database.transaction():
            store.files.note_not_proxy(_pair_key(file, original))
    return None


def _indexed(store: Store, path: str) -> FileRecord | None:
    return next((file for file in store.files.at(path) if file.video_id and is_current(file)), None)


def _pair_key(file: FileRecord, original: FileRecord) -> bytes:
    return xxhash.xxh3_128_digest(ascii([(each.path, each.stamp[:2]) for each in (file, original)]).encode())
