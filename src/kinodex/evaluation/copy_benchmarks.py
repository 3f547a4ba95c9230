"""The public copy benchmarks' own files."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.evaluation.annotation_files import numbered_lines, read_json, read_pickle
from kinodex.evaluation.datasets import CopiedPair, CopyBenchmark, Relevance, Span
from kinodex.search import filters

_CC_WEB_COPIES = ("E", "S", "V", "M", "L")
# Places in the index of `vcdb.pickle`, which DML's authors found to share footage with the core.
_VCDB_FALSE_DISTRACTORS = (6171, 97284)


def cc_web_video(file: Path) -> CopyBenchmark:
    """ViSiL's file maps names to numbers. DML's lists the names, with blanks, and has no cleaned labels."""
    data = read_pickle(file)
    index = data["index"]
    numbered = zip(index.values(), index, strict=True) if isinstance(index, dict) else enumerate(index)
    name_of = {number: name for number, name in numbered if name}
    truths = data["ground_truth"]
    if isinstance(truths, dict):
        truths = [truths[query_set] for query_set in sorted(truths)]
    tasks: dict[str, dict[str, Relevance]] = defaultdict(dict)
    for at, (asked, truth) in enumerate(zip(data["queries"], truths, strict=True)):
        query = asked if isinstance(asked, str) else name_of[asked]
        labels = {name_of[video]: label for video, label in truth.items() if video in name_of}
        right = {video for video, label in labels.items() if label in _CC_WEB_COPIES}
        ignored_in: dict[str, set[str]] = {"cc_web": set()}
        if "excluded" in data:
            ignored_in["cc_web_cleaned"] = {name_of[video] for video in data["excluded"][at] if video in name_of}
        for task, ignored in ignored_in.items():
            tasks[task][query] = Relevance(right=right, ignored=ignored, among=set(labels))
            tasks[f"{task}_whole_gallery"][query] = Relevance(right, ignored)
    return CopyBenchmark(layout="CC_WEB_VIDEO", source=file, gallery=list(name_of.values()), tasks=tasks)


def fivr(file: Path) -> CopyBenchmark:
    data = read_json(file)
    kinds = {"dsvr": ("ND", "DS"), "csvr": ("ND", "DS", "CS"), "isvr": ("ND", "DS", "CS", "IS")}
    tasks = {
        task: {
            query: Relevance(right={video for label in labels for video in found.get(label, [])}, ignored={query})
            for query, found in data.items()
        }
        for task, labels in kinds.items()
    }
    listed = file.with_name("youtube_ids.txt")
    if listed.exists():
        gallery = [line for _, line in numbered_lines(listed)]
    else:
        gallery = [video for found in data.values() for videos in found.values() for video in videos]
    return CopyBenchmark(layout="FIVR-200K", source=file, gallery=gallery, tasks=tasks)


def vcdb(folder: Path) -> CopyBenchmark:
    """From its `annotation` folder, in which a line is two files and the times of the segment that they share."""
    segments: dict[tuple[str, str], list[tuple[Span, Span]]] = defaultdict(list)
    for file in sorted(folder.glob("*.txt")):
        for number, line in numbered_lines(file):
            try:
                video, copy, *times = (cell.strip() for cell in line.split(","))
                start, end, copy_start, copy_end = map(filters.seconds, times)
            except ValueError, KinodexError:
                raise KinodexError(
                    f"Line {number} of {file} should hold two files and four times, with commas."
                ) from None
            (first, in_first), (second, in_second) = sorted([(video, (start, end)), (copy, (copy_start, copy_end))])
            segments[first, second].append((in_first, in_second))
    if not segments:
        raise KinodexError(f"{folder} holds no pairs. Give the folder with VCDB's .txt files.")
    pairs = []
    for (video, copy), shared in segments.items():
        in_video, in_copy = zip(*shared, strict=True)
        copied = _covered_seconds(in_video), _covered_seconds(in_copy)
        pairs.append(CopiedPair(video=video, copy=copy, copied=copied, in_seconds=True))
    return _vcdb(folder, pairs, others=[], false_distractors=set())


def vcdb_pickle(file: Path) -> CopyBenchmark:
    """DML's authors' summary: every video's name, and the copied share of both videos of each pair."""
    data = read_pickle(file)
    names = list(data["index"])
    pairs = []
    for pair in data["video_pairs"]:
        video, copy = pair["videos"]
        share, copy_share = pair["overlap"]
        pairs.append(CopiedPair(video=names[video], copy=names[copy], copied=(share, copy_share)))
    is_whole = len(names) > max(_VCDB_FALSE_DISTRACTORS)
    false_distractors = {names[at] for at in _VCDB_FALSE_DISTRACTORS} if is_whole else set()
    return _vcdb(file, pairs, others=names, false_distractors=false_distractors)


def _vcdb(source: Path, pairs: list[CopiedPair], others: list[str], false_distractors: set[str]) -> CopyBenchmark:
    right: dict[str, set[str]] = defaultdict(set)
    for pair in pairs:
        right[pair.video].add(pair.copy)
        right[pair.copy].add(pair.video)
    return CopyBenchmark(
        layout="VCDB",
        source=source,
        gallery=list(dict.fromkeys([*right, *filter(None, others)])),
        tasks={"vcdb": {query: Relevance(right=copies, ignored={query}) for query, copies in right.items()}},
        pairs=pairs,
        false_distractors=false_distractors,
    )


def _covered_seconds(spans: Iterable[Span]) -> float:
    total = 0.0
    reached = 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total
