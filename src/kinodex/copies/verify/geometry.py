"""Guesses at where a source's picture lies in a copy's frame.

A transform is a 3x3 homography from the source's frame to the copy's, both measured from 0 to 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.media.types import Box

Transform = NDArray[np.float64]

_LARGEST_AREA = 400 * 300
_SKETCH_SIDE = 32
_LEAST_SKETCH_CORRELATION = 0.5
_KEYPOINTS = 500
_RATIO_TEST = 0.85
_LEAST_INLIERS = 7
_INLIER_DISTANCE = 0.012
_TURN = np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1.0]])
_MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1.0]])
# A SIFT descriptor is 4 x 4 cells of 8 directions. A mirror reverses the rows of cells, and the directions.
_MIRRORED_DESCRIPTOR = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])


@dataclass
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
        size = max(round((area * self.aspect) ** 0.5), 8), max(round((area / self.aspect) ** 0.5), 8)
        picture = cv2.resize(self.grey, size, interpolation=cv2.INTER_AREA)
        keypoints, descriptors = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.015).detectAndCompute(picture, None)
        if not keypoints:
            return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
        points = (np.asarray(cv2.KeyPoint.convert(keypoints)) + 0.25) / np.array(size, np.float32)
        return points, np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))


def transforms(source: Still, copy: Still) -> Iterator[Transform]:
    """Cheapest first."""
    for guess in (_whole_picture, _by_features):
        if (transform := guess(source, copy)) is not None:
            yield copy.to_frame @ transform @ np.linalg.inv(source.to_frame)


def moved(points: NDArray[np.float64], transform: Transform) -> NDArray[np.float64]:
    return np.asarray(cv2.perspectiveTransform(points[None], transform)[0], np.float64)


def _whole_picture(source: Still, copy: Still) -> Transform | None:
    """The picture fills the frame, perhaps turned or mirrored. This survives blur that leaves no features."""
    best, transform = _LEAST_SKETCH_CORRELATION, None
    for mirror, sketch in ((np.eye(3), source.sketch), (_MIRROR, source.sketch[:, ::-1])):
        for turns in range(4):
            if (correlation := float((np.rot90(sketch, -turns) * copy.sketch).sum())) > best:
                best, transform = correlation, np.linalg.matrix_power(_TURN, turns) @ mirror
    return transform


def _by_features(source: Still, copy: Still) -> Transform | None:
    (points, descriptors), (copy_points, copy_descriptors) = source.features, copy.features
    if min(len(points), len(copy_points)) < _LEAST_INLIERS:
        return None
    most, transform = _LEAST_INLIERS - 1, None
    for mirrored in (False, True):
        likeness = (descriptors[:, _MIRRORED_DESCRIPTOR] if mirrored else descriptors) @ copy_descriptors.T
        rows, nearest = np.arange(len(points)), likeness.argmax(axis=1)
        mutual, best = likeness.argmax(axis=0)[nearest] == rows, likeness[rows, nearest]
        likeness[rows, nearest] = -1
        good = mutual & (1 - best < _RATIO_TEST**2 * (1 - likeness.max(axis=1)))
        # SIFT repeats a point for each of its directions.
        pairs = np.unique(np.hstack([points[good], copy_points[nearest[good]]]), axis=0)
        if len(pairs) > most and (fit := _fit(pairs[:, :2].copy(), pairs[:, 2:].copy())) and fit[0] > most:
            most, transform = fit
    return transform


def _fit(points: Floats, copy_points: Floats) -> tuple[int, Transform] | None:
    affine, inliers = cv2.estimateAffine2D(points, copy_points, ransacReprojThreshold=_INLIER_DISTANCE, maxIters=500)
    if affine is None:
        return None
    stretches = np.linalg.svd(affine[:, :2], compute_uv=False)
    plausible = stretches[1] > 0.15 and stretches[0] < 6 and stretches[0] < 5 * stretches[1]
    # Features along one line, as in a caption, say nothing of the rest of the frame.
    spread = np.linalg.svd(np.cov(points[inliers.ravel() > 0].T), compute_uv=False)[1] ** 0.5
    return (int(inliers.sum()), np.vstack([affine, [0, 0, 1]])) if plausible and spread > 0.03 else None
