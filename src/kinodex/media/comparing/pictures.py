"""Goes through two files' pictures once, and measures all that a verdict rests on."""

from array import array
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from kinodex.media.comparing.detail import DetailMeter, Spectra
from kinodex.media.comparing.edits import EditFinder, Edits
from kinodex.media.comparing.pairing import Frame, Pairing
from kinodex.media.comparing.planes import FrameReader, Size, halved_to, shared_size, steps_to

REACH_SECONDS = 0.4
"""How wrong the offset that was given may be. More costs time at every frame."""
_SIGNATURE_PIXELS = 4096
_REPORT_EVERY_SECONDS = 2.0


@dataclass
class FrameLog:
    """What is kept of each of one file's frames. See `Frame`."""

    columns: array[float] = field(default_factory=lambda: array("d"))

    def add(self, frame: Frame) -> None:
        self.columns.extend((frame.seconds, frame.distance, frame.partner_seconds, frame.farthest, frame.step))

    def column(self, name: str) -> NDArray[np.float64]:
        names = ("seconds", "distance", "partner_seconds", "farthest", "step")
        return np.frombuffer(self.columns).reshape(-1, len(names))[:, names.index(name)]


@dataclass(frozen=True)
class Measurements:
    logs: tuple[FrameLog, FrameLog]
    leader: int
    edits: Edits
    spectra: Spectra | None


def measure(
    readers: tuple[FrameReader, FrameReader],
    offset_seconds: float,
    leader: int,
    shared: tuple[float, float],
    *,
    until_edited: bool,
) -> Generator[float, None, Measurements]:
    """Yields how far it has got. Times are on the first file's clock, and both files show the span `shared`."""
    sizes = (readers[0].format.size, readers[1].format.size)
    readers[1].convert_to(readers[0].format.matrix)
    finder = EditFinder(sizes)
    meter = DetailMeter(sizes)
    logs = (FrameLog(), FrameLog())
    # The two meet at a size well above the signature's, so that they alias alike.
    meeting = halved_to(shared_size(sizes), 16 * _SIGNATURE_PIXELS)
    signature = halved_to(meeting, _SIGNATURE_PIXELS)
    steps = [steps_to(size, meeting) + steps_to(meeting, signature) for size in sizes]
    frames = (_frames(readers[0], steps[0], 0.0), _frames(readers[1], steps[1], -offset_seconds))
    # A change of rate moves a frame by up to half the longer interval.
    pairing = Pairing(REACH_SECONDS + readers[leader].frame_seconds / 2, signature[0] * signature[1])
    next_report = -np.inf
    for is_leader, frame in pairing.pair(frames[leader], frames[1 - leader]):
        logs[leader if is_leader else 1 - leader].add(frame)
        if frame.whole is not None and frame.partner is not None and shared[0] <= frame.seconds <= shared[1]:
            ours, theirs = (frame.partner, frame.whole) if leader else (frame.whole, frame.partner)
            planes = (readers[0].planes(ours), readers[1].planes(theirs))
            finder.add(frame.seconds, *planes)
            meter.add(planes[0].luma, planes[1].luma, is_keyframe=ours.key_frame or theirs.key_frame)
        if frame.seconds >= next_report:
            next_report = frame.seconds + _REPORT_EVERY_SECONDS
            yield frame.seconds
            if until_edited and finder.has_found_any:
                break
    return Measurements(logs=logs, leader=leader, edits=finder.finish(), spectra=meter.spectra())


def _frames(reader: FrameReader, steps: list[Size], shift_seconds: float) -> Iterator[Frame]:
    previous = None
    for seconds, whole in reader:
        # A picture that changes size in mid-stream may need a last step that the first frame did not.
        small = reader.luma(whole, steps or [reader.format.size])
        signature = small.astype(np.float32).ravel()
        signature -= 128
        frame = Frame(seconds=seconds + shift_seconds, signature=signature, whole=whole)
        if previous is not None:
            frame.step = cv2.norm(signature, previous, cv2.NORM_L2SQR) / len(signature)
        previous = signature
        yield frame
