"""Footage that one set of the library's videos shares with another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kinodex.copies.candidates.recordings import same_recordings
from kinodex.copies.duplicates.finder import pairs_apart
from kinodex.copies.duplicates.matching import PairMatcher
from kinodex.copies.duplicates.members import Member, gather_members
from kinodex.copies.duplicates.proofs import Prover
from kinodex.copies.duplicates.work import Work
from kinodex.copies.results import Copy, Findings
from kinodex.copies.segments import Segment
from kinodex.copies.verify.sources import Sources
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store


def find_leaks(
    store: Store,
    decoder: QueryDecoder,
    folders: Sequence[str],
    against: Sequence[str],
    *,
    same_recording: bool,
    on_progress: Callable[[int, int], None],
) -> Findings[Copy]:
    """Each `query` is below `folders`, and each `path` below `against`."""
    with store.database.snapshot():
        theirs, their_unchecked = gather_members(store, against)
        their_paths = {record.path for record in store.files.below(against)}
        # A link leaks as much as its file does.
        ours, unchecked = gather_members(store, folders, except_paths=their_paths, each_link=True)
        members = theirs | {
            pass_id: member for pass_id, member in ours.items() if member.online or pass_id not in theirs
        }
        apart = pairs_apart(store, members)
    shared = {
        video: [Segment.at_offset(0.0, ours[video].seconds, ours[video].seconds)]
        for video in ours.keys() & theirs.keys()
    }
    leaks = {(video, video): segments for video, segments in shared.items()}
    with Work(on_progress) as work:
        prover = Prover(store=store, decoder=decoder, work=work)
        matcher = PairMatcher(store=store, decoder=decoder, members=members, prover=prover, work=work)
        for (copy, source), segments in matcher.across(ours.keys(), theirs.keys()).items():
            if copy in ours and source in theirs:
                leaks[copy, source] = segments
            if source in ours and copy in theirs:
                leaks[source, copy] = [segment.reversed() for segment in segments]
    found = [
        copy
        for (near, far), segments in leaks.items()
        if (near, far) not in apart
        for copy in _as_copies(ours[near], theirs[far], segments)
    ]
    if same_recording:
        with store.database.snapshot():
            likely = same_recordings(store, Sources(store, decoder), matcher.durations, ours.keys(), theirs.keys())
        for (near, far), features in likely.items():
            if (near, far) not in leaks and (near, far) not in apart:
                whole = Segment(copy_start=0.0, copy_end=ours[near].seconds, start=0.0, end=theirs[far].seconds)
                guess = replace(whole, score=0.0, is_copy=False, evidence={"agreeing_features": features})
                found += [replace(copy, same_recording=True) for copy in _as_copies(ours[near], theirs[far], [guess])]
    found.sort(key=lambda copy: (copy.query, copy.query_start, copy.path))
    return Findings(found, dict(sorted((their_unchecked | unchecked | matcher.unchecked | prover.unchecked).items())))


def _as_copies(near: Member, far: Member, segments: list[Segment]) -> Iterator[Copy]:
    return (segment.as_copy(record.path, far.path, far.video.id) for record in near.files for segment in segments)
