"""From a file or folder to a data set, by telling which layout it has."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.evaluation import copy_benchmarks, public_sets
from kinodex.evaluation.annotation_files import read_json, read_pickle
from kinodex.evaluation.datasets import Captioned, CopyBenchmark, find_videos
from kinodex.evaluation.own_table import read_own
from kinodex.files.scan import videos_below
from kinodex.files.storage import PathLike
from kinodex.text import read_text

Reader = Callable[[Path], Captioned | CopyBenchmark]
_KNOWN = "MSR-VTT, MSVD, VATEX, DiDeMo, ActivityNet Captions, Charades-STA, LSMDC, CC_WEB_VIDEO, VCDB or FIVR-200K"
# What stands for a folder that holds it, best first.
_MAIN_FILES = (
    public_sets.MSRVTT_TEST,
    public_sets.MSRVTT_DATA,
    "raw-captions.pkl",
    "testing_label.json",
    "vatex_data.json",
    "vatex*.json",
    "test_data.json",
    "val_1.json",
    "LSMDC16_challenge_1000_publictect.csv",
    "cc_web_video.pickle",
    "vcdb.pickle",
    public_sets.HANET_CAPTIONS,
    f"annotation/RET/{public_sets.HANET_CAPTIONS}",
    "annotation.json",
    "annotation",
    "captions.jsonl",
    "captions.csv",
    "captions.tsv",
    "charades_sta_test.txt",
    "charades_sta_*.txt",
)
_BY_KEY: dict[str, Reader] = {
    "timestamps": public_sets.activitynet,
    "enCap": public_sets.vatex,
    "times": public_sets.didemo,
    "caption": public_sets.msvd,
    **dict.fromkeys(("ND", "DS", "CS", "IS"), copy_benchmarks.fivr),
}


def main_file(dataset: PathLike) -> Path | None:
    """None for a folder that holds no annotations."""
    path = Path(os.path.abspath(os.path.expanduser(dataset)))
    if not os.fspath(dataset) or not path.exists():
        raise KinodexError(f"{dataset} does not exist. Check its spelling.")
    if not path.is_dir():
        return path
    return next((file for name in _MAIN_FILES for file in sorted(path.glob(name))), None)


def is_copy_benchmark(dataset: PathLike) -> bool:
    file = main_file(dataset)
    return file is not None and (file.is_dir() or file.suffix == ".pickle" or file.name == "annotation.json")


def read_dataset(dataset: PathLike, videos: PathLike | None = None) -> Captioned | CopyBenchmark:
    """Videos are looked for below `videos`, or else beside the annotations."""
    file = main_file(dataset)
    if file is None:
        raise KinodexError(f"{dataset} holds no captions.csv, captions.jsonl, or files of {_KNOWN}. Name the file.")
    folder = None if videos is None else Path(os.path.abspath(os.path.expanduser(videos)))
    if folder and not folder.is_dir():
        raise KinodexError(f"{videos} is not a folder. Give --videos the one that holds the videos.")
    reader = _reader_for(file)
    if reader is None:
        return read_own(file, folder)
    try:
        found = reader(file)
    except (OSError, KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise KinodexError(f"{file} or a file beside it departs from its layout: {error!r}.") from error
    folder = folder or file.parent
    paths = find_videos(found.videos(), folder)
    if isinstance(found, CopyBenchmark):
        # Whatever else is there is a distractor.
        named = set(paths.values())
        others = [path for path in videos_below(os.path.realpath(folder)) if path not in named]
        return replace(found, gallery=found.gallery + others, paths=paths | {path: path for path in others})
    return replace(found, paths=paths)


def _reader_for(file: Path) -> Reader | None:
    """None for a table of the user's own."""
    suffix = file.suffix.lower()
    if file.is_dir():
        return copy_benchmarks.vcdb
    if suffix in (".pkl", ".pickle"):
        return _reader_for_pickle(file)
    if file.name == public_sets.HANET_CAPTIONS:
        return public_sets.hanet_captions
    if file.name.startswith("LSMDC"):
        return public_sets.lsmdc
    text = read_text(file).lstrip()
    if public_sets.is_charades_sta(text):
        return public_sets.charades_sta
    first_line = text.partition("\n")[0].rstrip().lower()
    is_json_lines = first_line.startswith("{") and '"video"' in first_line and first_line.endswith("}")
    if suffix != ".json" or is_json_lines:
        return public_sets.msrvtt_1ka if "video_id" in first_line and "sentence" in first_line else None
    return _reader_for_json(file)


def _reader_for_pickle(file: Path) -> Reader:
    data = read_pickle(file)
    keys = data.keys() if isinstance(data, dict) else ()
    if "ground_truth" in keys:
        return copy_benchmarks.cc_web_video
    return copy_benchmarks.vcdb_pickle if "video_pairs" in keys else public_sets.msvd


def _reader_for_json(file: Path) -> Reader:
    """By the keys of its first entry."""
    data = read_json(file)
    if isinstance(data, dict) and "sentences" in data:
        return public_sets.msrvtt_full
    entries = list(data.values()) if isinstance(data, dict) else data
    first = entries[0] if entries and isinstance(entries, list) else None
    if isinstance(first, dict) and not {"video", "caption"} <= first.keys():
        for key, reader in _BY_KEY.items():
            if key in first:
                return reader
    raise KinodexError(f"Line 1 of {file} begins no layout of {_KNOWN}. Give CSV or JSON Lines with video and caption.")
