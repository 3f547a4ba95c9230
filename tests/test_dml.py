"""Deep metric learning: its equations, its training, and its use as a shortlist."""

import shutil
from pathlib import Path

import footage
import numpy as np
import pytest
import torch
from footage import scene, write

from kinodex import KinodexError, evaluate, train
from kinodex.methods import dml
from kinodex.models.descriptors import RESNET, Backbone
from kinodex.models.dual_encoder import gpu
from kinodex.training.copy_pairs import read_pairs

PLACES = ["astronaut", "camera", "chelsea", "china", "clock", "coffee", "hubble_deep_field", "rocket", "text"]


def on_circle(*degrees):
    angles = torch.tensor(degrees).deg2rad()
    return torch.stack([angles.cos(), angles.sin()], dim=1)


def test_a_descriptor_by_hand():
    # Positions are normalised to (0.6, 0.8) and (1, 0), whose peaks are (1, 0.8); the second layer gives (0, 1).
    layers = [torch.tensor([[[3.0, 4.0], [2.0, 0.0]]]), torch.tensor([[[0.0, 7.0]]])]
    joined = torch.tensor([1 / 1.64**0.5, 0.8 / 1.64**0.5, 0, 1])
    assert torch.allclose(dml.frame_descriptors(layers)[0], (joined - joined.mean()) / (joined - joined.mean()).norm())


def test_resnet_gives_the_channels_of_its_four_stages():
    assert Backbone(RESNET)([footage.picture("china")]).shape == (1, 3840)


def test_the_cpu_takes_over_from_a_gpu_that_fails(tiny_model, monkeypatch, caplog):
    expected = Backbone(tiny_model())([footage.picture("china")])
    # Weights can be moved to this device, but nothing can be worked out there.
    monkeypatch.setattr(gpu, "accelerator", lambda: "meta")
    assert torch.equal(Backbone(tiny_model())([footage.picture("china")]), expected)
    assert "The CPU takes over" in caplog.text


def test_only_strangers_nearer_than_the_positive_are_hard():
    videos, families = on_circle(0.0, 30.0, -10.0, 5.0, 120.0), torch.tensor([0, 0, 1, 0, 2])
    triplets, hard = dml.mine_triplets(videos, torch.tensor([[0, 1]]), families)
    assert (triplets.tolist(), hard) == ([[0, 1, 2]], 1)
    assert dml.mine_triplets(videos, torch.tensor([[0, 1]]), families, 1)[0].tolist() == [[0, 1, 2], [1, 0, 2]]


def test_the_triplet_loss():
    losses = dml.triplet_losses(on_circle(0.0, 0.0), on_circle(90.0, 0.0), on_circle(60.0, 180.0))
    assert losses.tolist() == pytest.approx([2 - 1 + 1, 0])


def test_fusions_differ_only_for_more_than_one_frame():
    network, frames = dml.Embedding(16), dml.centred(torch.randn(3, 16, generator=torch.Generator().manual_seed(0)))
    assert torch.allclose(dml.fuse(network, frames[:1], "early"), dml.fuse(network, frames[:1], "late"), atol=1e-5)
    assert not torch.allclose(dml.fuse(network, frames, "early"), dml.fuse(network, frames, "late"), atol=1e-5)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for take, name in enumerate(PLACES):
        write(folder / "originals" / f"{name}.mp4", scene(name, take, 4), 15)
        write(folder / "copies" / f"{name}.mp4", (frame[20:, 40:][:, ::-1] for frame in scene(name, take, 4)), 15)
    return folder


@pytest.mark.slow
def test_a_model_trained_on_a_folder_serves_as_the_shortlist(clips, cli, library, tmp_path):
    (outcome,) = cli(
        library.folder, "train", "dml", clips / "originals", "--out", tmp_path / "m", "--epochs", 2, "--json"
    ).lines
    assert {line["model"] for line in outcome["figures"]} == {"untrained", "early", "late"}
    library.index(clips / "originals")
    for _ in ("describing the thumbnails", "from the cache"):
        (copy,) = library.copies(clips / "copies" / "coffee.mp4", shortlist=tmp_path / "m")
        assert Path(copy.path).stem == "coffee"
        library.close()
    with pytest.raises(KinodexError, match="not empty"):
        train("dml", clips / "originals", out=tmp_path / "m")
    shutil.rmtree(tmp_path / "m")
    with pytest.raises(KinodexError, match="no whole model"):
        library.copies(clips / "copies" / "coffee.mp4", shortlist=tmp_path / "m")


def test_training_from_pairs_is_seeded(clips, tiny_model, tmp_path):
    (clips / "pairs.csv").write_text("video,copy\n" + "".join(f"originals/{n}.mp4,copies/{n}.mp4\n" for n in PLACES))
    outcomes = [train("dml", clips / "pairs.csv", out=tmp_path / name, model=tiny_model(), epochs=1) for name in "ab"]
    assert outcomes[0].steps >= 5
    assert (tmp_path / "a" / "model.safetensors").read_bytes() == (tmp_path / "b" / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def vcdb(clips, tmp_path_factory):
    """Each original with its copy, one pair that shares only a second, and six distractors."""
    folder = tmp_path_factory.mktemp("vcdb")
    for name in PLACES:
        footage.save(folder / f"core/{name}.mp4", (clips / f"originals/{name}.mp4").read_bytes())
        footage.save(folder / f"core/{name}-copy.mp4", (clips / f"copies/{name}.mp4").read_bytes())
    lines = [f"{name}.mp4,{name}-copy.mp4,00:00:00,00:00:04,00:00:00,00:00:04\n" for name in PLACES]
    lines.append("china.mp4,text.mp4,00:00:00,00:00:01,00:00:00,00:00:01\n")
    footage.save(folder / "annotation/all.txt", "".join(lines).encode())
    for take, name in enumerate(PLACES[:6]):
        write(folder / f"background/{take}.mp4", scene(name, 20 + take, 1), 15)
    return folder


def test_the_papers_recipe_on_vcdbs_pairs(vcdb, tiny_model, tmp_path, monkeypatch):
    mined = []

    def mine(videos, pairs, topics, nearest, among):
        mined.append((pairs, nearest, among))
        return mine_triplets(videos, pairs, topics, nearest, among)

    mine_triplets = dml.mine_triplets
    monkeypatch.setattr(dml, "mine_triplets", mine)
    common = {"model": tiny_model(), "protocol": "paper", "workspace": tmp_path / "space"}
    done = train("dml", vcdb, out=tmp_path / "m", epochs=1, settings={"nearest": 2}, **common)
    assert (done.run["learning_rate"], done.run["batch"]) == (1e-6, 1000)
    ((pairs, _, among),) = mined
    # Two topics each are held out for validation and testing, and the partial pair made one topic of two.
    assert len(pairs) in (4, 5)
    assert among.any() and not among[pairs].any()
    described = [np.load(file) for file in (tmp_path / "space/descriptors").iterdir()]
    assert sorted(len(each["frames"]) for each in described) == [1] * 6 + [4] * 18

    monkeypatch.setattr(Backbone, "__call__", None)
    lines = [evaluate(vcdb, **common | {"model": model})[0] for model in (done.folder, tiny_model())]
    assert [(line["task"], line["queries"], line["gallery"]) for line in lines] == [("vcdb", 18, 24)] * 2

    monkeypatch.setattr(dml, "mine_triplets", lambda *given: mine(*given[:-1], torch.zeros_like(given[-1])))
    with pytest.raises(KinodexError, match=r"no triplets.*nearest=5"):
        train("dml", vcdb, out=tmp_path / "none", **common)
    assert mined[-1][1] == 0


@pytest.mark.parametrize(
    "table",
    [
        "video,copy\noriginals/china.mp4,copies/china.mp4\n",
        "\ufeffOur pairs\r\n\r\nCopy ; VIDEO;Video share\r\n;;\r\ncopies\\china.mp4; originals/china.mp4;0,9\r\n",
        "video\tcopy\tcopy_share\noriginals/china.mp4\tcopies/china.mp4\t95%\noriginals/text.mp4\tcopies/text.mp4\t0.5",
    ],
)
def test_tables_as_people_save_them(clips, table):
    (clips / "table.csv").write_bytes(table.encode())
    assert read_pairs(clips / "table.csv") == [(str(clips / "originals/china.mp4"), str(clips / "copies/china.mp4"))]


@pytest.mark.parametrize(
    ("table", "message"), [("a,b\n", "no column named video"), ("video,copy\n\nx.mp4,y.mp4\n", "Line 3")]
)
def test_a_bad_table_names_the_cause(clips, table, message):
    (clips / "table.csv").write_text(table)
    with pytest.raises(KinodexError, match=message):
        read_pairs(clips / "table.csv")
