"""Compares two files in full, and says what each holds that the other lacks."""

import math
from collections.abc import Callable, Generator, Iterator

import cv2
import numpy as np

from kinodex.media.comparing import timing
from kinodex.media.comparing.job import Comparison, ComparisonJob, ShareDone
from kinodex.media.comparing.picture_verdict import judge_picture
from kinodex.media.comparing.pictures import REACH_SECONDS, Measurements, measure
from kinodex.media.comparing.planes import FrameReader
from kinodex.media.comparing.quality import Gaps, Quality, format_advantages
from kinodex.media.comparing.sound import SoundDifferences, offset_by_sound, sound_lacking
from kinodex.media.comparing.spans import ALLOWANCE_SECONDS, when
from kinodex.media.comparing.spectrograms import Spectrogram, read_spectrograms
from kinodex.media.comparing.tracks import ExtraTrack, extra_streams, read_extra_tracks, tracks_lacking
from kinodex.media.decoding.source import Source, open_video

Interval = tuple[float, float]
Readers = tuple[FrameReader, FrameReader]
FILES = (0, 1)
_MARGIN_SECONDS = 2 * REACH_SECONDS
# Grey levels. Only frames that are decoded from the same packets err so little.
_SAME_PIXELS = 1e-3


def compare_files(job: ComparisonJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[ShareDone | Comparison]:
    # Pairs are compared side by side, and the decoders have threads of their own.
    cv2.setNumThreads(1)
    with open_video(job.path) as one, open_video(job.other_path) as other:
        comparison = yield from _Comparer(job, (one, other), heartbeat).run()
    yield comparison


class _Comparer:
    """A `file` is 0 or 1. Times are on the first file's clock, unless they are called a file's own."""

    def __init__(self, job: ComparisonJob, sources: tuple[Source, Source], heartbeat: Callable[[], None]) -> None:
        self._job = job
        self._sources = sources
        self._heartbeat = heartbeat
        self._paths = (job.path, job.other_path)
        self._found = Comparison(offset_seconds=job.offset_seconds or 0.0)
        self._sound_errors = [0, 0]

    def run(self) -> Generator[ShareDone, None, Comparison]:
        found = self._found
        sounds = [self._read_sound(file) for file in FILES]
        if self._job.offset_seconds is None:
            offset = offset_by_sound(*sounds)
            if offset is None:
                return found
            found.offset_seconds = offset
        if self._job.on_suspicion:
            self._compare_sound(sounds)
            if found.sound == "other":
                return found
        readers = (self._reader(0), self._reader(1))
        gives_up = self._job.on_suspicion and found.sound != "same"
        measured = yield from self._measure(readers, until_edited=gives_up)
        if gives_up and (measured.edits.marked or measured.edits.graded):
            found.picture = "edited"
            return found
        lags = timing.lags_by_second(measured)
        shared = self._judge_length(readers, float(np.median(lags)) if len(lags) else 0.0)
        verdict = judge_picture(measured, readers, shared)
        found.picture = verdict.agreement
        found.evidence |= verdict.evidence
        lacking_sound = self._compare_sound(sounds)
        extras = [self._read_extra_tracks(file) for file in FILES]
        for file in FILES:
            told = found.differences[file]
            if verdict.tell:
                told.append(verdict.tell(self._shift(file)))
            told += lacking_sound[file].told
            told += tracks_lacking(extras[file], extras[1 - file])
            told += format_advantages(readers[file].format, readers[1 - file].format)
            told += timing.rate_advantage(measured.logs[file], measured.logs[1 - file], shared)
        self._judge_detail(measured, readers)
        if not len(lags) and found.sound == "unknown":
            self._compare_dates()
        errors = [self._sound_errors[file] + readers[file].errors for file in FILES]
        found.damaged = (errors[0] > 0, errors[1] > 0)
        found.is_complete = True
        return found

    def _shift(self, file: int) -> float:
        """From the first file's clock to this one's."""
        return self._found.offset_seconds if file else 0.0

    def _overlap(self, file: int = 0) -> Interval:
        """On a file's own clock."""
        offset = self._found.offset_seconds
        start = max(0.0, -offset)
        end = min(self._job.durations[0], self._job.durations[1] - offset)
        return start + self._shift(file), end + self._shift(file)

    def _span_to_read(self, file: int, margin_seconds: float = _MARGIN_SECONDS) -> Interval:
        """On its own clock. A file that the other nearly covers is read whole, since sound may outlast the picture."""
        start, end = self._overlap(file)
        reaches_its_end = end + _MARGIN_SECONDS > self._job.durations[file]
        return (
            0.0 if start < _MARGIN_SECONDS else start - margin_seconds,
            math.inf if reaches_its_end else end + margin_seconds,
        )

    def _reader(self, file: int) -> FrameReader:
        span = self._span_to_read(file)
        return FrameReader(self._sources[file], span, threads=self._job.threads, heartbeat=self._heartbeat)

    def _read_sound(self, file: int) -> list[Spectrogram]:
        if not self._sources[file].container.streams.audio:
            return []
        span = (0.0, math.inf) if self._job.offset_seconds is None else self._span_to_read(file)
        with open_video(self._paths[file]) as source:
            spectrograms, self._sound_errors[file] = read_spectrograms(source, *span, self._heartbeat)
        return spectrograms

    def _read_extra_tracks(self, file: int) -> list[ExtraTrack]:
        if not extra_streams(self._sources[file]):
            return []
        with open_video(self._paths[file]) as source:
            return read_extra_tracks(source, self._heartbeat)

    def _measure(self, readers: Readers, *, until_edited: bool) -> Generator[ShareDone, None, Measurements]:
        # The one with the lower rate leads, or else the shorter.
        intervals = [reader.frame_seconds for reader in readers]
        is_same_rate = max(intervals) < timing.SAME_RATE * min(intervals)
        leader = int(np.argmin(self._job.durations) if is_same_rate else np.argmax(intervals))
        firsts = [readers[file].first_seconds - self._shift(file) for file in FILES]
        start = max(firsts)
        end = self._overlap()[1]
        # Where the leader goes on past the other's end, the offset is not yet sure enough to say where that is.
        before = start - firsts[leader]
        after = self._job.durations[leader] - self._shift(leader) - end
        shared = (start + min(before, REACH_SECONDS), end - min(after, REACH_SECONDS))
        measuring = measure(readers, self._found.offset_seconds, leader, shared, until_edited=until_edited)
        while True:
            try:
                seconds = next(measuring)
            except StopIteration as finished:
                return finished.value
            yield ShareDone(float(np.clip((seconds - start) / max(end - start, 1e-3), 0, 1)))

    def _judge_length(self, readers: Readers, lag_seconds: float) -> Interval:
        """Settles the offset, and gives the span that both show."""
        # A reader that began in mid-file has not seen its first frame.
        own_starts = [0.0 if self._span_to_read(file)[0] else readers[file].first_seconds for file in FILES]
        self._found.offset_seconds += lag_seconds
        start = max(own_starts[file] - self._shift(file) for file in FILES)
        end = self._overlap()[1]
        for file in FILES:
            before = (own_starts[file], start + self._shift(file))
            after = (end + self._shift(file), self._job.durations[file])
            if before[1] - before[0] + after[1] - after[0] > ALLOWANCE_SECONDS:
                own = [span for span in (before, after) if span[1] - span[0] > ALLOWANCE_SECONDS / 4]
                self._found.differences[file].append(f"footage {when(own)}")
        return start + abs(lag_seconds), end - abs(lag_seconds)

    def _compare_sound(self, sounds: list[list[Spectrogram]]) -> list[SoundDifferences]:
        found = self._found
        lacking = [
            sound_lacking(sounds[file], sounds[1 - file], offset, self._sound_span(file), self._heartbeat)
            for file, offset in zip(FILES, (found.offset_seconds, -found.offset_seconds), strict=True)
        ]
        agreements = {each.agreement for each in lacking}
        found.sound = "same" if "same" in agreements else "other" if "other" in agreements else "unknown"
        found.evidence["sound decibels"] = min(max(each.median_decibels for each in lacking), 99.0)
        return lacking

    def _sound_span(self, file: int) -> Interval:
        """On its own clock. Beyond the overlap it has footage of its own, which is told of anyway."""
        start, end = self._overlap(file)
        has_more_before = start > ALLOWANCE_SECONDS
        has_more_after = end < self._job.durations[file] - ALLOWANCE_SECONDS
        return start if has_more_before else 0.0, end if has_more_after else math.inf

    def _judge_detail(self, measured: Measurements, readers: Readers) -> None:
        """After the rest, since what else each holds tells which of two very close files is the copy."""
        found = self._found
        if measured.spectra is None or found.picture == "other" or max(measured.edits.errors) < _SAME_PIXELS:
            return
        quality = Quality(
            spectra=measured.spectra,
            formats=(readers[0].format, readers[1].format),
            bytes_per_frame=(readers[0].bytes_per_frame, readers[1].bytes_per_frame),
            error_levels=float(np.median(measured.edits.errors)),
        )
        found.closer_to_source = int(quality.margin(0) < 0)
        found.evidence["detail decibels"] = abs(quality.margin(0))
        found.evidence["detail error decibels"] = Gaps.of(measured.spectra).middling_error
        found.evidence["error levels"] = quality.error_levels
        if found.picture != "same":
            # A caption or a higher contrast is more detail too.
            found.closer_to_source = None
            return
        advantages: list[str | None]
        if filtering := quality.filtering():
            found.picture = "edited"
            found.closer_to_source = None
            advantages = list(filtering)
        else:
            is_source = [bool(found.differences[file]) and not found.differences[1 - file] for file in FILES]
            advantages = [quality.advantage(file, other_is_source=is_source[1 - file]) for file in FILES]
        for told, advantage in zip(found.differences, advantages, strict=True):
            if advantage:
                told.append(advantage)

    def _compare_dates(self) -> None:
        """Two silent nights from a fixed camera differ in nothing else."""
        dates = {source.recorded_at for source in self._sources}
        if len(dates - {None}) == 2:
            for told in self._found.differences:
                told.append("another time of recording")
