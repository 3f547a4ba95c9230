"""Speed against R@1 for frame counts, precisions and merging, on the test split of a captioned folder.

It needs the model `tempme-distilled` and the workspace that `methods.py` leaves in OUT. Each variant encodes 12 even
frames of every clip once. Fewer frames are drawn from those, and their time is scaled.
"""

import argparse
from contextlib import closing, nullcontext
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from harness import report, timed

from kinodex.encoders import DEFAULT_MODEL, checkpoints, cpu, precision, quantize
from kinodex.encoders.model import Model
from kinodex.encoders.towers import load_towers
from kinodex.evaluation.layouts import read_dataset
from kinodex.evaluation.text_video import pooled_scores, text_to_video
from kinodex.evaluation.workspace import Workspace
from kinodex.methods.tempme import paper_schedule

FRAMES = {2: [3, 8], 3: [2, 5, 9], 4: [1, 4, 7, 10], 6: [0, 2, 4, 7, 9, 11], 12: list(range(12))}


@torch.no_grad()
def exported(graph: Path, weights: str, *, merging: bool = False):
    """An untrained encoder that has none of the default's merging: plain, or with TempMe's B/16 schedule."""
    tower = load_towers(checkpoints.fetch(DEFAULT_MODEL), paper_schedule(197, 12) if merging else None)[0]
    views = np.array([view for (view,) in precision.picture_inputs(tower.framing)[0]])
    views = np.resize(views, (3, 12, *views.shape[1:])) if merging else views
    if not graph.exists():
        layers = tower.backbone.encoder
        seen = weights == "int8" and quantize.observe(layers, lambda: tower(torch.from_numpy(views)))
        with quantize.quantized(layers, seen, 8) if seen else nullcontext():
            precision.write_graph(tower, [views[0]], graph)
    runner = cpu.CpuGraph(graph, cpu.fastest_floats())
    return lambda clips: runner.vectors([[each] for clip in clips for each in ([clip] if merging else clip)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--plot", type=Path, default="encoders.svg")
    args = parser.parse_args()
    data = read_dataset(args.dataset).part("test")
    with closing(Workspace(data.source, DEFAULT_MODEL, args.out / "workspace", None, lambda *_: None)) as space:
        clips = [np.load(file) for file in space.even_frames([(data.paths[v], None) for v in data.videos()], 12)]
        queries = np.array([sentence.vector for sentence in space.sentences([c.text for c in data.captions])])
    variants = {
        "int8": lambda: exported(args.out / "int8.xml", "int8"),
        "int8, distilled TempMe": lambda: Model(str((args.out / "tempme-distilled").resolve())).encode_clips,
        "int8, mild merging (default)": lambda: Model(DEFAULT_MODEL).encode_clips,
        "int8, untrained TempMe": lambda: exported(args.out / "tempme.xml", "int8", merging=True),
        "bf16": lambda: exported(args.out / "bf16.xml", "bf16"),
    }
    plain = None
    for name, load in variants.items():
        (encode := load())(clips[:2])
        seconds, vectors = timed(encode, clips)
        vectors, curve = vectors.reshape(len(clips), 12, -1), {}
        for count, chosen in FRAMES.items() if "TempMe" not in name else [(12, FRAMES[12])]:
            scores = pooled_scores(queries, vectors[:, chosen], "weighted")
            outcome = text_to_video(data.captions, data.videos(), scores).outcome
            curve[count] = round(len(clips) / seconds * 12 / count, 2), outcome.figures()["R@1"]
        plain = plain or outcome
        report(
            encoder=name,
            frames_a_second=round(12 * len(clips) / seconds, 1),
            against_int8=outcome.against(plain)["R@1"],
            curve=curve,
        )
        plt.plot(*zip(*curve.values(), strict=True), "o-", label=name)
        for count, point in curve.items():
            plt.annotate(count, point, textcoords="offset points", xytext=(4, 4), fontsize=8)
    plt.gca().set(xscale="log", xlabel="Clips a second (labels are frames a clip)", ylabel="R@1")
    plt.gca().set_xticks([2, 3, 5, 10, 20], [2, 3, 5, 10, 20], minor=False)
    plt.minorticks_off()
    plt.legend()
    plt.rcParams["svg.fonttype"] = "none"
    plt.savefig(args.plot, bbox_inches="tight", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
