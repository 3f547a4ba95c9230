"""Finding faces with YuNet (Wu et al. 2023), and telling them apart with SFace (Zhong et al. 2021)."""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from kinodex.arrays import Floats, Pixels
from kinodex.errors import KinodexError
from kinodex.media.types import Box
from kinodex.models import downloads
from kinodex.models.openvino.cpu import CpuGraph, unit

FOLDER_VARIABLE = "KINODEX_FACE_MODELS"
_REPOSITORIES = {
    "opencv/face_detection_yunet": "face_detection_yunet_2023mar_int8bq.onnx",
    "opencv/face_recognition_sface": "face_recognition_sface_2021dec_int8bq.onnx",
}
_WIDE_CANVAS = (640, 384)
_STRIDES = (8, 16, 32)
_LEAST_SCORE = 0.7
_MOST_OVERLAP = 0.3
ALIGNED_SIDE = 112
# Of SFace's output. A clear face gives about 12.
_LEAST_LENGTH = 5.5
_BLUR_CELLS = (3, 4, 5, 6, 7, 8, 10, 12)
# Where SFace wants the eyes, the tip of the nose and the corners of the mouth, as x + iy.
_ALIGNED_LANDMARKS = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)


class DetectedFace(NamedTuple):
    box: Box
    score: float
    landmarks: Any
    """Five places in the picture's pixels, as x + iy."""
    side: float
    """The geometric mean of its width and height, in pixels."""


def model_files() -> list[Path]:
    """The detector's and the recogniser's, downloaded unless they are on this machine."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder:
        return [_in_folder(Path(folder).expanduser(), repository) for repository in _REPOSITORIES]
    return [_downloaded(repository) for repository in _REPOSITORIES]


def _in_folder(folder: Path, repository: str) -> Path:
    """The same weights in float32 serve too."""
    name = _REPOSITORIES[repository]
    for each in (name, name.replace("_int8bq", "")):
        if (folder / each).is_file():
            return folder / each
    raise KinodexError(
        f"{FOLDER_VARIABLE} is {folder}, which has no {name}. "
        f"Run `hf download {repository} {name} --local-dir {folder}`."
    )


def _downloaded(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    downloads.bound_timeouts()
    name = _REPOSITORIES[repository]
    try:
        cached = try_to_load_from_cache(repository, name)
        file = Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # The hub's errors and those of its HTTP client share no narrower base.
        wanted = " and ".join(f"{file} from {source}" for source, file in _REPOSITORIES.items())
        raise KinodexError(
            f"Cannot download the face model {repository} ({type(error).__name__}). Check the connection, "
            f"or put {wanted} in a folder and set {FOLDER_VARIABLE} to it."
        ) from error
    downloads.mend(file.parent)
    return file


def read_models() -> list[Any]:
    """Reading is quick, so it also serves to find a damaged file before any long work."""
    import openvino

    core = openvino.Core()
    models = []
    for file in model_files():
        try:
            models.append(core.read_model(file))
        except RuntimeError as error:
            raise KinodexError(f"The face model {file} cannot be read. Download it again.") from error
    return models


class FaceModels:
    def __init__(self) -> None:
        from openvino.passes import ConstantFolding, Manager

        self._detector_model, recogniser = read_models()
        # With several streams, OpenVINO 2026.5 gives wrong answers for block-quantised weights that it unpacks itself.
        passes = Manager()
        passes.register_pass(ConstantFolding())
        passes.run_passes(self._detector_model)
        passes.run_passes(recogniser)
        # The file lists some of its weights as inputs, which nothing reads.
        for unused in recogniser.get_parameters()[1:]:
            recogniser.remove_parameter(unused)
        self._recogniser = CpuGraph(recogniser, "f32")
        self._detector = cache(self._compile_detector)
        self._featureless = unit(unit(self._features(_blurs())).mean(axis=0))

    def detect(self, picture: Pixels, share: float = 1.0) -> list[DetectedFace]:
        """Largest first. The picture is scaled to fill this `share` of the detector's width or height."""
        height, width = picture.shape[:2]
        canvas_size = _WIDE_CANVAS if width >= height else _WIDE_CANVAS[::-1]
        scale = share * min(canvas_size[0] / width, canvas_size[1] / height)
        small = _scaled(picture, scale)
        canvas = np.zeros((canvas_size[1], canvas_size[0], 3), np.float32)
        canvas[: small.shape[0], : small.shape[1]] = small[..., ::-1]
        (outputs,) = self._detector(canvas_size)([[canvas.transpose(2, 0, 1)]])
        scores, centres, sizes, landmarks = _candidates(outputs, canvas_size[0])
        corners = (centres - sizes / 2) / scale
        sizes = sizes / scale
        boxes = np.stack([corners.real, corners.imag, sizes.real, sizes.imag], axis=1).tolist()
        faces = []
        for at in cv2.dnn.NMSBoxes(boxes, scores.tolist(), _LEAST_SCORE, _MOST_OVERLAP):
            left, top, across, down = boxes[at]
            box = (left / width, top / height, (left + across) / width, (top + down) / height)
            side = (across * down) ** 0.5
            faces.append(DetectedFace(box=box, score=float(scores[at]), landmarks=landmarks[at] / scale, side=side))
        return sorted(faces, key=lambda face: -face.side)

    def encode(self, aligned_faces: list[Pixels]) -> list[Floats | None]:
        """Unit vectors, or None for what SFace sees no face in, such as a dog or a smear.

        Unclear faces all resemble a mere blur, and so one another. That direction is taken out.
        """
        features = self._features(aligned_faces)
        vectors = unit(features - np.outer(features @ self._featureless, self._featureless))
        lengths = np.linalg.norm(features, axis=1)
        return [vector if length >= _LEAST_LENGTH else None for vector, length in zip(vectors, lengths, strict=True)]

    def _features(self, aligned_faces: list[Pixels]) -> Floats:
        answers = self._recogniser([[face.transpose(2, 0, 1).astype(np.float32)] for face in aligned_faces])
        return np.array([outputs[0] for outputs in answers], np.float32)

    def _compile_detector(self, canvas_size: tuple[int, int]) -> CpuGraph:
        model = self._detector_model.clone()
        model.reshape([1, 3, canvas_size[1], canvas_size[0]])
        return CpuGraph(model, "f32", for_one_input=True)


def _blurs() -> list[Pixels]:
    """Smooth grey noise. The legacy generator's stream is frozen, so it is the same on every machine."""
    random = np.random.RandomState(0)
    noises = (random.randint(40, 216, (cells, cells, 1)).astype(np.uint8).repeat(3, axis=2) for cells in _BLUR_CELLS)
    return [np.asarray(cv2.resize(noise, (ALIGNED_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)) for noise in noises]


def _candidates(outputs: Any, canvas_width: int) -> list[Any]:
    """Scores, centres, sizes and landmarks, with places as x + iy.

    YuNet gives class scores for each of its three strides, then objectness, boxes and landmarks, in units of a cell.
    """
    parts = []
    for level, stride in enumerate(_STRIDES):
        classes, objectness, boxes, landmarks = outputs[level :: len(_STRIDES)]
        scores = np.sqrt(classes.clip(0, 1) * objectness.clip(0, 1))[:, 0]
        kept = np.flatnonzero(scores >= _LEAST_SCORE)
        rows, columns = np.divmod(kept, canvas_width // stride)
        cells = columns + 1j * rows
        centres = cells + boxes[kept, 0] + 1j * boxes[kept, 1]
        sizes = np.exp(boxes[kept, 2]) + 1j * np.exp(boxes[kept, 3])
        places = cells[:, None] + landmarks[kept, ::2] + 1j * landmarks[kept, 1::2]
        parts.append((scores[kept], centres * stride, sizes * stride, places * stride))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def aligned(picture: Pixels, face: DetectedFace) -> Pixels:
    """The face [112, 112, 3], turned and scaled so that its landmarks lie nearest to where SFace wants them."""
    centre = face.landmarks.mean()
    offsets = face.landmarks - centre
    turn = np.vdot(offsets, _ALIGNED_LANDMARKS) / np.vdot(offsets, offsets)
    shift = _ALIGNED_LANDMARKS.mean() - turn * centre
    # A large face is warped at about its own size and then shrunk, since warping alone would alias.
    factor = max(round(1 / abs(turn)), 1)
    matrix = factor * np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return _scaled(cv2.warpAffine(picture, matrix, (factor * ALIGNED_SIDE,) * 2), 1 / factor)


def _scaled(picture: Any, scale: float) -> Pixels:
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR))
