"""The public captioned sets' own files. Each reader takes one file of its set, and finds the others beside it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinodex.errors import KinodexError
from kinodex.evaluation.annotation_files import numbered_lines, read_json, read_pickle
from kinodex.evaluation.datasets import Captioned, Split, VideoCaption
from kinodex.evaluation.tables import read_rows
from kinodex.search.query import MAX_QUERY_CHARACTERS

MSRVTT_TEST = "MSRVTT_JSFUSION_test.csv"
MSRVTT_DATA = "MSRVTT_data.json"
HANET_CAPTIONS = "ref_captions.json"
_MSRVTT_TRAINING_LISTS = ("MSRVTT_train.9k.csv", "MSRVTT_train.7k.csv")
_MSRVTT_VALIDATION_FROM = 6513
_MSRVTT_TEST_FROM = 7010
_SECONDS = r"\d+(?:\.\d*)?"
_CHARADES_LINE = re.compile(rf"(?P<video>.*?\S)\s+(?P<start>{_SECONDS})\s+(?P<end>{_SECONDS})\s*##\s*(?P<text>\S.*)")
_DIDEMO_CHUNK_SECONDS = 5
_SHORT_NAMES: dict[Split, str] = {"train": "train", "validation": "val", "test": "test"}


def msrvtt_1ka(test: Path) -> Captioned:
    captions = []
    for row in read_rows(test, [("video_id",), ("sentence",)]):
        if not (row.cells.get("video_id") and row.cells.get("sentence")):
            raise KinodexError(f"{row.place} lacks its video_id or its sentence.")
        captions.append(
            VideoCaption(video=row.text("video_id"), text=row.text("sentence"), split="test", official=True)
        )
    data = test.with_name(MSRVTT_DATA)
    if data.exists():
        held_out = {caption.video for caption in captions}
        others = [caption for caption in msrvtt_full(data).captions if caption.video not in held_out]
        listed = next((file for file in map(test.with_name, _MSRVTT_TRAINING_LISTS) if file.exists()), None)
        if listed:
            training = {row.text("video_id") for row in read_rows(listed, [("video_id",)])}
            others = [caption for caption in others if caption.video in training]
        captions += [replace(caption, split="train") for caption in others]
    return Captioned(layout="MSR-VTT 1k-A", source=test, captions=captions)


def msrvtt_full(data: Path) -> Captioned:
    captions = [
        VideoCaption(video=entry["video_id"], text=entry["caption"], split=_msrvtt_split(entry["video_id"]))
        for entry in read_json(data)["sentences"]
    ]
    return Captioned(layout="MSR-VTT full", source=data, captions=captions)


def _msrvtt_split(video: str) -> Split:
    number = int(video.removeprefix("video"))
    if number < _MSRVTT_VALIDATION_FROM:
        return "train"
    return "validation" if number < _MSRVTT_TEST_FROM else "test"


def msvd(file: Path) -> Captioned:
    if file.suffix == ".json":
        texts = {entry["id"]: entry["caption"] for entry in read_json(file)}
    else:
        texts = {video: list(map(" ".join, captions)) for video, captions in read_pickle(file).items()}
    return _listed("MSVD", file, texts)


def vatex(file: Path) -> Captioned:
    data = read_json(file)
    entries = data.items() if isinstance(data, dict) else ((entry["videoID"], entry) for entry in data)
    return replace(_listed("VATEX", file, {video: entry["enCap"] for video, entry in entries}), paper_tokens=64)


def hanet_captions(file: Path) -> Captioned:
    """As HANet's authors keep a set: `annotation/RET/ref_captions.json`, and each split's names in `public_split`."""
    texts = read_json(file)
    shorts: dict[Split, str] = {"train": "trn", "validation": "val", "test": "tst"}
    places = [file.parent, *(folder / "public_split" for folder in file.parents[:3])]
    folder = next((place for place in places if (place / "tst_names.npy").exists()), file.parent)
    lists = {split: folder / f"{short}_names.npy" for split, short in shorts.items()}
    split_of = {
        video: split
        for split, names in lists.items()
        if names.exists()
        for video in np.load(names).astype(str).tolist()
    }
    return _split_by("HANet", file, texts, split_of)


def didemo(file: Path) -> Captioned:
    captions = []
    for split, part in _parts(file, {split: f"{short}_data.json" for split, short in _SHORT_NAMES.items()}):
        listed = part.with_name(f"{_SHORT_NAMES[split]}_list.txt")
        videos = {line for _, line in numbered_lines(listed)} if listed.exists() else None
        for entry in read_json(part):
            if videos is not None and entry["video"] not in videos:
                continue
            spans = tuple(
                (_DIDEMO_CHUNK_SECONDS * first, _DIDEMO_CHUNK_SECONDS * (last + 1)) for first, last in entry["times"]
            )
            text = entry["description"].strip()
            captions.append(VideoCaption(video=entry["video"], text=text, split=split, spans=spans))
    return Captioned(
        layout="DiDeMo",
        source=file,
        captions=captions,
        paragraphs=True,
        paper_frames=64,
        paper_tokens=64,
        paper_span=(0, 32),
    )


def activitynet(file: Path) -> Captioned:
    captions = []
    for split, part in _parts(file, {"train": "train.json", "test": "val_1.json"}):
        entries = read_json(part)
        listed = part.with_name("train_ids.json" if split == "train" else "val_ids.json")
        videos = set(read_json(listed)) if listed.exists() else entries
        captions += [
            VideoCaption(video=video, text=text.strip(), split=split, spans=((start, end),))
            for video, entry in entries.items()
            if video in videos
            for text, (start, end) in zip(entry["sentences"], entry["timestamps"], strict=True)
        ]
    return Captioned(
        layout="ActivityNet Captions", source=file, captions=captions, paragraphs=True, paper_frames=64, paper_tokens=64
    )


def is_charades_sta(text: str) -> bool:
    """Whether its first line is `VIDEO START END##sentence`."""
    return bool(_CHARADES_LINE.match(text[:1000].partition("\n")[0]))


def charades_sta(file: Path) -> Captioned:
    """Spans are taken as they are written. One that is reversed can match no hit."""
    captions = []
    for split, part in _parts(file, {"train": "charades_sta_train.txt", "test": "charades_sta_test.txt"}):
        for number, line in numbered_lines(part):
            found = _CHARADES_LINE.fullmatch(line) if len(line) <= MAX_QUERY_CHARACTERS else None
            if not found:
                raise KinodexError(f"Line {number} of {part} should read VIDEO START END##sentence, in seconds.")
            span = float(found["start"]), float(found["end"])
            captions.append(VideoCaption(video=found["video"], text=found["text"], split=split, spans=(span,)))
    return Captioned(layout="Charades-STA", source=file, captions=captions, within_videos=True)


def lsmdc(file: Path) -> Captioned:
    names: dict[Split, str] = {
        "train": "LSMDC16_annos_training.csv",
        "validation": "LSMDC16_annos_val.csv",
        "test": "LSMDC16_challenge_1000_publictect.csv",
    }
    captions = []
    for split, part in _parts(file, names):
        for number, line in numbered_lines(part):
            cells = line.split("\t")
            if len(cells) != 6:
                raise KinodexError(f"Line {number} of {part} should hold a clip, four times and a sentence, with tabs.")
            captions.append(VideoCaption(video=cells[0], text=cells[5], split=split))
    return Captioned(layout="LSMDC", source=file, captions=captions)


def _listed(layout: str, file: Path, texts: dict[str, list[str]]) -> Captioned:
    """Split by the lists beside the file, if there are any."""
    lists = {split: file.with_name(f"{short}_list.txt") for split, short in _SHORT_NAMES.items()}
    split_of = {line: split for split, listed in lists.items() if listed.exists() for _, line in numbered_lines(listed)}
    return _split_by(layout, file, texts, split_of)


def _split_by(layout: str, file: Path, texts: dict[str, list[str]], split_of: dict[str, Split]) -> Captioned:
    captions = []
    for video, its_texts in texts.items():
        split = split_of.get(video, split_of.get(video.removesuffix(".avi")))
        if split or not split_of:
            captions += [VideoCaption(video=video, text=text, split=split) for text in its_texts]
    return Captioned(layout=layout, source=file, captions=captions)


def _parts(file: Path, names: dict[Split, str]) -> list[tuple[Split, Path]]:
    """Each split's file, where it is there. A file of another name is the test split."""
    parts = {split: file.with_name(name) for split, name in names.items()}
    if file not in parts.values():
        parts["test"] = file
    return [(split, part) for split, part in parts.items() if part.exists()]
