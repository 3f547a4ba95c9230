import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import synthetic
import tiny_models
import torch

import kinodex
from kinodex.methods import hanet, narvid, roles
from kinodex.methods.rescorer import Pairs
from kinodex.methods.scoring import shortlist_gains
from kinodex.models import english_parser, trained
from kinodex.models.rescorers import export_rescorer
from kinodex.models.rescorers.rescoring import Window
from kinodex.search import rescoring
from kinodex.training.fusion import fit_fusion

needs_parser = pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="HANet needs spaCy's English model")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return synthetic.make(synthetic.roles, tmp_path_factory.mktemp("roles"), 144)


@pytest.fixture
def quick_exports(own_cache, monkeypatch):
    tiny_models.export_in_this_process(monkeypatch)


def test_the_nucleus_drops_the_item_that_crosses_its_share():
    weights = torch.tensor([[0.1, 0.3, 0.15, 0.25, 0.2], [0.7, 0.1, 0.1, 0.05, 0.05], [0.2] * 5])
    assert narvid.nucleus_of(weights, 0.6).tolist() == [[0, 1, 0, 1, 0], [1, 0, 0, 0, 0], [1, 1, 1, 0, 0]]


def test_a_negative_that_is_hard_in_one_view_counts_in_both():
    frames, captions = torch.tensor([[1.0, 0.9], [0.0, 1.0]]), torch.tensor([[1.0, 0.0], [0.0, 1.0]])
    frames, captions = (torch.block_diag(view, torch.ones(1, 1)) for view in (frames, captions))
    loss = narvid.hard_negative_loss(torch.stack([frames, captions]), torch.zeros(3, 3, dtype=torch.bool), 1.0, 2.0)
    assert loss == pytest.approx((2 * frames[0].std() - 0.1 + 2 * captions[0].std() - 1) / 3)


@needs_parser
@pytest.mark.parametrize(
    ("sentence", "arguments"),
    [
        ("a dog is running in a park", {"ARG0": "a dog", "ARGM-LOC": "in a park"}),
        ("the cat is chased by a dog", {"ARG1": "the cat", "ARG0": "by a dog"}),
        ("a man riding a horse", {"ARG0": "a man", "ARG1": "a horse"}),
        ("a red car", {"NOUN": "a red car"}),
    ],
)
def test_roles(sentence, arguments):
    (parsed,) = english_parser.parse([sentence])
    found = roles.role_graph(parsed).arguments
    assert {node.role: " ".join(parsed[at].text for at in node.words) for node in found} == arguments


def test_a_residual_narvid_is_trained_and_ranked_on_top_of_the_untrained_score():
    network = narvid.NarVid(8, narration=False, residual=True)
    assert network.rank_all(torch.tensor([[[1.0], [2.0]]]), torch.tensor([[3.0, 0.0]])).tolist() == [[4, 2]]
    queries = network.encode_queries(torch.ones(2, 8), torch.ones(2, 1, 8), torch.ones(2, 1))
    windows = network.encode_windows(torch.ones(2, 1, 8), torch.zeros(2, 1, 8), torch.ones(2, 1))
    network.hard_weight = 0
    none = torch.zeros(2, 2, dtype=torch.bool)
    assert network.loss(queries, windows, Pairs(torch.eye(2), none)) < 1e-6
    assert network.loss(queries, windows, Pairs(torch.zeros(2, 2), none)) > 0.69


def test_jaccard_and_the_strongest_eighth():
    assert hanet.jaccard(torch.tensor([[0.2, 0.8]]), torch.tensor([[0.4, 0.4]])) == pytest.approx(0.6 / 1.2)
    found, mask = (
        torch.arange(16.0).view(1, 16, 1).repeat(2, 1, 1),
        (torch.arange(16) < torch.tensor([[8], [9]])).float(),
    )
    assert hanet.strongest_mean(found, mask).flatten().tolist() == [7, 7.5]


@pytest.mark.parametrize(("confused_level", "expected"), [(0, 0.4), (1, 0.04)])
def test_a_finer_level_of_hanet_weighs_a_tenth_of_the_global_one(confused_level, expected):
    """A level that cannot tell pairs apart loses the margin of 0.2 in each direction."""
    network = hanet.HANet(8, words=4, actions=2, entities=2, hidden=8, local=False, concepts=False)
    levels = torch.eye(2).repeat(2, 1, 1)
    levels[confused_level] = 0
    network._levels = lambda *_: levels
    pairs = Pairs(torch.eye(2), torch.zeros(2, 2, dtype=torch.bool))
    assert network.loss((), (), pairs) == pytest.approx(expected)


def test_fusion_trusts_the_view_that_helps():
    torch.manual_seed(0)
    right = torch.arange(400) % 20
    truth = torch.eye(20)[right]
    views = torch.stack([truth + 0.5 * torch.randn(400, 20), torch.randn(400, 20)], dim=-1)
    helpful, noise = fit_fusion(0.02 * (truth + 0.5 * torch.randn(400, 20)), views, right)
    assert helpful == pytest.approx(0.02, rel=0.3)
    assert abs(noise) < 0.003


def test_a_video_without_narration_gains_what_the_others_do_on_average():
    class Fixed:
        reads_captions = True

        def residuals(self, _, windows):
            return np.array([5.0, 7.0])

    frames = np.zeros((1, 4))
    windows = [Window(frames, frames), Window(frames, None), Window(frames, frames)]
    assert rescoring.gains(Fixed(), None, windows).tolist() == [0, 1, 2]
    assert rescoring.gains(Fixed(), None, windows[1:2]).tolist() == [0]


def test_no_row_of_a_shortlist_loses():
    residuals = np.array([[5, np.nan, 7], [np.nan] * 3, [-1, -3, -2]], np.float32)
    assert shortlist_gains(residuals).tolist() == [[0, 1, 2], [0, 0, 0], [2, 0, 1]]


class Mistranslated(kinodex.Rescorer):
    """Its graph does other than its code."""

    def __init__(self, width):
        super().__init__()

    def encode_queries(self, vector, *_):
        return (vector,)

    def encode_windows(self, frames, _, mask):
        return (frames[:, 0] if torch.compiler.is_exporting() else frames[:, 1],)

    def match(self, queries, windows):
        return (queries[0] @ windows[0].T)[..., None]


class Branching(Mistranslated):
    def encode_windows(self, frames, _, mask):
        return (frames[:, 0] if mask.all() else frames[:, 1],)


@pytest.mark.parametrize(("kind", "reason"), [("Mistranslated", "differ from torch's"), ("Branching", "branches on")])
def test_an_export_that_would_score_otherwise_than_torch_is_refused(tmp_path, kind, reason):
    trained.save(tmp_path, {"method": f"test_rescorers:{kind}", "width": 8, "window": 4, "settings": {}}, {})
    with pytest.raises(kinodex.KinodexError, match=reason):
        export_rescorer.export(tmp_path, tmp_path)


WITHOUT_TORCH = """
import importlib.abc, importlib.util, sys

class BrokenTorch(importlib.abc.Loader):
    def find_spec(self, name, *_):
        return importlib.util.spec_from_loader(name, self) if name == "torch" else None

    def exec_module(self, module):
        raise ImportError("torch")

sys.meta_path.insert(0, BrokenTorch())
"""


@needs_parser
@pytest.mark.slow
def test_hanet_learns_who_does_what_and_serves_it_without_torch(tmp_path, quick_exports):
    clips = synthetic.make(synthetic.roles, tmp_path / "clips", 288)
    base = tiny_models.save("siglip", tmp_path / "base", sees_places=True)
    options = {"epochs": 20, "batch": 16, "learning_rate": 2e-3, "settings": {"hidden": 128}}
    done = kinodex.train("hanet", clips, out=tmp_path / "model", model=base, **options)
    assert synthetic.accuracy(clips, done.folder, tmp_path / "library") > 90
    script = WITHOUT_TORCH + (
        "import sys, kinodex\n"
        "hits = kinodex.Library(sys.argv[1]).search('the red ball jumps over the blue box', explain=True)\n"
        "print(*(concept.term for concept in hits[0].explanation.concepts), 'torch' in sys.modules)"
    )
    *concepts, has_torch = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "library"], text=True
    ).split()
    assert has_torch == "False"
    assert {"ball", "box", "jump"} & set(concepts)


@needs_parser
@pytest.mark.parametrize("protocol", ["search", "paper"])
def test_hanet_on_precomputed_features_and_glove(tmp_path, protocol):
    rng, things = np.random.default_rng(0), ["dog", "cat", "horse", "bird"]
    looks, rows, features = rng.normal(size=(4, 40)), [], {}
    for number in range(60):
        features[f"video{number}.mp4"] = looks[number % 4] + 0.3 * rng.normal(size=(25, 40))
        rows.append(f"video{number}.mp4,a {things[number % 4]} eats food\n")
    np.savez(tmp_path / "features.npz", **features)
    (tmp_path / "captions.csv").write_text("video,caption\n" + "".join(rows))
    (tmp_path / "glove.txt").write_text("".join(f"{w} {' '.join(map(str, rng.normal(size=6)))}\n" for w in things))
    settings = {"features": tmp_path / "features.npz", "glove": tmp_path / "glove.txt", "hidden": 32}
    options = {"epochs": 8, "batch": 8, "learning_rate": 3e-3, "settings": settings, "protocol": protocol}
    done = kinodex.train("hanet", tmp_path / "captions.csv", out=tmp_path / "model", **options)
    assert next(line["R@1"] for line in done.figures if line["task"] == "video_to_text") > 90
    ranks = [outcome.values["MnR"] for outcomes in done.outcomes.values() for outcome in outcomes]
    assert [sum(each) / len(each) for each in ranks] == pytest.approx([line["MnR"] for line in done.figures], abs=0.01)
    if protocol == "paper":
        again = kinodex.evaluate(tmp_path, model=done.folder, protocol="paper", split="test", out=tmp_path / "run")
        assert [line["MnR"] for line in again] == [line["MnR"] for line in done.figures]
    with pytest.raises(kinodex.KinodexError, match="precomputed features"):
        kinodex.Library(tmp_path / "library").index([], model=done.folder)


@pytest.mark.slow
def test_narvid_gains_from_narration_and_a_live_query_scores_as_in_training(clips, tiny_model, tmp_path, quick_exports):
    rows = synthetic.read_lines(clips / "captions.jsonl")
    narration = tmp_path / "narration.json"
    narration.write_text(json.dumps([{"video_file": row["video"], "caption_1": row["caption"]} for row in rows]))
    settings = {"narration_file": narration, "temporal_layers": 1}
    done = kinodex.train("narvid", clips, out=tmp_path / "model", model=tiny_model(), epochs=2, settings=settings)
    trained = {line["model"]: line["MnR"] for line in done.figures if line["task"] == "text_to_video"}
    assert trained["trained"] < trained["untrained"] - 3
    projection = export_rescorer.load_rescorer(Path(done.folder)).sentence.weight
    assert not torch.equal(projection, torch.eye(len(projection)))
    live = kinodex.evaluate(clips, model=done.folder, narration=narration)[0]
    assert live["MnR"] == pytest.approx(trained["trained"], abs=0.3)
