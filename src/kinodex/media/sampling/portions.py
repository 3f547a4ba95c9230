"""Decoding what can show something new in one portion of a video, and giving it a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from av.video.frame import VideoFrame

from kinodex.arrays import Pixels
from kinodex.media.decoding.decoder import Decoder
from kinodex.media.decoding.display import Display
from kinodex.media.decoding.lone_packets import LonePacketDecoder, decodes_alone
from kinodex.media.decoding.packets import Gop
from kinodex.media.decoding.source import Source
from kinodex.media.sampling import gaps, long_gops
from kinodex.media.sampling.chunks import DecodedFrame, make_chunk
from kinodex.media.sampling.hidden_cuts import CutFinder, HiddenCut
from kinodex.media.sampling.long_gops import Survey
from kinodex.media.sampling.steps import Step
from kinodex.media.types import Chunk, Job, VideoInfo

_CANDIDATE_GAP_SECONDS = 0.39
_FEW_FRAMES = 32
_CLOSEST_FRAMES_SECONDS = 1 / 61
# Room to trim black bars and still fill the model's input.
_PICTURE_MARGIN = 2.5
# Long GOPs wait to be decoded until it is known how long their shots are.
_MOST_WAITING_BYTES = 64 * 2**20


class PortionSampler:
    """For one thread. What it gives for a portion does not depend on the portions that it had before."""

    def __init__(self, source: Source, job: Job, heartbeat: Callable[[], None], *, cheap: bool, untimed: bool) -> None:
        self._source = source
        self._job = job
        self._heartbeat = heartbeat
        self._cheap = cheap
        self._skips_packets = bool(job.effort.blind_seconds) and not cheap and not untimed
        self._decoder = Decoder(source, threads=job.threads, untimed=untimed, skip_unreferenced=not cheap)
        self._cut_finder: CutFinder | None = None
        if self._skips_packets and decodes_alone(source):
            self._cut_finder = CutFinder(LonePacketDecoder(source), self._signature, self._approximate)
        self._display: Display | None = None
        self._frames: list[DecodedFrame] = []
        self._surveys: list[Survey] = []
        self._next_candidate_seconds = 0.0
        self._keyframes_on_cuts = False
        self._last_keyframe: tuple[float, DecodedFrame | None] | None = None
        self.lone_keyframes = 0
        """How many have been decoded by themselves. Those of a stream with gradual refresh cannot be."""

    @property
    def errors(self) -> int:
        return self._decoder.errors

    @property
    def has_decoded(self) -> bool:
        return self._display is not None

    def chunks(self, steps: Iterable[Step]) -> Iterator[Chunk]:
        """The first begins at its keyframe, though the portion before may leave it the end of a GOP."""
        self._keyframes_on_cuts = False
        start_seconds: float | None = None
        opening: DecodedFrame | None = None
        for step in steps:
            if step.chunk < self._job.chunks_done:
                self._pass_over(step)
                start_seconds = self._job.seconds_done
                continue
            if start_seconds is None:
                start_seconds = max(step.gop.start_seconds, 0.0) if step.chunk else 0.0
            opening = self._add_gop(step, opening)
            if step.closes_chunk:
                self._settle_surveys(step)
                if step.following and step.following.stands_alone:
                    opening = opening or self._keyframe(step.following)
                chunk = self._close(start_seconds, step.gop.end_seconds, opening, last=step.following is None)
                start_seconds = chunk.end_seconds
                yield chunk

    def _pass_over(self, step: Step) -> None:
        """It is stored already, but what follows may not be decodable without it."""
        for _ in self._decoder.frames(step.gop, continues=True) if step.continues else self._decoder.rest():
            self._heartbeat()

    def _add_gop(self, step: Step, opening: DecodedFrame | None) -> DecodedFrame | None:
        """Add a GOP's frames, given its keyframe if that is decoded already. Returns the same for the next GOP."""
        gop = step.gop
        closing = None
        # Reading ahead costs a keyframe, which is no saving on a few small frames.
        if gop.stands_alone and not step.continues and not (self._cheap and len(gop.sizes) <= _FEW_FRAMES):
            if step.following or len(gop.sizes) == 1 or not self._cheap:
                opening = opening or self._keyframe(gop)
            closing = self._keyframe(step.following) if step.following else None
            if opening and self._skips_packets:
                self._survey(step, opening, closing)
                return closing
            if opening and self._can_skip(gop, opening, closing):
                self._keep(opening)
                self._guess_cut(step, closing)
                return closing
        self._settle_surveys(step)
        self._decode(gop, opening, continues=step.continues)
        return closing

    def _can_skip(self, gop: Gop, opening: DecodedFrame, closing: DecodedFrame | None) -> bool:
        if len(gop.sizes) == 1 or (not self._cheap and self._is_short(gop)):
            return True
        if not self._job.effort.blind_seconds:
            return False
        return gaps.is_calm(gop, opening.signature, closing.signature if closing else None, cheap=self._cheap)

    def _is_short(self, gop: Gop) -> bool:
        return gop.length_seconds <= self._job.effort.blind_seconds

    def _guess_cut(self, step: Step, closing: DecodedFrame | None) -> None:
        if closing:
            since = gaps.likeliest_cut(step.gop, ends_early=step.ends_early(step.rhythm_seconds))
            closing.since_seconds = min(since, closing.seconds)

    def _survey(self, step: Step, opening: DecodedFrame, closing: DecodedFrame | None) -> None:
        self._keyframes_on_cuts |= step.ends_early(step.rhythm_seconds)
        is_skipped = self._can_skip(step.gop, opening, closing)
        if is_skipped:
            step.gop.keep_keyframe_only()
        cuts = [] if is_skipped else self._cuts(step.gop, opening)
        has_dissolve = not is_skipped and self._cut_finder is not None and self._cut_finder.has_dissolve(step.gop)
        self._surveys.append(
            Survey(
                step=step, opening=opening, closing=closing, cuts=cuts, is_skipped=is_skipped, has_dissolve=has_dissolve
            )
        )
        if sum(each.step.gop.held_bytes for each in self._surveys) > _MOST_WAITING_BYTES:
            self._settle_surveys(step)

    def _cuts(self, gop: Gop, opening: DecodedFrame) -> list[HiddenCut] | None:
        if self._cut_finder is None:
            return None
        return self._cut_finder.cuts(gop, opening.signature, keyframes_on_cuts=self._keyframes_on_cuts)

    def _settle_surveys(self, latest: Step) -> None:
        surveys = self._surveys
        self._surveys = []
        ends_on_cut = [survey.ends_on_cut(latest.rhythm_seconds) for survey in surveys]
        needed = long_gops.seconds_needed(surveys, ends_on_cut, self._job.effort)
        for survey, until_seconds, is_cut in zip(surveys, needed, ends_on_cut, strict=True):
            self._keep(survey.opening)
            if survey.is_skipped:
                self._guess_cut(survey.step, survey.closing)
            else:
                self._add_long_gop(survey, until_seconds, ends_on_cut=is_cut)

    def _add_long_gop(self, survey: Survey, until_seconds: float, *, ends_on_cut: bool) -> None:
        if until_seconds:
            self._decode(survey.step.gop.up_to(until_seconds), survey.opening, continues=False)
        cuts = [cut for cut in survey.cuts or [] if cut.seconds > self._frames[-1].seconds]
        closing = survey.closing
        # A keyframe shows its shot better than a packet decoded alone does.
        closing_cut = cuts.pop() if cuts and closing and not ends_on_cut and cuts[-1].leads_to(closing) else None
        for cut in cuts:
            if cut.frame:
                self._keep(replace(cut.frame, since_seconds=cut.seconds, found_cut=True))
        if closing is None:
            return
        closing.found_cut = ends_on_cut or closing_cut is not None
        if closing_cut:
            closing.since_seconds = closing_cut.seconds
        elif not ends_on_cut:
            closing.since_seconds = (self._frames[-1].seconds + closing.seconds) / 2

    def _decode(self, gop: Gop, opening: DecodedFrame | None, *, continues: bool) -> None:
        for seconds, frame in self._decoder.frames(gop, continues=continues):
            self._heartbeat()
            if opening and abs(seconds - opening.seconds) < _CLOSEST_FRAMES_SECONDS:
                self._keep(opening)
            elif not self._frames or seconds - self._frames[-1].seconds >= _CLOSEST_FRAMES_SECONDS:
                self._keep(self._convert(seconds, frame, candidate=seconds >= self._next_candidate_seconds))

    def _keyframe(self, gop: Gop) -> DecodedFrame | None:
        """The one that closes a portion opens the next, and is not decoded again if that comes to the same thread."""
        if self._last_keyframe is None or self._last_keyframe[0] != gop.start_seconds:
            frame = self._decoder.keyframe(gop)
            self._heartbeat()
            self.lone_keyframes += frame is not None
            decoded = self._convert(max(gop.start_seconds, 0.0), frame, candidate=True) if frame else None
            self._last_keyframe = gop.start_seconds, decoded
        decoded = self._last_keyframe[1]
        return replace(decoded) if decoded else None

    def _signature(self, frame: VideoFrame) -> Pixels:
        self._heartbeat()
        self._display = self._display or Display(self._source, frame)
        return self._display.signature(frame)

    def _approximate(self, seconds: float, frame: VideoFrame) -> DecodedFrame:
        return replace(self._convert(seconds, frame, candidate=True), is_approximate=True)

    def _convert(self, seconds: float, frame: VideoFrame, *, candidate: bool) -> DecodedFrame:
        job = self._job
        signature = self._signature(frame)
        assert self._display
        picture = None
        if candidate and (job.as_copy_query or not job.span):
            picture = self._display.picture(frame, round(_PICTURE_MARGIN * job.framing.side))
        return DecodedFrame(
            seconds=seconds,
            since_seconds=seconds,
            signature=signature,
            picture=picture,
            transfer=frame.color_trc,
            grey=self._display.grey(frame) if job.as_copy_query else None,
        )

    def _keep(self, frame: DecodedFrame) -> None:
        # Damaged timestamps may run backwards; spans never do.
        if self._frames and frame.seconds <= self._frames[-1].seconds:
            return
        frame.since_seconds = max(frame.since_seconds, self._frames[-1].seconds if self._frames else 0.0)
        self._frames.append(frame)
        if frame.picture is not None:
            self._next_candidate_seconds = frame.seconds + _CANDIDATE_GAP_SECONDS

    def _close(self, start_seconds: float, end_seconds: float, closing: DecodedFrame | None, *, last: bool) -> Chunk:
        frames = [frame for frame in self._frames if frame.seconds >= start_seconds - 1e-6]
        self._frames = []
        self._next_candidate_seconds = 0.0
        if not frames:
            return Chunk(self._info(), start_seconds)
        frames[0].since_seconds = min(start_seconds, frames[0].seconds)
        if closing is None or closing.since_seconds < frames[-1].seconds:
            # A decoder in mid-GOP still holds a few frames, which open the next chunk.
            end_seconds = max(end_seconds if last else 0.0, frames[-1].seconds + 1e-3)
            closing = replace(frames[-1], seconds=end_seconds, since_seconds=end_seconds, found_cut=None)
        return make_chunk(frames, closing, self._info(), self._job)

    def _info(self) -> VideoInfo:
        source = self._source
        width, height = self._display.size if self._display else source.stated_size
        return VideoInfo(
            width=width,
            height=height,
            expected_seconds=source.expected_seconds,
            recorded_at=source.recorded_at,
            timing=source.timing,
        )
