"""The Rescorer contract, over NarVid, HANet and the researchers' guide's own method."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import tiny_models
import torch

from kinodex.methods.rescorer import Pairs, rescorer_class
from kinodex.models import cache, trained
from kinodex.models.encoder import Sentence
from kinodex.models.openvino.cpu import unit
from kinodex.models.rescorers.rescoring import ExportedRescorer, QueryReader, Window, window_arrays

GUIDE = Path(__file__).parents[1] / "docs/guides/researchers.md"
WIDTH = 16
TEXTS = ["a dog chases a cat", "a cat sleeps", "the dog runs after a red ball"]
METHODS = {
    "narvid": {"settings": {"temporal_layers": 1, "sentence_projection": True}},
    "hanet": {
        "settings": {"words": 9, "actions": 12, "entities": 24, "hidden": 16, "word_width": 8},
        "vocabulary": ["<unknown>", "dog", "cat", "a"],
    },
    "guide_method:Method": {"settings": {}},
}


class Case:
    """A rescorer with random weights, three queries, and three windows of different lengths."""

    def __init__(self, method):
        torch.manual_seed(0)
        self.config = {"method": method, "width": WIDTH} | METHODS[method]
        self.network = rescorer_class(method)(WIDTH, **self.config["settings"]).eval()
        for weight in self.network.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        rng = np.random.default_rng(0)
        tokens = [unit(rng.normal(size=(len(text.split()), WIDTH))) for text in TEXTS]
        self.sentences = [Sentence(text, its[-1], its) for text, its in zip(TEXTS, tokens, strict=True)]
        self.windows = [Window(*unit(rng.normal(size=(2, length, WIDTH)))) for length in (4, 1, 9)]

    def queries(self, sentences):
        return stacked(QueryReader(self.config)(sentences))

    def frames(self, windows, size=None):
        return stacked(window_arrays(window, size or self.network.window) for window in windows)

    def scores(self, queries, frames):
        return self.network.match(self.network.encode_queries(*queries), self.network.encode_windows(*frames))


def stacked(rows):
    return [torch.tensor(np.stack(column)) for column in zip(*rows, strict=True)]


@pytest.fixture(params=METHODS)
def case(request, tmp_path, monkeypatch):
    if request.param == "hanet" and not find_spec("en_core_web_sm"):
        pytest.skip("HANet needs spaCy's English model")
    (example,) = re.findall(r"```python\n(# my_module.py\n.*?)```", GUIDE.read_text(), re.DOTALL)
    (tmp_path / "guide_method.py").write_text(example)
    monkeypatch.syspath_prepend(tmp_path)
    return Case(request.param)


def test_each_pair_has_scores_that_depend_on_it_alone(case):
    together = case.scores(case.queries(case.sentences), case.frames(case.windows[:2]))
    assert (together.ndim, *together.shape[:2]) == (3, 3, 2)
    assert len(together[..., 0].unique()) == 6
    for row, sentence in enumerate(case.sentences):
        for column, window in enumerate(case.windows[:2]):
            alone = case.scores(case.queries([sentence]), case.frames([window]))
            torch.testing.assert_close(alone[0, 0], together[row, column], atol=1e-5, rtol=1e-4)


def test_padding_changes_no_score(case):
    padded = case.queries(case.sentences[:1])
    if "vocabulary" in case.config:
        ids, mask, spans, *rest = padded
        tight = [ids[:, :5], mask[:, :5], spans[..., :5], *rest]
    else:
        vector, tokens, mask = padded
        tight = [vector, tokens[:, :5], mask[:, :5]]
    frames, captions, mask = case.frames(case.windows[:1], 12)
    if ":" not in case.config["method"]:
        # The contract promises zeros, but the built-in methods heed the masks alone.
        frames[:, 4:], captions[:, 4:] = torch.randn(2, 1, 8, WIDTH)
    if case.config["method"] == "narvid":
        tokens[:, 5:] = torch.randn_like(tokens[:, 5:])
    expected = case.scores(tight, case.frames(case.windows[:1], 4))
    torch.testing.assert_close(case.scores(padded, (frames, captions, mask)), expected, atol=1e-5, rtol=1e-4)


def test_steps_down_its_loss_lower_it(case):
    queries, frames, network = case.queries(case.sentences), case.frames(case.windows), case.network
    labels = (torch.eye(3, 36), torch.ones(3, 36))
    pairs = Pairs(untrained=torch.zeros(3, 3), also_right=torch.zeros(3, 3, dtype=torch.bool), labels=labels)
    optimiser, losses = torch.optim.Adam(network.parameters(), 3e-3), []
    for _ in range(10):
        optimiser.zero_grad()
        loss = network.loss(network.encode_queries(*queries), network.encode_windows(*frames), pairs)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.filterwarnings("ignore")
def test_it_is_served_as_it_was_saved_even_from_a_damaged_cache(case, tmp_path, monkeypatch):
    monkeypatch.setenv("KINODEX_CACHE", str(tmp_path / "cache"))
    tiny_models.export_in_this_process(monkeypatch)
    monkeypatch.setattr(cache.checkpoints, "fetch", lambda name, _: Path(name))
    with torch.no_grad():
        views = case.scores(case.queries(case.sentences[:1]), case.frames(case.windows))[0].numpy()
    fusion = np.linspace(1, 2, views.shape[1])
    facts = {"encoder": "", "window": case.network.window, "reads_captions": True, "fusion": fusion.tolist()}
    (tmp_path / "model").mkdir()
    trained.save(tmp_path / "model", case.config | facts, case.network.state_dict())
    residuals = ExportedRescorer(tmp_path / "model").residuals(case.sentences[0], case.windows)
    assert residuals == pytest.approx(views @ fusion, abs=0.05)
    if ":" in case.config["method"]:
        for file in (tmp_path / "cache").rglob("*.b[il]*"):
            size = file.stat().st_size
            file.unlink()
            file.write_bytes(bytes(size))
        assert ExportedRescorer(tmp_path / "model").residuals(case.sentences[0], case.windows) == pytest.approx(
            residuals
        )
