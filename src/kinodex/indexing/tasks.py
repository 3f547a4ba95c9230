"""How a file is to be read: with what effort, from which chunk on, and whether through its proxy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kinodex.files.records import FileRecord
from kinodex.indexing.pending import Wanted
from kinodex.indexing.proxy_match import Proxy
from kinodex.media.types import EFFORTS, Job
from kinodex.models.card import Card
from kinodex.store import Store
from kinodex.store.videos import Pass, draft_of

# A job that resumes past a file's end decodes nothing, and still gives its hash, its subtitles and any cut-off.
_PAST_THE_END = 2**31
_EFFORT_BY_RANK = {effort.rank: effort for effort in EFFORTS.values()}


@dataclass
class Task:
    """A file on its way into the library."""

    record: FileRecord
    job: Job
    sampled_digest: bytes
    earlier: Pass | None = None
    """The pass that this one is to replace. Until this one is whole, it is a draft."""
    proxy: Proxy | None = None
    """What the job decodes in place of the file."""
    pass_id: int | None = None
    seconds_done: float = 0.0

    def turn_to_original(self, *, proxy_was_whole: bool) -> None:
        """Only to hash it, unless the proxy has turned out to be damaged. Then the pass begins again."""
        self.proxy = None
        if proxy_was_whole and self.pass_id:
            self.job = replace(self.job, path=self.record.path, chunks_done=_PAST_THE_END)
        else:
            self.job = replace(self.job, path=self.record.path, chunks_done=0, seconds_done=0.0)
            self.pass_id = None
            self.seconds_done = 0.0


class Planner:
    def __init__(self, store: Store, card: Card, wanted: Wanted, proxies: Sequence[Proxy]) -> None:
        self._videos = store.videos
        self._card = card
        self._wanted = wanted
        self._stand_ins = {proxy.original.path: proxy for proxy in proxies if proxy.stands_in}

    def task_for(self, record: FileRecord, digest: bytes) -> Task | None:
        """Go on with what is unfinished, or else begin. None if the file's video has all that is wanted."""
        if record.video_id is None:
            return self._task(record, digest, self._rank([], None))
        done = self._videos.pass_over(record.video_id, self._wanted.encoder)
        draft = self._videos.pass_over(record.video_id, draft_of(self._wanted.encoder))
        if self._wanted.is_met_by(done, draft):
            return None
        if draft and not self._wanted.takes_up(draft):
            draft = None
        fullest = self._videos.fullest_pass(record.video_id)
        unfinished = draft or (done if done and not done.complete else None)
        passes = [each for each in (draft, done, fullest) if each]
        task = self._task(record, digest, self._rank(passes, unfinished))
        task.earlier = done or fullest
        manner = task.job.effort.rank, task.proxy.name if task.proxy else ""
        if unfinished and unfinished.chunks_done and (unfinished.effort, unfinished.proxy) == manner:
            task.job = replace(task.job, chunks_done=unfinished.chunks_done, seconds_done=unfinished.seconds_done)
            task.pass_id = unfinished.id
            task.seconds_done = unfinished.seconds_done
            if unfinished is done:
                task.earlier = None
        return task

    def _rank(self, passes: Sequence[Pass], unfinished: Pass | None) -> int:
        """Unless an effort is asked for, no less is spent than was spent before."""
        asked = self._wanted.effort
        if unfinished:
            return max(unfinished.effort, asked.rank if asked else 0)
        return asked.rank if asked else max([EFFORTS["balanced"].rank, *(each.effort for each in passes)])

    def _task(self, record: FileRecord, digest: bytes, rank: int) -> Task:
        proxy = self._stand_ins.get(record.path)
        card = self._card
        job = Job(
            path=proxy.file.path if proxy else record.path,
            effort=_EFFORT_BY_RANK[rank],
            framing=card.framing,
            # A model that was taught on captions sees frames spaced as they were in training.
            even_frames=card.clip_frames if card.wants_even_frames else None,
        )
        return Task(record=record, job=job, sampled_digest=digest, proxy=proxy)
