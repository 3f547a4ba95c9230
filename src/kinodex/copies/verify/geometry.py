"""Guesses at where a source's picture lies in a copy's frame.

A transform is a 3x3 homography from the source's frame to the copy's, both measured from 0 to 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import cv2
import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.media.types import Box

Transform = NDArray[np.float64]

# Features are found in pictures of this many pixels, up to so many in each. More find smaller insets, and cost time.
_LARGEST_AREA = 400 * 300
_KEYPOINTS = 500
_SKETCH_SIDE = 32
# Lower offers more whole-frame guesses, each of which costs an alignment.
_LEAST_SKETCH_CORRELATION = 0.5
# Lowe's ratio, a little looser than his 0.8 because thumbnails are small.
_RATIO_TEST = 0.85
# Features that must agree to within a share of the frame. Fewer let chance propose transforms.
_LEAST_INLIERS = 7
_INLIER_DISTANCE = 0.012
# A corner that moves by a smaller share of the frame is within the error of a fit.
_REFRAMED = 0.08
_TURN = np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1.0]])
_MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1.0]])
# A SIFT descriptor is 4 x 4 cells of 8 directions. A mirror reverses the rows of cells, and the directions.
_MIRRORED_DESCRIPTOR = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])


@dataclass(kw_only=True)
class Still:
    """A grey picture of the part `box` of a frame. `aspect` is that part's width over its height, as shown."""

    grey: Pixels
    box: Box
    aspect: float

    @property
    def to_frame(self) -> Transform:
        left, top, right, bottom = self.box
        return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])

    @property
    def frame_aspect(self) -> float:
        return float(self.aspect * self.to_frame[1, 1] / self.to_frame[0, 0])

    @cached_property
    def sketch(self) -> Floats:
        """Its coarse edges, at unit length."""
        small = cv2.resize(self.grey, (_SKETCH_SIDE,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
        edges = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 4)
        return edges / (np.linalg.norm(edges) + 1e-6)

    @cached_property
    def features(self) -> tuple[Floats, Floats]:
        """Points [count, 2] from 0 to 1, and their RootSIFT descriptors [count, 128]."""
        area = min(self.grey.size, _LARGEST_AREA)
        width = max(round((area * self.aspect) ** 0.5), 8)
        height = max(round((area / self.aspect) ** 0.5), 8)
        size = (width, height)
        picture = cv2.resize(self.grey, size, interpolation=cv2.INTER_AREA)
        keypoints, descriptors = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.015).detectAndCompute(picture, None)
        if not keypoints:
            return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
        points = (np.asarray(cv2.KeyPoint.convert(keypoints)) + 0.25) / np.array(size, np.float32)
        return points, np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))


def transforms(source: Still, copy: Still) -> Iterator[Transform]:
    """Cheapest first."""
    for guess in (_whole_picture, _by_features):
        transform = guess(source, copy)
        if transform is not None:
            yield copy.to_frame @ transform @ np.linalg.inv(source.to_frame)


def edits_in(transform: Transform) -> list[str]:
    """What it does to a picture, in plain words."""
    corners = moved(_CORNERS, transform)
    across = corners[1] - corners[0]
    down = corners[3] - corners[0]
    edits = []
    if across[0] * down[1] < across[1] * down[0]:
        edits.append("mirrored")
    # Each side is turned as far as the other, unless a mirror accounts for one of them.
    if min(abs(np.arctan2(across[1], across[0])), abs(np.arctan2(down[0], down[1]))) > _REFRAMED:
        edits.append("turned")
    if np.abs(np.sort(corners, axis=0) - np.sort(_CORNERS, axis=0)).max() > _REFRAMED:
        edits.append("reframed")
    return edits


def moved(points: NDArray[np.float64], transform: Transform) -> NDArray[np.float64]:
    return np.asarray(cv2.perspectiveTransform(points[None], transform)[0], np.float64)


def _whole_picture(source: Still, copy: Still) -> Transform | None:
    """The picture fills the frame, perhaps turned or mirrored. This survives blur that leaves no features."""
    best = _LEAST_SKETCH_CORRELATION
    transform = None
    for mirror, sketch in ((np.eye(3), source.sketch), (_MIRROR, source.sketch[:, ::-1])):
        for turns in range(4):
            correlation = float((np.rot90(sketch, -turns) * copy.sketch).sum())
            if correlation > best:
                best = correlation
                transform = np.linalg.matrix_power(_TURN, turns) @ mirror
    return transform


def _by_features(source: Still, copy: Still) -> Transform | None:
    inliers, transform = max(
        (agreeing_features(source, copy, mirrored=each) for each in (False, True)), key=itemgetter(0)
    )
    return transform if inliers >= _LEAST_INLIERS else None


def agreeing_features(source: Still, copy: Still, *, mirrored: bool = False) -> tuple[int, Transform | None]:
    """How many features one plausible transform accounts for, and that transform."""
    points, descriptors = source.features
    copy_points, copy_descriptors = copy.features
    if min(len(points), len(copy_points)) < _LEAST_INLIERS:
        return 0, None
    likeness = (descriptors[:, _MIRRORED_DESCRIPTOR] if mirrored else descriptors) @ copy_descriptors.T
    rows = np.arange(len(points))
    nearest = likeness.argmax(axis=1)
    mutual = likeness.argmax(axis=0)[nearest] == rows
    best = likeness[rows, nearest]
    likeness[rows, nearest] = -1
    good = mutual & (1 - best < _RATIO_TEST**2 * (1 - likeness.max(axis=1)))
    # SIFT repeats a point for each of its directions.
    pairs = np.unique(np.hstack([points[good], copy_points[nearest[good]]]), axis=0)
    return _fit(pairs[:, :2].copy(), pairs[:, 2:].copy()) if len(pairs) >= _LEAST_INLIERS else (0, None)


def _fit(points: Floats, copy_points: Floats) -> tuple[int, Transform | None]:
    affine, inliers = cv2.estimateAffine2D(points, copy_points, ransacReprojThreshold=_INLIER_DISTANCE, maxIters=500)
    if affine is None:
        return 0, None
    most, least = np.linalg.svd(affine[:, :2], compute_uv=False)
    is_plausible = least > 0.15 and most < 6 and most < 5 * least
    # Features along one line, as in a caption, say nothing of the rest of the frame.
    spread = np.linalg.svd(np.cov(points[inliers.ravel() > 0].T), compute_uv=False)[1] ** 0.5
    return (int(inliers.sum()), np.vstack([affine, [0, 0, 1]])) if is_plausible and spread > 0.03 else (0, None)
