"""Checkpoints in OpenCLIP's format, with random weights, against OpenCLIP's own output."""

import json

import footage
import numpy as np
import open_clip
import pytest
import tiny_models
import torch
from safetensors.torch import save_file

import kinodex
from kinodex import extras
from kinodex.media.pictures import model_input
from kinodex.models.dual_encoder.export_towers import fingerprint
from kinodex.models.dual_encoder.plain import PlainEncoder
from kinodex.models.dual_encoder.runtime import DualEncoder
from kinodex.training.tunable_towers import TempMeSettings

pytestmark = pytest.mark.filterwarnings("ignore")
TEXTS = ["A man\u2019s dog, running!", "ein roter Bus, nachts", "cat " * 50]
TEXT_TOWER = {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1}
CONFIGS = {
    "own ViT": {
        "model_cfg": {
            "embed_dim": 24,
            "quick_gelu": True,
            "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
            "text_cfg": TEXT_TOWER,
        },
    },
    # As PE-Core and MobileCLIP 2 are published: a tower of timm's, and a text tower apart.
    "timm": {
        "model_cfg": {
            "embed_dim": 24,
            "custom_text": True,
            "vision_cfg": {"timm_model_name": "test_convnext", "image_size": 64, "timm_proj": "linear"},
            "text_cfg": TEXT_TOWER | {"no_causal_mask": True},
        },
        "preprocess_cfg": {"mean": [0, 0, 0], "std": [1, 1, 1], "interpolation": "bilinear", "resize_mode": "squash"},
    },
}


def saved(config, folder):
    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    model = open_clip.create_model(f"local-dir:{folder}").eval()
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return model


@pytest.mark.parametrize("kind", CONFIGS)
def test_both_encoders_give_open_clips_own_vectors(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("KINODEX_CACHE", str(tmp_path / "cache"))
    tiny_models.export_in_this_process(monkeypatch)
    folder = tmp_path / "model"
    model = saved(CONFIGS[kind], folder)
    prepared, plain = DualEncoder(str(folder)), PlainEncoder(str(folder))
    wanted = open_clip.get_model_preprocess_cfg(model)
    assert prepared.framing.centre_crop == (wanted["resize_mode"] == "shortest")
    assert prepared.framing.resample == {"bilinear": 2, "bicubic": 3}[wanted["interpolation"]]
    pictures = [model_input(footage.picture(name), prepared.framing) for name in ("china", "rocket")]
    pixels = torch.tensor((np.array(pictures) / 255 - wanted["mean"]) / wanted["std"]).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        shown = model.encode_image(pixels, normalize=True).numpy()
        said = model.encode_text(open_clip.get_tokenizer(f"local-dir:{folder}")(TEXTS), normalize=True).numpy()
    assert np.abs(shown[0] - shown[1]).max() > 0.05
    # The prepared one may run in half precision.
    for encoder, tolerance in (
        (plain, 1e-4),
        (prepared, 1e-3 if prepared.card.text_precision.floats == "f32" else 0.03),
    ):
        assert encoder.encode_pictures(pictures) == pytest.approx(shown, abs=tolerance)
        assert encoder.encode_texts(TEXTS) == pytest.approx(said, abs=tolerance)
        assert encoder.encode_sentences(["a red bus"])[0].tokens.shape == (5, 24)
    assert prepared.card.picture_precision.weights != "int8"

    with kinodex.Library(tmp_path / "library") as library:
        library.index(footage.video(tmp_path / "three.mp4"), model=folder)
        assert library.search("a cat")
    with pytest.raises(kinodex.KinodexError, match="cannot be tuned"):
        TempMeSettings().schedule(str(folder))
    config = CONFIGS[kind] | {"model_cfg": CONFIGS[kind]["model_cfg"] | {"quick_gelu": kind == "timm"}}
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    assert fingerprint(folder) != prepared.fingerprint


def test_without_the_extra_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "is_installed", lambda extra: extra != "open-clip")
    footage.save(tmp_path / "model/open_clip_config.json", json.dumps(CONFIGS["timm"]).encode())
    with pytest.raises(kinodex.KinodexError, match=r"OpenCLIP's format.*open-clip extra"):
        DualEncoder(str(tmp_path / "model"))
