"""From a file or folder to a data set, by telling which layout it has."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.evaluation import public
from kinodex.evaluation.datasets import Captioned, Copies, find_videos
from kinodex.evaluation.own import read_own
from kinodex.files.scan import videos_below
from kinodex.files.storage import PathLike
from kinodex.text import read_text

Reader = Callable[[Path], Captioned | Copies]
_KNOWN = "MSR-VTT, MSVD, VATEX, DiDeMo, ActivityNet Captions, LSMDC, CC_WEB_VIDEO, VCDB or FIVR-200K"
# What stands for a folder that holds it, best first.
_MAIN_FILES = (
    f"{public.MSRVTT_TEST} {public.MSRVTT_DATA} raw-captions.pkl testing_label.json vatex_data.json vatex*.json "
    "test_data.json val_1.json LSMDC16_challenge_1000_publictect.csv cc_web_video.pickle annotation.json annotation "
    "captions.jsonl captions.csv captions.tsv"
).split()
_BY_KEY: dict[str, Reader] = {
    "timestamps": public.activitynet,
    "enCap": public.vatex,
    "times": public.didemo,
    "caption": public.msvd,
    **dict.fromkeys(("ND", "DS", "CS", "IS"), public.fivr),
}


def main_file(dataset: PathLike) -> Path | None:
    """None for a folder that holds no annotations."""
    path = Path(os.path.abspath(os.path.expanduser(dataset)))
    if not os.fspath(dataset) or not path.exists():
        raise KinodexError(f"{dataset} does not exist. Check its spelling.")
    if not path.is_dir():
        return path
    return next((found[0] for name in _MAIN_FILES if (found := sorted(path.glob(name)))), None)


def read_dataset(dataset: PathLike, videos: PathLike | None = None) -> Captioned | Copies:
    """Videos are looked for below `videos`, or else beside the annotations."""
    if (file := main_file(dataset)) is None:
        raise KinodexError(f"{dataset} holds no captions.csv, captions.jsonl, or files of {_KNOWN}. Name the file.")
    folder = None if videos is None else Path(os.path.abspath(os.path.expanduser(videos)))
    if folder and not folder.is_dir():
        raise KinodexError(f"{videos} is not a folder. Give --videos the one that holds the videos.")
    if (reader := _reader_for(file)) is None:
        return read_own(file, folder)
    try:
        found = reader(file)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise KinodexError(f"{file} or a file beside it departs from its layout: {error!r}.") from error
    paths = find_videos(found.videos(), folder or file.parent)
    if isinstance(found, Copies):
        # Whatever else is there is a distractor.
        named = set(paths.values())
        others = [path for path in videos_below(os.path.realpath(folder or file.parent)) if path not in named]
        return replace(found, gallery=found.gallery + others, paths=paths | {path: path for path in others})
    return replace(found, paths=paths)


def _reader_for(file: Path) -> Reader | None:
    """None for a table of the user's own."""
    suffix = file.suffix.lower()
    if file.is_dir():
        return public.vcdb
    if suffix in (".pkl", ".pickle"):
        data = public.read_pickle(file)
        return public.cc_web_video if isinstance(data, dict) and "ground_truth" in data else public.msvd
    if file.name.startswith("LSMDC"):
        return public.lsmdc
    lines = read_text(file).lstrip().lower().split("\n", 2)
    if suffix != ".json" or (lines[0].startswith("{") and '"video"' in lines[0] and lines[0].rstrip().endswith("}")):
        return public.msrvtt_1ka if "video_id" in lines[0] and "sentence" in lines[0] else None
    data = public.read_json(file)
    if isinstance(data, dict) and "sentences" in data:
        return public.msrvtt_full
    first = (
        next(iter(data.values() if isinstance(data, dict) else data), None) if isinstance(data, dict | list) else None
    )
    keys = set(first) if isinstance(first, dict) and not {"video", "caption"} <= first.keys() else set()
    if reader := next((reader for key, reader in _BY_KEY.items() if key in keys), None):
        return reader
    raise KinodexError(f"Line 1 of {file} begins no layout of {_KNOWN}. Give CSV or JSON Lines with video and caption.")
