"""How far token merging and precision move a vector, and what mixing two variants in one library does to a search.

It takes the middle frame of each clip in a captioned folder. Scores are cosines to the clips' sharpened captions.
"""

import argparse
from pathlib import Path

import av
import numpy as np
from harness import read_lines, report

from kinodex.media.pictures import model_input
from kinodex.methods.whitening import Whitening
from kinodex.models import DEFAULT_MODEL, checkpoints
from kinodex.models.dual_encoder import graphs
from kinodex.models.dual_encoder.layout import read_layout, read_weights
from kinodex.models.model import Model
from kinodex.models.openvino import cpu, precision, quantize

PAIRS = [
    ("merged int8", "merged f32"),
    ("merged int7", "merged f32"),
    ("merged int8", "merged int7"),
    ("merged f32", "plain f32"),
    ("merged int8", "plain f32"),
]
CAPTIONS_PER_CLIP = 4
DRAWS = 200


def middle_frame(video: Path):
    with av.open(video) as container:
        frames = list(container.decode(video=0))
    return frames[len(frames) // 2].to_image()


def encode_variants(images: list) -> dict[str, np.ndarray]:
    checkpoint = checkpoints.fetch(DEFAULT_MODEL)
    layout = read_layout(checkpoint)
    weights = read_weights(checkpoint)
    pictures = [[model_input(image, layout.framing)] for image in images]
    calibration, _ = precision.picture_inputs(layout.framing)
    seen, plain = quantize.observe(graphs.picture_graph(layout, weights), calibration, pictures)
    vectors = {"plain f32": plain}
    for name, bits in {"merged f32": None, "merged int8": 8, "merged int7": 7}.items():
        graph = graphs.picture_graph(layout, weights, merged=True)
        if bits:
            graph = quantize.quantized(graph, seen, bits)
        vectors[name] = cpu.CpuGraph(graph, cpu.fastest_floats() if bits else "f32").vectors(pictures)
    return vectors


def compare(one: np.ndarray, other: np.ndarray, queries: np.ndarray) -> dict:
    """A mixed library takes each clip's vector from either, at random."""
    right = np.arange(len(queries)) // CAPTIONS_PER_CLIP
    scores = queries @ one.T
    other_scores = queries @ other.T
    from_one = np.random.default_rng(0).random((DRAWS, len(one))) < 0.5
    firsts = np.array([np.where(draw, scores, other_scores).argmax(axis=1) for draw in from_one])
    cosines = (one * other).sum(axis=1)
    whiten = Whitening.fit(other)
    figures = {
        "mean_cosine": cosines.mean(),
        "least_cosine": cosines.min(),
        "least_whitened_cosine": (whiten(one) * whiten(other)).sum(axis=1).min(),
        "score_error_over_spread": (scores - other_scores).std() / other_scores.std(),
        "first_hit_changed": 100 * np.mean(scores.argmax(axis=1) != other_scores.argmax(axis=1)),
        "R@1": 100 * np.mean(scores.argmax(axis=1) == right),
        "R@1_other": 100 * np.mean(other_scores.argmax(axis=1) == right),
        "R@1_mixed": 100 * np.mean(firsts == right),
        "firsts_from_one": 100 * np.take_along_axis(from_one, firsts, axis=1).mean(),
    }
    return {name: round(float(value), 4) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=150)
    args = parser.parse_args()
    rows = read_lines(args.folder / "captions.jsonl")[: args.clips]
    vectors = encode_variants([middle_frame(args.folder / row["video"]) for row in rows])
    model = Model(DEFAULT_MODEL)
    captions = [text for row in rows for text in row["captions"][:CAPTIONS_PER_CLIP]]
    queries = model.directions(model.encode_sentences(captions))
    for one, other in PAIRS:
        report(variant=one, other=other, **compare(vectors[one], vectors[other], queries))


if __name__ == "__main__":
    main()
