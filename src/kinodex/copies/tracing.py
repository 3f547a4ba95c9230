"""`copies`: where in the library a video's footage comes from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from kinodex.copies.candidates.shortlist import Shortlist
from kinodex.copies.candidates.views import View, variants, views_of
from kinodex.copies.duplicates.members import file_identity
from kinodex.copies.results import Copy
from kinodex.copies.segments import Segment
from kinodex.copies.verify import motionless
from kinodex.copies.verify.matcher import Candidate, Matcher
from kinodex.copies.verify.motion import Track
from kinodex.copies.verify.sources import Sources, query_job, unpacked
from kinodex.errors import UnreadableError, UnsuitableError
from kinodex.files.volumes import Volumes, is_current
from kinodex.media.comparing.job import Comparison, ComparisonJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.search.hits import best_file
from kinodex.store import Store

# Samples that are fetched for each view. More find a source among more look-alikes, and cost checks.
_NEIGHBOURS = 12
# Candidates that could not even be aligned rank below those that could.
_UNALIGNED_SCORE = 0.01


class Tracer:
    """For one query."""

    def __init__(self, path: str, store: Store, decoder: QueryDecoder, shortlist: Shortlist) -> None:
        self._path = path
        self._store = store
        self._decoder = decoder
        self._shortlist = shortlist
        self._sources = Sources(store, decoder)
        self._volumes = Volumes()
        self._matcher = Matcher(self._sources)
        self._own_videos = [each.video_id for each in store.files.at(path) if each.video_id and is_current(each)]
        own_passes = (store.videos.pass_over(video_id, store.encoder) for video_id in self._own_videos)
        self._own_passes = [done.id for done in own_passes if done]

    def copies(self, *, rejected: bool) -> list[Copy]:
        """Best first. With `rejected`, every source that was checked is listed."""
        track, seconds = self._match()
        matches = [(match.pass_id, match.as_segment()) for match in self._matcher.matches()]
        copied = {pass_id for pass_id, segment in matches if segment.is_copy}
        unmoving = dict(
            self._motionless([each for each in self._matcher.nearest if each not in copied], track, seconds)
        )
        found = [(pass_id, segment) for pass_id, segment in matches if pass_id not in unmoving] + [*unmoving.items()]
        aligned = {pass_id for pass_id, _ in found}
        found = [(pass_id, replace(segment, score=max(segment.score, _UNALIGNED_SCORE))) for pass_id, segment in found]
        found += [(each, _unaligned(nearest)) for each, nearest in self._matcher.nearest.items() if each not in aligned]
        copies = [self._as_copy(pass_id, segment) for pass_id, segment in found if rejected or segment.is_copy]
        return sorted([*self._twins(), *copies], key=lambda copy: -copy.score)

    def _match(self) -> tuple[Track, float]:
        """Gives the query's signatures, and its length."""
        packed = []
        seconds = 0.0
        for chunk in self._decoder.chunks(query_job(self._path)):
            seconds = chunk.end_seconds
            if chunk.greys and chunk.samples:
                packed.append(chunk.signatures)
                self._matcher.begin(chunk.greys)
                views = views_of(chunk)
                self._matcher.follow(self._candidates(views))
                if unexplained := [view for view in views if not self._matcher.is_explained(view.seconds)]:
                    self._matcher.follow(self._candidates(variants(unexplained)))
        if not packed:
            raise UnsuitableError(f"Cannot match {self._path}: every frame is blank.")
        return unpacked(packed), seconds

    def _candidates(self, views: list[View]) -> Iterator[Candidate]:
        pictures = [(view.image, view.aspect) for view in views]
        neighbours = self._shortlist.neighbours(pictures, _NEIGHBOURS, self._own_passes)
        for view, (rows, likeness) in zip(views, neighbours, strict=True):
            for at in range(len(rows)):
                yield Candidate(
                    copy_seconds=view.seconds,
                    still=view.get_still,
                    pass_id=int(rows.pass_id[at]),
                    sample_id=int(rows.id[at]),
                    start_seconds=float(rows.start_seconds[at]),
                    end_seconds=float(rows.end_seconds[at]),
                    likeness=float(likeness[at]),
                )

    def _motionless(self, passes: list[int], track: Track, seconds: float) -> Iterator[tuple[int, Segment]]:
        alike = (pass_id for pass_id in passes if motionless.look_the_same(track, self._sources.track(pass_id)))
        for pass_id in islice(alike, motionless.MOST_TRIES):
            path = self._sources.online_path(pass_id)
            if path is None:
                continue
            durations = (seconds, self._sources.video(pass_id).duration)
            job = ComparisonJob(
                path=self._path,
                other_path=path,
                durations=durations,
                offset_seconds=motionless.likely_offset(*durations),
                on_suspicion=True,
            )
            with suppress(UnreadableError):
                *_, comparison = self._decoder.comparison(job)
                assert isinstance(comparison, Comparison)
                yield from ((pass_id, segment) for segment in motionless.segments_of(comparison, *durations))

    def _twins(self) -> Iterator[Copy]:
        """A file that is in the library is no source of itself, but other files with its bytes are."""
        for video_id in self._own_videos:
            seconds = self._store.videos.get(video_id).duration
            for record in self._store.files.of_video(video_id):
                is_known = is_current(record) or self._volumes.presence(record) == "unplugged"
                if is_known and file_identity(record.path) != file_identity(self._path):
                    yield Segment.at_offset(0.0, seconds, seconds).as_copy(self._path, record.path, video_id)

    def _as_copy(self, pass_id: int, segment: Segment) -> Copy:
        video_id = self._store.videos.video_of(pass_id)
        file = best_file(self._store, self._volumes, [video_id])
        return replace(segment.as_copy(self._path, file.path, video_id), also_in=file.others)


def _unaligned(candidate: Candidate) -> Segment:
    return Segment(
        copy_start=candidate.copy_seconds,
        copy_end=candidate.copy_seconds,
        start=candidate.start_seconds,
        end=candidate.end_seconds,
        score=_UNALIGNED_SCORE * candidate.likeness,
        is_copy=False,
        evidence={"likeness": candidate.likeness},
    )
