import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest
import synthetic
import tiny_models
import torch
from safetensors.torch import load_file

import kinodex
from kinodex.training import loop

DOCS = Path(__file__).parents[1] / "docs"
SMALL = {"narration": False, "temporal_layers": 1}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return synthetic.make(synthetic.roles, tmp_path_factory.mktemp("roles"), 72)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture
def train(clips, tiny_model, workspace, tmp_path, own_cache):
    def run(name, method="narvid", settings=SMALL, **options):
        places = {"out": tmp_path / name, "model": tiny_model(), "workspace": workspace}
        return kinodex.train(method, clips, settings=settings, **places, **options)

    return run


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def test_a_stopped_run_goes_on_to_exactly_the_same_model(train, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    seen = []

    def stop_once(what, done, _):
        if what.startswith("Epoch"):
            seen.append(done)
            if seen.count(8) == 1 and done == 8:
                raise KeyboardInterrupt

    whole = train("whole", epochs=3)
    with pytest.raises(KeyboardInterrupt):
        train("broken", epochs=3, on_progress=stop_once)
    with pytest.raises(kinodex.KinodexError, match="other settings"):
        train("broken", epochs=4)
    resumed = train("broken", epochs=3, on_progress=stop_once)
    assert seen == list(range(1, whole.steps + 1))
    assert (tmp_path / "whole/curves.csv").read_text() == (tmp_path / "broken/curves.csv").read_text()
    torch.testing.assert_close(weights(whole.folder), weights(resumed.folder), atol=0, rtol=0)
    assert {file.name for file in (tmp_path / "broken").iterdir()} == {
        *("README.md", "config.json", "curves.csv", "curves.svg", "model.safetensors")
    }
    with pytest.raises(kinodex.KinodexError, match="not empty"):
        train("whole", epochs=3)


@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_same_model(train, clips, tiny_model, tmp_path):
    script = (
        "import os, sys, kinodex\n"
        "die = lambda what, done, _: what.startswith('Epoch 2') and os.kill(os.getpid(), 9)\n"
        f"kinodex.train('narvid', sys.argv[1], out=sys.argv[2], model=sys.argv[3], settings={SMALL}, epochs=3, "
        "on_progress=die)"
    )
    assert subprocess.run([sys.executable, "-c", script, clips, tmp_path / "killed", tiny_model()]).returncode == -9
    stages = set()
    resumed = train("killed", epochs=3, on_progress=lambda what, *_: stages.add(what.partition(":")[0]))
    assert stages & {"Epoch 1", "Epoch 2"} == {"Epoch 2"}
    torch.testing.assert_close(weights(train("whole", epochs=3).folder), weights(resumed.folder))


@pytest.mark.slow
def test_two_processes_learn_what_one_does(train, clips, tiny_model, tmp_path):
    train("one", epochs=1, batch=16)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    words = ["narvid", clips, "--out", tmp_path / "two", "--model", tiny_model(), "--epochs", "1", "--batch", "16"]
    settings = [f"--set={name}={value}" for name, value in SMALL.items()]
    printed = subprocess.check_output([*launch, "-m", "kinodex", "train", *words, *settings, "--json"], timeout=200)
    assert json.loads(printed)["steps"] == 3
    assert "outcomes" not in json.loads(printed)
    one, two = (
        [float(row.split(",")[1]) for row in (tmp_path / n / "curves.csv").read_text().split()[2:]]
        for n in ("one", "two")
    )
    assert two == pytest.approx(one, rel=0.01)


def test_it_says_when_training_made_things_worse(train, caplog, monkeypatch):
    from kinodex.training.rescorers import RescorerRecipe

    monkeypatch.setattr(RescorerRecipe, "untrained", lambda _: 301.0)
    with caplog.at_level(logging.WARNING):
        done = train("worse", epochs=1)
    assert "worse than the untrained" in caplog.text
    assert "worse than the untrained" in Path(done.folder, "README.md").read_text()


@pytest.mark.slow
def test_the_method_in_the_docs_trains_and_serves(train, clips, tmp_path, monkeypatch, cli):
    (example,) = re.findall(
        r"```python\n(# my_module.py\n.*?)```", (DOCS / "guides/researchers.md").read_text(), re.DOTALL
    )
    (tmp_path / "my_module.py").write_text(example)
    monkeypatch.chdir(tmp_path)
    done = train("own", "my_module:Method", {"rank": "8"}, epochs=20, learning_rate=0.01)
    assert done.validation > done.untrained_validation
    monkeypatch.chdir(clips)
    assert cli(tmp_path / "library", "index", clips, "--model", done.folder).returncode == 0
    hits = cli(tmp_path / "library", "search", "the red ball", "--explain", "--json").lines
    assert any(hit["explanation"]["rescored_by"] > 0 for hit in hits)


def test_validation_is_scored_with_weights_that_were_fitted_on_other_videos(train, monkeypatch):
    from kinodex.training.rescorers import RescorerRecipe

    def noise(recipe, split):
        part = recipe.parts[split]
        return torch.randn(len(part.captions), len(part.clips), 200, generator=torch.Generator().manual_seed(0))

    # So many views can be weighted to put every caption that they are fitted on first, for a sum of 300.
    monkeypatch.setattr(RescorerRecipe, "views", noise)
    assert train("noise", epochs=1).validation < 200


@pytest.mark.slow
def test_eval_leaves_out_what_a_model_was_trained_on(tiny_model, tmp_path, own_cache, monkeypatch):
    tiny_models.export_in_this_process(monkeypatch)
    clips = synthetic.make(synthetic.roles, tmp_path / "clips", 24)
    rows = synthetic.read_lines(clips / "captions.jsonl")
    (clips / "captions.jsonl").write_text("".join(json.dumps(row | {"split": ""}) + "\n" for row in rows))
    done = kinodex.train("narvid", clips, out=tmp_path / "model", model=tiny_model(), epochs=1, settings=SMALL)
    assert kinodex.evaluate(clips, model=done.folder)[0]["gallery"] == 6
    assert kinodex.evaluate(clips, model=done.folder, split="all")[0]["gallery"] == 24


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        ("tempy", {}, "no method 'tempy'"),
        ("nowhere:Method", {}, "Cannot load nowhere:Method"),
        ("json:JSONDecoder", {}, "not a method"),
        ("narvid", {"nucleous": 1}, "no setting 'nucleous'. Choose from narration"),
        ("narvid", {"nucleus": "some"}, "nucleus cannot be 'some'"),
        ("tempme", {"frames": 5, "groups": "[2]"}, "5 frames cannot be joined"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(train, tmp_path, method, settings, cause):
    with pytest.raises(kinodex.KinodexError, match=cause):
        train("model", method, settings)
    assert not (tmp_path / "model").exists()
