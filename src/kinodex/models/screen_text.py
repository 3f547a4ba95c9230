"""Finding and reading lines of text in a picture, with the PP-OCR models that RapidOCR ships."""

from typing import Any

import cv2
import numpy as np

from kinodex.arrays import Floats, Pixels
from kinodex.cores import usable_cores

# The detector's work grows with the pixels, and is most of the stage's.
_DETECTOR_PIXELS = 640 * 352
_DETECTOR_STEP = 32
LINE_HEIGHT = 48
# Upright text, as in Chinese and Japanese signs, is read on its side.
_UPRIGHT_SHAPE = 1.5
_WIDEST_LINE = 2400


class TextReader:
    def __init__(self) -> None:
        from rapidocr import EngineType, RapidOCR

        self._engine = RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.use_cls": False,
                "Global.use_preprocess_img": False,
                "Global.use_vertical_padding": False,
                "Det.engine_type": EngineType.OPENVINO,
                "Det.limit_type": "max",
                "Det.limit_side_len": 4096,
                "Rec.engine_type": EngineType.OPENVINO,
                # Shorter lines are padded to this width.
                "Rec.rec_img_shape": [3, LINE_HEIGHT, 2 * LINE_HEIGHT],
                "EngineConfig.openvino.inference_num_threads": usable_cores(),
                # The decoder shares these cores.
                "EngineConfig.openvino.enable_cpu_pinning": False,
            }
        )

    def find(self, picture: Pixels) -> list[Floats]:
        """Each line's corners [4, 2] in pixels, clockwise from the top left. Lines are in reading order."""
        small = for_detector(picture)
        corners = getattr(self._engine(_bgr(small), use_det=True, use_rec=False), "boxes", None)
        if corners is None:
            return []
        scale = np.divide(picture.shape[1::-1], small.shape[1::-1])
        return list((corners * scale).astype(np.float32))

    def read(self, line: Pixels) -> tuple[str, float]:
        """The text of what `cut_out` gave, and how sure that is from 0 to 1."""
        answer = self._engine(_bgr(line), use_det=False, use_rec=True)
        if not getattr(answer, "txts", None):
            return "", 0.0
        return answer.txts[0].strip(), float(answer.scores[0])


def for_detector(picture: Pixels) -> Pixels:
    height, width = picture.shape[:2]
    # Small footage is enlarged, but to no more than twice its size.
    scale = min((_DETECTOR_PIXELS / (width * height)) ** 0.5, 2)
    size = [max(round(side * scale / _DETECTOR_STEP), 1) * _DETECTOR_STEP for side in (width, height)]
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC))


def cut_out(picture: Pixels, corners: Floats) -> Pixels:
    """A line, level and `LINE_HEIGHT` high."""
    width, height = np.maximum(np.linalg.norm(corners[[1, 3]] - corners[0], axis=1), 1).round().astype(int).tolist()
    level = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    matrix = cv2.getPerspectiveTransform(corners, level)
    line: Any = cv2.warpPerspective(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if height >= _UPRIGHT_SHAPE * width:
        line = np.rot90(line)
    scale = LINE_HEIGHT / line.shape[0]
    size = (min(max(round(line.shape[1] * scale), 1), _WIDEST_LINE), LINE_HEIGHT)
    return np.asarray(cv2.resize(line, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC))


def _bgr(picture: Pixels) -> Pixels:
    return np.ascontiguousarray(picture[..., ::-1])
