"""Speed against R@1 for frame counts, precisions and merging, on the test split of a captioned folder.

It needs the model `tempme-distilled` and the workspace that `methods.py` leaves in OUT. Each variant encodes 12 even
frames of every clip once. Fewer frames are drawn from those, and their time is scaled.
"""

import argparse
from contextlib import closing
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from harness import report, timed

from kinodex.evaluation.even_frames import Sampling
from kinodex.evaluation.layouts import read_dataset
from kinodex.evaluation.text_video import pooled_scores, text_to_video
from kinodex.evaluation.workspace import Workspace
from kinodex.methods.tempme import paper_schedule
from kinodex.models import DEFAULT_MODEL, checkpoints
from kinodex.models.dual_encoder import graphs
from kinodex.models.dual_encoder.layout import read_layout, read_weights
from kinodex.models.dual_encoder.towers import load_towers
from kinodex.models.model import Model
from kinodex.models.openvino import cpu, precision, quantize
from kinodex.models.openvino.tracing import traced

FRAMES = {2: [3, 8], 3: [2, 5, 9], 4: [1, 4, 7, 10], 6: [0, 2, 4, 7, 9, 11], 12: list(range(12))}


def untrained(weights: str, *, tempme: bool = False):
    """An encoder that has none of the default's token merging: plain, or with TempMe's B/16 schedule."""
    checkpoint = checkpoints.fetch(DEFAULT_MODEL)
    layout = read_layout(checkpoint)
    views = np.array([view for (view,) in precision.picture_inputs(layout.framing)[0]])
    if tempme:
        views = np.resize(views, (2, 12, *views.shape[1:]))
        graph = traced(load_towers(checkpoint, paper_schedule(197, 12))[0], [views[0]])
    else:
        graph = graphs.picture_graph(layout, read_weights(checkpoint))
    if weights == "int8":
        inputs = [[view] for view in views]
        graph = quantize.quantized(graph, quantize.observe(graph, inputs, inputs[:1])[0], 8)
    runner = cpu.CpuGraph(graph, cpu.fastest_floats())
    return lambda clips: runner.vectors([[each] for clip in clips for each in ([clip] if tempme else clip)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--plot", type=Path, default="encoders.svg")
    args = parser.parse_args()
    data = read_dataset(args.dataset).part("test")
    space = Workspace(data.source, DEFAULT_MODEL, folder=args.out / "workspace", on_progress=lambda *_: None)
    with closing(space):
        whole = [(data.paths[video], None) for video in data.videos()]
        clips = [np.load(file) for file in space.even.files(whole, Sampling(12, fills=True), space.model.framing)]
        queries = np.array([sentence.vector for sentence in space.sentences([c.text for c in data.captions])])
    variants = {
        "int8": lambda: untrained("int8"),
        "int8, distilled TempMe": lambda: Model(str((args.out / "tempme-distilled").resolve())).encode_clips,
        "int8, merged tokens (default)": lambda: Model(DEFAULT_MODEL).encode_clips,
        "int8, untrained TempMe": lambda: untrained("int8", tempme=True),
        "bf16": lambda: untrained("bf16"),
    }
    plain = None
    for name, load in variants.items():
        encode = load()
        encode(clips[:2])
        seconds, vectors = timed(encode, clips)
        vectors = vectors.reshape(len(clips), 12, -1)
        curve = {}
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
