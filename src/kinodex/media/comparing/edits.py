"""Tells an edit from the noise of compression, in pairs of frames that show the same instant.

Compression errs a little everywhere, and keeps local means. An edit errs a lot in one place, or one way everywhere. So
each measure is taken against the same pair's usual error, and a good copy hides less than a poor one does.
"""

from collections import Counter
from dataclasses import dataclass, field

import cv2
import numpy as np

from kinodex.arrays import Floats
from kinodex.media.comparing.planes import Planes, Size, halved_to, resized, shared_size

# Larger frames are halved to this. More would show smaller marks, and cost more than decoding does.
_MOST_PIXELS = 960 * 540
# Grey levels of error that any pair may have, so that a near-perfect copy is not held to a perfect standard.
_LEAST_ERROR = 0.7
# Each limit below is about 1.5 times the most that plain re-encodes of real clips reach. A lower one finds fainter
# edits, and calls more re-encodes edited. First, in multiples of the usual error: a cell's, and its loss of contrast.
_MARK = 4.2
_SMUDGE = 1.7
# Of a cell's error over two seconds, in which compression's averages out and a watermark's does not.
_LASTING_MARK = 5.0
# In levels: the part of the error that a change of tone, of colour, or of light across the frame would explain.
_LUMA_GRADE = 1.5
_CHROMA_GRADE = 0.7
# In levels of chroma, of one patch.
_TINT = 9.0
# In pixels. Scalers disagree about where a picture's edge lies by up to one.
_REFRAMING = 0.9
_WINDOW_PAIRS = 8
_COLOUR_GRID = (32, 20)
_COLOUR_PLACES = np.stack(np.meshgrid(*(np.linspace(-1, 1, side) for side in _COLOUR_GRID))).reshape(2, -1)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass
class Edits:
    """When each kind was seen."""

    marked: list[float] = field(default_factory=list)
    graded: list[float] = field(default_factory=list)
    shifts: list[float] = field(default_factory=list)
    """How far the frame's edges have moved, every two seconds, as a share of the limit."""
    places: Counter[str] = field(default_factory=Counter)
    errors: list[float] = field(default_factory=list)
    """Each pair's usual error, in grey levels."""
    peaks: dict[str, float] = field(default_factory=dict)
    """The highest of each measure, as a share of its limit."""


@dataclass(frozen=True)
class _FramePair:
    seconds: float
    marks: Floats
    """Each cell's error, as a share of the limit."""
    difference: Floats
    contrast: Floats
    colours: Floats
    """[2 files, 3 planes, patches]"""


class EditFinder:
    def __init__(self, sizes: tuple[Size, Size]) -> None:
        self._size = halved_to(shared_size(sizes), _MOST_PIXELS)
        self._window: list[_FramePair] = []
        self._previous: _FramePair | None = None
        self._edits = Edits()

    def add(self, seconds: float, ours: Planes, theirs: Planes) -> None:
        shown = [resized(planes.luma, self._size) for planes in (ours, theirs)]
        difference: np.ndarray = cv2.GaussianBlur(cv2.subtract(shown[0], shown[1], dtype=cv2.CV_32F), (5, 5), 1.0)
        errors = _root_mean_squares(difference)
        one, other = (cv2.pyrDown(luma).astype(np.float32) for luma in shown)
        contrasts = [_root_mean_squares(luma - cv2.blur(luma, (5, 5)), halvings=2) for luma in (one, other)]
        contrast = np.minimum(*contrasts)
        busy = contrast >= np.partition(contrast, int(0.7 * contrast.size), axis=None)[int(0.7 * contrast.size)]
        usual = float(np.sort(errors[busy])[busy.sum() // 2])
        # Scalers and a fraction of a pixel's shift err most at the strongest edges.
        marks = errors / (usual + _LEAST_ERROR + 0.06 * contrast) / _MARK
        smudges = np.abs(contrasts[0] - contrasts[1]) / (usual + _LEAST_ERROR + 0.1 * np.maximum(*contrasts)) / _SMUDGE
        colours = np.array([_colours(luma, planes) for luma, planes in zip((one, other), (ours, theirs), strict=True)])
        pair = _FramePair(
            seconds, np.maximum(marks, smudges), difference=difference, contrast=contrast, colours=colours
        )
        self._edits.errors.append(usual)
        if not self._window:
            self._edits.shifts.append(_shift_pixels(one, other) / _REFRAMING)
        self._find_passing_mark(pair)
        self._window.append(pair)
        if len(self._window) == _WINDOW_PAIRS:
            self._close_window()

    @property
    def has_found_any(self) -> bool:
        return bool(self._edits.marked or self._edits.graded)

    def finish(self) -> Edits:
        if len(self._window) > 1:
            self._close_window()
        return self._edits

    def _find_passing_mark(self, pair: _FramePair) -> None:
        """Two pairs running must show it in about one place, unless it is glaring, as one that moves must be."""
        previous = self._previous
        self._previous = pair
        if previous is None:
            return
        twice = np.minimum(pair.marks, np.maximum(cv2.dilate(previous.marks, _NEIGHBOURS), previous.marks.max() / 2))
        if self._exceeds("mark", float(twice.max())):
            self._note_mark([previous.seconds, pair.seconds], twice)

    def _close_window(self) -> None:
        times = [pair.seconds for pair in self._window]
        usual = float(np.median(self._edits.errors[-len(times) :]))
        lasting = _root_mean_squares(np.mean([pair.difference for pair in self._window], axis=0))
        contrast = np.mean([pair.contrast for pair in self._window], axis=0)
        lasting /= (np.quantile(lasting, 0.85) + _LEAST_ERROR + 0.04 * contrast) * _LASTING_MARK
        # A mark that has been seen already has been timed more closely than this would.
        is_unmarked = not self._edits.marked or self._edits.marked[-1] < times[0]
        if self._exceeds("lasting mark", float(lasting.max())) and is_unmarked:
            self._note_mark(times, lasting)
        colours = np.array([pair.colours for pair in self._window])
        tints = np.abs(colours[:, 0, 1:] - colours[:, 1, 1:]).max(axis=1)
        tint = np.minimum(tints[1:], tints[:-1]).max(axis=0).reshape(_COLOUR_GRID[::-1]) / (_TINT + 4 * usual)
        if self._exceeds("tint", float(tint.max())) and is_unmarked:
            self._note_mark(times, tint)
        luma, blue, red = _explained_levels(colours)
        if self._exceeds("luma grade", luma / _LUMA_GRADE) | self._exceeds(
            "chroma grade", max(blue, red) / (_CHROMA_GRADE + 0.12 * min(usual, 3) ** 2)
        ):
            self._edits.graded += times
        self._window = []

    def _note_mark(self, times: list[float], strengths: Floats) -> None:
        self._edits.marked += times
        row, column = np.array(np.unravel_index(strengths.argmax(), strengths.shape)) * 3 // strengths.shape
        place = f"{('top', '', 'bottom')[row]} {('left', '', 'right')[column]}".strip()
        self._edits.places[place or "centre"] += 1

    def _exceeds(self, measure: str, share_of_limit: float) -> bool:
        self._edits.peaks[measure] = max(self._edits.peaks.get(measure, 0.0), round(share_of_limit, 2))
        return share_of_limit > 1


def _root_mean_squares(values: np.ndarray, halvings: int = 3) -> Floats:
    """Of each cell of 8 x 8 pixels, or of 4 x 4 in a picture that is already halved."""
    means = cv2.multiply(values, values)
    for _ in range(halvings):
        means = cv2.resize(means, ((means.shape[1] + 1) // 2, (means.shape[0] + 1) // 2))
    return np.sqrt(means, dtype=np.float32)


def _colours(half_luma: Floats, planes: Planes) -> Floats:
    twice = (2 * _COLOUR_GRID[0], 2 * _COLOUR_GRID[1])
    small = cv2.merge([resized(plane, twice).astype(np.float32) for plane in (half_luma, planes.blue, planes.red)])
    return np.asarray(cv2.resize(small, _COLOUR_GRID), np.float32).reshape(-1, 3).T - 128


def _explained_levels(colours: Floats) -> list[float]:
    """For each plane, the size of the best smooth account of its error, from [pairs, files, planes, patches]."""
    by_file = colours.transpose(1, 2, 0, 3).reshape(2, 3, -1)
    luma, blue, red = by_file.mean(axis=0) / 64
    across, down = np.tile(_COLOUR_PLACES, len(colours))
    terms = np.stack([np.ones_like(luma), luma, luma**2, blue, red, across**2 + down**2])
    fitted = np.linalg.lstsq(terms @ terms.T, terms @ (by_file[0] - by_file[1]).T)[0]
    return np.sqrt(np.square(fitted.T @ terms).mean(axis=1)).tolist()


def _shift_pixels(one: Floats, other: Floats) -> float:
    """How far a corner moves under the affine map that best explains the difference, by one step of Lucas-Kanade.

    The pictures are at half size, which lets that one step reach further. The answer is at full size.
    """
    small = (one, other)
    height, width = small[0].shape
    stride = max(width // 80, 1)
    mean = (small[0] + small[1]) / 2
    slopes = [cv2.Sobel(mean, -1, *order, scale=1 / 8)[::stride, ::stride].ravel() for order in ((1, 0), (0, 1))]
    across, down = np.meshgrid(np.linspace(-1, 1, width)[::stride], np.linspace(-1, 1, height)[::stride])
    places = np.stack([np.ones(across.size), across.ravel(), down.ravel()]).astype(np.float32)
    terms = np.vstack([slopes[0] * places, slopes[1] * places])
    # Clipped, so that a caption does not pass for a shift; and damped, so that a flat picture stays where it is.
    error = (small[0] - small[1])[::stride, ::stride].ravel()
    weights = np.minimum(1, 4 * (np.abs(error).mean() + 0.1) / (np.abs(error) + 1e-3)) ** 2
    weighted = terms * weights
    affine = np.linalg.solve(weighted @ terms.T + 0.2 * len(error) * np.eye(6), weighted @ error)
    return 2 * float(np.abs(affine.reshape(2, 3)).sum(axis=1).max())
