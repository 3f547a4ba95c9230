"""Exported towers agree with transformers, and vectors of two models never mix."""

import shutil
from pathlib import Path

import footage
import numpy as np
import pytest
import torch
import transformers
from footage import video

from kinodex import KinodexError
from kinodex.encoders import gpu
from kinodex.encoders.model import Model
from kinodex.media.pictures import model_input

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


def test_a_vector_does_not_depend_on_its_batch(real_model):
    model = Model(real_model)
    pictures = [model_input(footage.picture(name), model.card.framing) for name in ("china", "text", "flower")]
    assert np.allclose(model.encode_pictures(pictures)[2], model.encode_pictures(pictures[2:])[0], atol=1e-3)


def test_the_half_precision_tower_agrees(tiny_model):
    model = Model(tiny_model())
    picture = model_input(footage.picture("china"), model.card.framing)
    tower = gpu.GpuTower(Path(model.card.checkpoint), gpu.accelerator() or "cpu")
    assert (tower.vectors([[picture]]) * model.encode_pictures([picture])).sum() > 0.99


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


def test_the_wrong_kind_of_model_changes_nothing(library, tmp_path, tiny_model):
    footage.save(tmp_path / "bert" / "config.json", b'{"model_type": "bert"}')
    with pytest.raises(KinodexError, match="SigLIP or CLIP"):
        library.index(video(tmp_path / "a.mp4"), model=tmp_path / "bert")
    assert library.model_name == tiny_model()
