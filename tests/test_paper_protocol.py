"""`--protocol paper`: each paper's recipe in `train`, the same figures from `eval`, and the records of both."""

import json
import logging
import shutil
from collections import Counter
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import footage
import numpy as np
import pytest
import synthetic
import tiny_models
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from typer.testing import CliRunner

import kinodex
from kinodex.cli.commands import app
from kinodex.evaluation import datasets
from kinodex.media.sampling.protocol import sample_evenly
from kinodex.media.types import Chunk, Framing, ProtocolJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.methods.narvid import NarVid, Temporal
from kinodex.models import cache, captioner
from kinodex.training import loop
from kinodex.training.recipe import Plan, Recipe

pytestmark = pytest.mark.filterwarnings("ignore")
# As CLIP's base models are shaped: NarVid's temporal blocks can start from these layers.
LIKE_CLIPS_TEXT = {"hidden_size": 32, "intermediate_size": 128, "num_attention_heads": 8, "max_position_embeddings": 77}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """72 clips of 2.5 s, at two frames a second."""
    return synthetic.make(synthetic.roles, tmp_path_factory.mktemp("roles"), 72)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_models.save("clip", tmp_path_factory.mktemp("base"), layers=2, text_shape=LIKE_CLIPS_TEXT)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return {"protocol": "paper", "workspace": tmp_path_factory.mktemp("workspace")}


@pytest.fixture(autouse=True)
def no_exports(tmp_path, monkeypatch):
    """The protocol needs no int8 or merged encoder, so none may be prepared."""
    monkeypatch.setenv("KINODEX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_run_export", None)


def mean_ranks(lines, model=None):
    return [line["MnR"] for line in lines if line.get("model") == model]


@pytest.mark.parametrize(
    ("frames", "fills", "seconds"),
    [
        (3, False, [0, 2, 4]),
        (12, False, [0, 1, 2, 3, 4]),
        (None, False, [0, 1, 2, 3, 4]),
        (6, True, [0, 0.5, 1.5, 2.5, 3.5, 4.5]),
    ],
)
def test_a_frame_a_second_is_thinned_and_filled_only_when_asked(tmp_path, frames, fills, seconds):
    path = footage.write(tmp_path / "a.mp4", [np.full((48, 96, 3), 200, np.uint8)] * 10, 2)
    framing = Framing(32, False, Image.Resampling.BICUBIC)
    job = ProtocolJob(path=str(path), framing=framing, frames=frames, fills=fills, letterbox=True)
    (chunk,) = (answer for answer in sample_evenly(job) if isinstance(answer, Chunk))
    assert [sample.time_seconds for sample in chunk.samples] == pytest.approx(seconds)
    assert chunk.end_seconds == pytest.approx(5)
    assert (chunk.samples[0].pixels[:, 0, 0] > 100).tolist() == [False] * 8 + [True] * 16 + [False] * 8


def test_bertadam_makes_no_correction_for_bias_and_slow_weights_decay_slowly():
    class Slow(Recipe):
        def haste(self, weight, steps):
            return 0.1

    recipe = Slow()
    recipe.weight = torch.nn.Parameter(torch.ones(1, 1))
    plan = Plan(learning_rate=0.1, betas=(0.9, 0.98), epsilon=0.01, warm_up=None, corrects_bias=False)
    optimiser = loop.optimiser_for(recipe, plan, 3)
    expected, first, second = 1.0, 0.0, 0.0
    for step, gradient in enumerate([0.5, -2.0, 1.0]):
        loop.set_rates(optimiser, plan, step, 3)
        recipe.weight.grad = torch.full((1, 1), gradient)
        optimiser.step()
        first = 0.9 * first + 0.1 * gradient
        second = 0.98 * second + 0.02 * gradient**2
        expected -= 0.01 * (first / (second**0.5 + 0.01) + 0.2 * expected)
    assert recipe.weight.item() == pytest.approx(expected, abs=1e-6)


def test_narvids_temporal_blocks_start_as_the_text_towers_layers(base):
    text = transformers.AutoModel.from_pretrained(base).text_model
    blocks = Temporal(32, layers=1, window=4, quick_gelu=True)
    blocks.start_from(text)
    frames = torch.randn(2, 4, 32, generator=torch.Generator().manual_seed(0))
    placed = frames + text.embeddings.position_embedding.weight[:4]
    expected = frames + text.encoder(inputs_embeds=placed).last_hidden_state
    torch.testing.assert_close(blocks(frames, torch.ones(2, 4)), expected, atol=1e-5, rtol=1e-4)


def test_narvid_standardises_each_view_over_the_whole_matrix():
    views = torch.tensor([[[1.0, 10.0], [2.0, 30.0], [3.0, 20.0]]])
    assert NarVid(8).rank_all(views, torch.ones(1, 3)).tolist() == [[-2, 1, 1]]


@pytest.mark.slow
def test_narvid_tunes_its_towers_on_a_caption_for_each_frame(clips, base, paper, tmp_path, monkeypatch, caplog):
    prompts = []

    class ByBrightness:
        def __init__(self, _, prompt):
            assert "will be downloaded first" in caplog.text and "72 videos take roughly" in caplog.text
            prompts.append(prompt)

        def __call__(self, images):
            return ["bright" * (int(np.mean(image)) % 5) + "frame" for image in images]

    monkeypatch.setattr(captioner, "Captioner", ByBrightness)
    settings = {"temporal_layers": 1, "captioner": "nobody/captioner"}
    options = {"epochs": 2, "batch": 16, "learning_rate": 1e-3, "settings": settings}
    done = kinodex.train("narvid", clips, out=tmp_path / "first", model=base, **options, **paper)
    model = Path(shutil.move(done.folder, tmp_path / "moved"))
    config = json.loads((model / "config.json").read_text())
    assert (config["window"], config["tokens"], config["settings"]["quick_gelu"]) == (12, 64, True)
    assert {len(json.loads(file.read_text())) for file in (paper["workspace"] / "captions").iterdir()} == {3}

    before, after = load_file(Path(base, "model.safetensors")), load_file(model / "towers/model.safetensors")
    assert not [name for name in after if "embeddings" in name]
    for tower, name in (("pictures", "vision_model"), ("texts", "text_model")):
        layer = "encoder.layers.0.mlp.fc1.weight"
        moved = (after[f"{tower}.backbone.{layer}"] - before[f"{name}.{layer}"]).abs().max()
        # Six steps at most, at a thousandth of the rate.
        assert 0 < moved < 1e-5

    again = kinodex.evaluate(clips, model=model, **paper)
    assert mean_ranks(again) == pytest.approx(mean_ranks(done.figures, "trained"), abs=0.1)
    assert prompts == ["plain"]

    tiny_models.export_in_this_process(monkeypatch)
    (tmp_path / "narration.json").write_text(json.dumps([{"video_file": n, "caption_1": n * 9} for n in "012"]))
    with kinodex.Library(tmp_path / "library") as library:
        library.index([clips / f"{n}.mp4" for n in "012"], model=model, narration=tmp_path / "narration.json")
        assert any(hit.explanation.rescored_by > 0 for hit in library.search("a red ball", explain=True))


@pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="HANet needs spaCy's English model")
def test_hanet_averages_its_levels_over_twenty_frames(clips, base, paper, tmp_path):
    done = kinodex.train("hanet", clips, out=tmp_path / "model", model=base, epochs=2, settings={"hidden": 16}, **paper)
    config = json.loads((tmp_path / "model/config.json").read_text())
    assert (config["settings"]["levels_apart"], len(config["fusion"]), done.run["batch"]) == (False, 1, 64)
    again = kinodex.evaluate(clips, model=done.folder, **paper)
    assert (mean_ranks(again), again[0]["run"]["frames"]) == (mean_ranks(done.figures, "trained"), 20)
    as_rescorer = kinodex.evaluate(clips, model=done.folder, pooling="search", **paper)
    assert as_rescorer[0]["run"]["pooling"] == "search" and mean_ranks(as_rescorer) != mean_ranks(again)


def test_tempme_reads_each_video_once_and_eval_agrees(clips, base, tmp_path, monkeypatch):
    copied = shutil.copytree(clips, tmp_path / "clips")
    hashed, decoded = Counter(), Counter()
    digest, chunks = datasets.sampled_digest, QueryDecoder.chunks
    monkeypatch.setattr(datasets, "sampled_digest", lambda path: hashed.update([path]) or digest(path))
    monkeypatch.setattr(QueryDecoder, "chunks", lambda self, job: decoded.update([job.path]) or chunks(self, job))
    options = {"epochs": 1, "batch": 16, "seed": 7, "settings": {"frames": 4}}
    done = kinodex.train("tempme", copied, out=tmp_path / "model", model=base, protocol="paper", **options)
    again = kinodex.evaluate(copied, model=done.folder, protocol="paper", out=None)
    assert (len(hashed), len(decoded), {*hashed.values(), *decoded.values()}) == (72, 72, {1})
    assert mean_ranks(again) == pytest.approx(mean_ranks(done.figures, "trained"), abs=0.1)
    record = {"model": base, "protocol": "paper", "split": "its own", "seed": 7, "version": version("kinodex")}
    assert record.items() <= json.loads((tmp_path / "model/config.json").read_text())["run"].items()
    assert {"seed": 7, "split": "test", "tokens": 32, "training": done.run}.items() <= again[0]["run"].items()


def test_eval_records_its_run_and_says_when_it_made_up_the_split(clips, base, paper, tmp_path, caplog):
    rows = "".join(f"{row['video']},{row['caption']}\n" for row in synthetic.read_lines(clips / "captions.jsonl"))
    (tmp_path / "captions.csv").write_text("video,caption\n" + rows)
    with caplog.at_level(logging.WARNING):
        kinodex.evaluate(clips, model=base, split="test", **paper)
        kinodex.evaluate(tmp_path, videos=clips, model=base, **paper)
        assert "made up" not in caplog.text
        line, _ = kinodex.evaluate(tmp_path, videos=clips, model=base, split="test", out=tmp_path / "run", **paper)
    assert "captions.csv has no test split of its own, so one was made up" in caplog.text
    record = json.loads((tmp_path / "run/record.json").read_text())
    assert record == line["run"]
    expected = {"model": base, "protocol": "paper", "split": "test", "split_is_made_up": True, "seed": None}
    assert (expected | {"version": version("kinodex")}).items() <= record.items()


def test_several_runs_make_one_table(clips, base, paper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = {f"f_{n}": kinodex.evaluate(clips, model=base, frames=n, out=f"f_{n}", **paper)[0] for n in (1, 2)}
    words = ["eval", str(clips), "--model", base, "--protocol", "paper", "--workspace", str(paper["workspace"])]
    words += ["--against", "f_1", "--against", "f_2"]
    markdown, latex, text = (
        CliRunner().invoke(app, [*words, *more], catch_exceptions=False).stdout.splitlines()
        for more in (["--format", "markdown"], ["--format", "latex"], [])
    )
    cells = [[cell.strip() for cell in row.split("|")[1:-1]] for row in markdown[2:5]]
    assert [row[1] for row in cells] == ["f_1", "f_2", "this run"]
    for row, line in zip(cells, runs.values(), strict=False):
        assert float(row[5]) == pytest.approx(line["MnR"], abs=0.051)
        assert float(row[-1].split()[1]) == pytest.approx(float(cells[2][2]) - line["R@1"], abs=0.11)
    assert (latex[0], latex[4].split(" & ")[1]) == (r"\begin{tabular}{llllllll}", r"f\_1")
    assert (len(markdown), len(text)) == (8, 7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"protocol": "paper", "effort": "fast"}, "--effort has no part"),
        ({"protocol": "paper", "fusion": "late"}, "--fusion has no part"),
        ({"protocol": "paper", "narration": "n.json"}, "reads no captions"),
        ({"pooling": "search"}, "--pooling belongs to --protocol paper"),
    ],
)
def test_an_option_that_would_change_nothing_is_refused(clips, base, options, cause):
    with pytest.raises(kinodex.KinodexError, match=cause):
        kinodex.evaluate(clips, model=base, **options)
