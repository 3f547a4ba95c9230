"""Exported towers agree with transformers, and vectors of two models never mix."""

import shutil
import weakref
from functools import partial
from pathlib import Path

import footage
import numpy as np
import openvino
import pytest
import torch
import transformers
from footage import video
from openvino import opset15 as ops
from safetensors.torch import load_file, save_file

from kinodex import KinodexError
from kinodex.media.pictures import model_input
from kinodex.models import cache
from kinodex.models.dual_encoder import gpu, graphs, merging_schedule
from kinodex.models.dual_encoder.export_towers import fingerprint
from kinodex.models.dual_encoder.layout import TOKEN_EMBEDDINGS, read_layout, read_weights
from kinodex.models.dual_encoder.token_merging import merge_tokens
from kinodex.models.dual_encoder.towers import load_towers
from kinodex.models.model import Model
from kinodex.models.openvino import precision
from kinodex.models.openvino.cpu import CpuGraph
from kinodex.models.openvino.layers import floats

TEXTS = ["a woman rides a bicycle", "ein roter Bus im Schnee, nachts!"]


def reference_vectors(model, image):
    checkpoint = model.card.checkpoint
    network = transformers.AutoModel.from_pretrained(checkpoint)
    side, kind = model.card.framing.side, network.config.model_type
    if kind == "clip":
        processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": side}, crop_size=side)
    elif kind == "siglip2":
        processor, image = transformers.Siglip2ImageProcessorPil(max_num_patches=16), image.resize((side, side), 3)
    else:
        processor = transformers.SiglipImageProcessorPil.from_pretrained(checkpoint, size=[side, side])
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint, padding_side="right")
    ids = tokenizer(
        [text.lower() for text in TEXTS],
        padding="max_length",
        truncation=True,
        max_length=model.card.text_format.length,
    ).input_ids
    with torch.no_grad():
        output = network(input_ids=torch.tensor(ids), **processor(image, return_tensors="pt"))
    return output.image_embeds.numpy(), output.text_embeds.numpy()


@pytest.mark.parametrize("kind", ["real", "siglip", "siglip2", "clip"])
def test_the_export_agrees_with_transformers(kind, tiny_model, real_model):
    model = Model(real_model if kind == "real" else tiny_model(kind))
    image = next(footage.av.open(footage.BUNNY).decode(video=0)).to_image()
    pictures, texts = reference_vectors(model, image)
    assert (model.encode_pictures([model_input(image, model.card.framing)]) * pictures).sum() > 0.985
    assert (model.encode_texts(TEXTS) * texts).sum(axis=1).min() > 0.99


@pytest.mark.parametrize("kind", ["siglip", "siglip2", "clip"])
def test_the_graphs_compute_what_transformers_does(kind, checkpoint):
    folder = checkpoint(kind, layers=3)
    layout, weights, (pictures, texts) = read_layout(folder), read_weights(folder), load_towers(folder)
    picture, ids = model_input(footage.picture("china"), layout.framing), np.array([5, 9, 7] + [28] * 45)
    for graph, arguments, tower in (
        (graphs.picture_graph(layout, weights), [picture], pictures),
        (graphs.text_graph(layout, weights, 28), [ids, weights(TOKEN_EMBEDDINGS)[ids]], texts),
    ):
        expected = tower(torch.tensor(arguments[0][None])).detach().numpy()[0]
        assert CpuGraph(graph, "f32")([arguments])[0][0] == pytest.approx(expected, abs=1e-4)


def test_repeats_are_merged_into_the_token_that_matters_most():
    directions, importance = np.eye(8)[[0, 1, 0, 2, 1, 0]], [1, 5, 4, 0.1, 2, 3]
    tokens = openvino.opset15.parameter([1, 6, 8], np.float32)
    merged = merge_tokens(tokens, floats([[1, 1, 2, 1, 1, 1]]), tokens, floats([importance]), 3)
    ((kept, sizes),) = CpuGraph(openvino.Model(list(merged), [tokens]), "f32")([[directions.astype(np.float32)]])
    assert (kept.tolist(), sizes.tolist()) == (np.eye(8)[[1, 0, 2]].tolist(), [2, 4, 1])


@pytest.mark.parametrize("kind", ["siglip", "siglip2"])
def test_torch_merges_tokens_as_the_graph_does(kind, checkpoint):
    folder = checkpoint(kind, layers=4)
    layout = read_layout(folder)
    pictures = [model_input(footage.picture(name), layout.framing) for name in ("china", "flower", "rocket")]
    graph = CpuGraph(graphs.picture_graph(layout, read_weights(folder), merged=True), "f32")
    expected = np.array([vector for (vector,) in graph([[picture] for picture in pictures])])
    tower, batch = load_towers(folder)[0].requires_grad_(False), torch.tensor(np.stack(pictures))
    assert gpu.merged_vectors(tower, batch).numpy() == pytest.approx(expected, abs=1e-4)
    assert tower(batch).numpy() != pytest.approx(expected, abs=1e-3)


def test_the_fingerprint_covers_token_merging(checkpoint, monkeypatch):
    siglip, clip = checkpoint("siglip", layers=3), checkpoint("clip", layers=3)
    before = fingerprint(siglip), fingerprint(clip), cache.prepared_folder(str(siglip))
    monkeypatch.setattr(merging_schedule, "SCHEDULE", ((0.25, 0.5),))
    assert fingerprint(siglip) != before[0]
    assert fingerprint(clip) == before[1]
    assert cache.prepared_folder(str(siglip)) != before[2]


def test_the_default_model_keeps_the_fingerprint_that_libraries_hold(real_model):
    assert fingerprint(Path(Model(real_model).card.checkpoint)) == "07d7aa37d254bc0c069473470ca45805"


def test_a_machines_precision_has_no_say_in_merging(checkpoint, tmp_path, monkeypatch):
    folder = checkpoint("siglip", layers=1)
    layout, weights = read_layout(folder), read_weights(folder)
    plain = partial(graphs.picture_graph, layout, weights)
    calibration, check = precision.picture_inputs(layout.framing)
    export = partial(precision.export_fastest, plain, tmp_path / "tower.xml", calibration=calibration, check=check)
    # Weights of two bits stand for a CPU whose int8 is too coarse.
    monkeypatch.setattr(precision, "_precisions", lambda: [("f32", 2), ("f32", None)])
    chosen, _ = export(merged=partial(plain, merged=True), least_agreement=0.99)
    assert (chosen.weights, chosen.merged_tokens) == ("f32", True)
    monkeypatch.setattr(merging_schedule, "LEAST_AGREEMENT", 0.9999)
    chosen, _ = export(merged=partial(plain, merged=True), least_agreement=0.5)
    assert not chosen.merged_tokens


def test_a_tower_that_noise_unsettles_may_stray_as_far_in_int8(checkpoint, tmp_path, monkeypatch):
    folder = checkpoint("siglip", layers=1)
    layout = read_layout(folder)
    steady = partial(graphs.picture_graph, layout, read_weights(folder))
    calibration, check = precision.picture_inputs(layout.framing)
    monkeypatch.setattr(precision, "_precisions", lambda: [("f32", 2), ("f32", None)])

    def unsteady():
        """It sees only the lowest bit of the first pixel."""
        graph = steady()
        (pixels,) = graph.get_parameters()
        readers = pixels.output(0).get_target_inputs()
        first = ops.slice(pixels, [0, 0], [1, 1], [1, 1], [1, 2])
        lowest = ops.bitwise_and(first, ops.constant(np.uint8(1))) * ops.constant(np.uint8(255))
        for reader in readers:
            reader.replace_source_output(ops.broadcast(lowest, ops.shape_of(pixels)).output(0))
        return graph

    def weights(build, **options):
        given = {"calibration": calibration, "check": check, "least_agreement": 0.99}
        return precision.export_fastest(build, tmp_path / "tower.xml", **given, **options)[0].weights

    assert weights(steady, is_unsteady=True) == "f32"
    assert weights(unsteady) == "f32"
    assert weights(unsteady, is_unsteady=True) == "int8"


def test_the_default_model_merges_tokens_and_survives_a_flat_picture(real_model):
    model = Model(real_model)
    assert model.card.picture_precision.merged_tokens
    white, black = model.encode_pictures([np.full((224, 224, 3), level, np.uint8) for level in (255, 0)])
    assert (white - black) @ np.subtract(*model.encode_texts(["plain white", "plain black"])) > 0


@pytest.mark.parametrize("stored", ["bfloat16", "pickle"])
def test_weights_are_read_however_they_are_stored(stored, checkpoint, tmp_path):
    original = checkpoint("siglip", layers=3)
    tensors = load_file(original / "model.safetensors")
    if stored == "pickle":
        torch.save(tensors, tmp_path / "pytorch_model.bin")
    else:
        save_file({name: tensor.bfloat16() for name, tensor in tensors.items()}, tmp_path / "model.safetensors")
    assert read_weights(tmp_path)(TOKEN_EMBEDDINGS) == pytest.approx(read_weights(original)(TOKEN_EMBEDDINGS), rel=0.01)


def test_a_vector_does_not_depend_on_its_batch(real_model):
    model = Model(real_model)
    pictures = [model_input(footage.picture(name), model.card.framing) for name in ("china", "text", "flower")]
    assert np.allclose(model.encode_pictures(pictures)[2], model.encode_pictures(pictures[2:])[0], atol=1e-3)


@pytest.mark.parametrize("merged", [False, True])
def test_the_half_precision_tower_agrees(checkpoint, merged):
    folder = checkpoint("siglip", layers=1)
    layout = read_layout(folder)
    picture = model_input(footage.picture("china"), layout.framing)
    tower = gpu.GpuTower(folder, gpu.accelerator() or "cpu", merged=merged)
    graph = CpuGraph(graphs.picture_graph(layout, read_weights(folder), merged=merged), "f32")
    assert (tower.vectors([[picture]]) * graph.vectors([[picture]])).sum() > 0.99


def test_a_change_of_model_encodes_everything_again_even_what_is_offline(library, tmp_path, tiny_model):
    for folder, name in (("named", "china"), ("other", "rocket"), ("drive", "coffee")):
        library.index(video(tmp_path / folder / f"{name}.mp4", [(name, 2)]).parent)
    shutil.move(tmp_path / "drive", tmp_path / "away")
    assert library.index(tmp_path / "named", model=tiny_model("clip")).indexed == 2
    for name in ("china", "rocket", "coffee"):
        hits = library.search(image=footage.picture(name))
        assert (len(hits), Path(hits[0].path).stem) == (3, name)
    shutil.move(tmp_path / "away", tmp_path / "drive")
    assert library.index().indexed == 1
    assert library.index(model=tiny_model()).frames_encoded == 0


def test_closing_a_library_lets_go_of_its_model_at_once(library, tmp_path):
    library.index(video(tmp_path / "a.mp4"))
    library.search("a cat")
    model = weakref.ref(library._model)
    library.close()
    assert model() is None


def test_the_wrong_kind_of_model_changes_nothing(library, tmp_path, tiny_model):
    footage.save(tmp_path / "bert" / "config.json", b'{"model_type": "bert"}')
    with pytest.raises(KinodexError, match="SigLIP or CLIP"):
        library.index(video(tmp_path / "a.mp4"), model=tmp_path / "bert")
    assert library.model_name == tiny_model()
