"""`copies` and `duplicates` in terms of files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from kinodex.copies.candidates.library_pairs import find_clues
from kinodex.copies.candidates.shortlist import Shortlist, fit_whitening
from kinodex.copies.duplicates.groups import Quality, Share, Shares, group
from kinodex.copies.duplicates.pairs import check_pairs
from kinodex.copies.query import find_matches
from kinodex.copies.results import Copy, Duplicates
from kinodex.copies.verify.sources import Sources
from kinodex.copies.verify.verdict import Match, covered_seconds
from kinodex.cores import usable_cores
from kinodex.files.records import FileRecord
from kinodex.files.volumes import Volumes, is_current
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.search.hits import best_path
from kinodex.store import Store

_COMPACT_WIDTH = 192
_MOST_THREADS = 4
# Candidates that could not even be aligned rank below those that could.
_UNALIGNED_SCORE = 0.01


def copies_of(path: str, store: Store, decoder: QueryDecoder, shortlist: Shortlist, *, rejected: bool) -> list[Copy]:
    sources, volumes = Sources(store, decoder), Volumes()
    # A file that is in the library is no source of itself, but its twins are.
    own = [record.video_id for record in store.files.below([path]) if record.video_id and is_current(record)]
    twins = [
        record.path
        for video in own
        for record in store.files.of_video(video)
        if _identity(record.path) != _identity(path) and (is_current(record) or volumes.presence(record) == "unplugged")
    ]
    own_passes = [done.id for video in own if (done := store.videos.pass_over(video, store.encoder))]
    matcher = find_matches(path, decoder, sources, shortlist, own_passes)
    matches = [match for match in matcher.matches() if rejected or match.is_copy]

    def path_of(pass_id: int) -> str:
        return best_path(store, volumes, store.videos.video_of(pass_id))[0]

    found = [_whole(path, twin, store.videos.get(own[0]).duration) for twin in twins]
    found += [_as_copy(path, path_of(match.pass_id), match) for match in matches]
    for pass_id, lead in matcher.nearest.items() if rejected else ():
        if all(match.pass_id != pass_id for match in matches):
            times = lead.start_seconds, lead.end_seconds, lead.copy_seconds, lead.copy_seconds
            start, end, query_start, query_end = (round(time, 3) for time in times)
            score = round(_UNALIGNED_SCORE * lead.likeness, 5)
            found.append(Copy(path, path_of(pass_id), start, end, query_start, query_end, score, False, 1.0))
    return sorted(found, key=lambda copy: -copy.score)


class Comparer:
    """Compares the library's videos below some folders with one another."""

    def __init__(self, store: Store, decoder: QueryDecoder, on_progress: Callable[[int, int], None]) -> None:
        self._store, self._decoder, self._on_progress = store, decoder, on_progress
        self._sources, self._volumes = Sources(store, decoder), Volumes()

    def duplicates(self, folders: list[str]) -> list[Duplicates]:
        files = self._files(folders)
        found = [_identical(records, self._sources.video(id).duration) for id, records in files.items() if records[1:]]
        shares: Shares = {}
        shown: dict[int, list[tuple[int, Copy]]] = defaultdict(list)
        for copy, source, matches in self._verified(files, lambda *_: True):
            picture_of_copy, picture_of_source = matches[0].picture_shares
            shares[copy, source] = Share(covered_seconds(matches), picture_of_copy)
            shares[source, copy] = Share(covered_seconds(matches, in_source=True), picture_of_source)
            shown[copy] += [(source, _as_copy(files[copy][0].path, files[source][0].path, m)) for m in matches]
        for grouping in group({pass_id: self._quality(pass_id) for pass_id, _ in shares}, shares):
            members = [grouping.keep, *grouping.others]
            paths, dropped = [files[member][0].path for member in members], [files[v][0] for v in grouping.redundant]
            copies = [copy for member in members for source, copy in shown[member] if source in members]
            drop, spare = [record.path for record in dropped], sum(record.stamp.size for record in dropped)
            found.append(Duplicates(paths, paths[0], grouping.kind, grouping.reason, drop, spare, copies))
        return sorted(found, key=lambda duplicates: (-duplicates.spare_bytes, duplicates.paths))

    def leaks(self, folders: list[str], against: list[str]) -> list[Copy]:
        """Each `query` is below `folders`, and each `path` below `against`."""
        theirs = self._files(against)
        apart = {record.path for record in self._store.files.below(against)}
        ours = self._files(folders, apart)
        found = [
            _whole(record.path, theirs[pass_id][0].path, self._sources.video(pass_id).duration)
            for pass_id in ours.keys() & theirs.keys()
            for record in ours[pass_id]
        ]

        def crosses(one: int, other: int) -> bool:
            return (one in ours and other in theirs) or (other in ours and one in theirs)

        for copy, source, matches in self._verified(theirs | ours, crosses):
            for near, far in ((copy, source), (source, copy)):
                for record in ours.get(near, []) if far in theirs else []:
                    copies = (_as_copy(record.path, theirs[far][0].path, match) for match in matches)
                    found += copies if near == copy else map(_with_times_exchanged, copies)
        return sorted(found, key=lambda copy: (copy.query, copy.query_start))

    def _files(self, folders: list[str], except_paths: set[str] | None = None) -> dict[int, list[FileRecord]]:
        """By pass, with the likeliest original first. People delete on this advice, so it rests on no stale record."""
        passes = self._store.videos.passes(self._store.encoder)
        done = {video_id: each.id for video_id, each in passes.items() if each.complete}
        records = [
            r for r in self._store.files.below(folders) if r.video_id in done and r.path not in (except_paths or ())
        ]
        unplugged = {record for record in records if self._volumes.presence(record) == "unplugged"}

        def age(record: FileRecord) -> tuple[bool, bool, int, int]:
            away = record in unplugged
            return away, not away and os.path.islink(record.path), record.stamp.mtime_ns, len(record.path)

        files: dict[int, dict[object, FileRecord]] = defaultdict(dict)
        for record in sorted((record for record in records if record in unplugged or is_current(record)), key=age):
            # Two names for one file are not two copies, unless it is a leak that is looked for.
            by_name = record in unplugged or except_paths is not None
            files[done[record.video_id or 0]].setdefault(record if by_name else _identity(record.path), record)
        return {pass_id: list(distinct.values()) for pass_id, distinct in files.items()}

    def _verified(
        self, files: dict[int, list[FileRecord]], is_wanted: Callable[[int, int], bool]
    ) -> Iterator[tuple[int, int, list[Match]]]:
        if len(files) < 2:
            return
        samples, encoder = self._store.samples, self._store.encoder
        compact = partial(fit_whitening(samples, encoder), width=_COMPACT_WIDTH)
        by_video = self._store.videos.durations()
        durations = {pass_id: by_video[records[0].video_id or 0] for pass_id, records in files.items()}
        clues = find_clues(samples.pages(encoder, 0), len(samples.ids(encoder)), compact, durations, is_wanted)

        def check(copy: int) -> list[Match]:
            path = files[copy][0].path if is_current(files[copy][0]) else None
            with self._store.database.snapshot():
                return check_pairs(copy, path, clues[copy], samples, self._sources, self._decoder)

        # The products here are small, and BLAS's idle threads would spin on the cores that the checks need.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as checking:
            for done, (copy, matches) in enumerate(zip(sorted(clues), checking.map(check, sorted(clues)), strict=True)):
                self._on_progress(done, len(clues))
                for source in sorted({match.pass_id for match in matches}):
                    yield copy, source, [match for match in matches if match.pass_id == source]

    def _quality(self, pass_id: int) -> Quality:
        video = self._sources.video(pass_id)
        first = self._store.samples.between([(pass_id, 0, 0)])
        left, top, right, bottom = self._store.samples.thumbnail(int(first.id[0])).box
        # Black bars are no resolution. Rounded, so that a line or two of doubt about them decides nothing.
        pixels = video.width * video.height * round((right - left) * (bottom - top), 1)
        return Quality(self._store.samples.covered_seconds(pass_id), round(pixels), 8 * video.size / video.duration)


def _identical(records: list[FileRecord], seconds: float) -> Duplicates:
    keep, *drop = paths = [record.path for record in records]
    matches = [_whole(path, keep, seconds) for path in drop]
    return Duplicates(paths, keep, "identical", "the oldest", drop, records[0].stamp.size * len(drop), matches)


def _whole(query: str, path: str, seconds: float) -> Copy:
    return Copy(query, path, 0.0, round(seconds, 3), 0.0, round(seconds, 3), 1.0, True, 1.0)


def _as_copy(query: str, path: str, match: Match) -> Copy:
    found = match.alignment
    times = match.start, match.end, found.copy_start, found.copy_end
    start, end, query_start, query_end = (round(time, 3) for time in times)
    score = round(max(match.score, _UNALIGNED_SCORE), 5)
    return Copy(query, path, start, end, query_start, query_end, score, match.is_copy, round(found.line.speed, 2))


def _with_times_exchanged(copy: Copy) -> Copy:
    return replace(
        copy,
        start=copy.query_start,
        end=copy.query_end,
        query_start=copy.start,
        query_end=copy.end,
        speed=round(1 / copy.speed, 2),
    )


def _identity(path: str) -> object:
    """The same for every link to one file."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
