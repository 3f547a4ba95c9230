"""The Encoder contract, over every kind of tower on each runtime."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import footage
import numpy as np
import pytest
import tiny_models
import torch
import transformers

from kinodex import extras
from kinodex.media.pictures import model_input
from kinodex.methods.tempme import Schedule
from kinodex.models import cache, trained
from kinodex.models.dual_encoder import gpu
from kinodex.models.dual_encoder.plain import PlainEncoder
from kinodex.models.dual_encoder.runtime import DualEncoder
from kinodex.models.dual_encoder.towers import load_towers
from kinodex.models.encoder import Encoder

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
KINDS = ["siglip", "siglip2", "clip", "tempme"]
PREPARED = [(kind, runtime) for kind in KINDS for runtime in ("openvino", "torch")]
PLAIN = [("siglip", "plain torch"), ("tempme", "plain torch"), ("clip", "plain openvino")]
TEXTS = ["a cat", "a rocket lifts off", "ein roter Bus, nachts!"]


@pytest.fixture(scope="module")
def names(tiny_model, tmp_path_factory):
    tempme = tmp_path_factory.mktemp("tempme")
    schedule = Schedule(frames=2, groups=(2,), joining_layers=(0,), cross_keep=0.9)
    trained.save(tempme, {"method": "tempme", "base": tiny_model(), "schedule": asdict(schedule)}, {})
    with pytest.MonkeyPatch.context() as patch:
        tiny_models.export_in_this_process(patch)
        export = cache.prepare(str(tempme))
        made = {kind: str(tempme) if kind == "tempme" else tiny_model(kind) for kind in KINDS}
    yield made
    cache.discard(export)
    export.with_suffix(".lock").unlink(missing_ok=True)


@pytest.fixture(scope="module", params=PREPARED + PLAIN, ids="-".join)
def encoder(request, names):
    kind, runtime = request.param
    with pytest.MonkeyPatch.context() as patch:
        if runtime.startswith("plain"):
            patch.setattr(extras, "is_installed", lambda _: runtime == "plain torch")
            encoder = PlainEncoder(names[kind])
            assert type(encoder._runtime).__name__ == ("TorchRuntime" if "torch" in runtime else "GraphRuntime")
            return encoder
        device = (gpu.accelerator() or "cpu") if runtime == "torch" else None
        patch.setattr(gpu, "accelerator", lambda: None)
        encoder = DualEncoder(names[kind], torch_device=device)
        assert isinstance(encoder._picture_tower, gpu.GpuTower) == (runtime == "torch")
    return encoder


@pytest.fixture
def pictures(encoder):
    return [model_input(footage.picture(name), encoder.framing) for name in ("china", "text", "flower", "rocket")]


def test_pictures_and_sentences_give_unit_vectors_in_one_space(encoder, pictures):
    assert isinstance(encoder, Encoder)
    shown, said = encoder.encode_pictures(pictures), encoder.encode_texts(TEXTS)
    assert (shown @ said.T).shape == (4, 3)
    for vectors in (shown, said):
        assert vectors.dtype == np.float32
        assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
        assert len(np.unique(vectors, axis=0)) == len(vectors)


def test_nothing_gives_no_rows(encoder):
    empty = (0, encoder.encode_texts(["a"]).shape[1])
    assert encoder.encode_pictures([]).shape == encoder.encode_clips([[]]).shape == empty
    assert encoder.encode_texts([]).shape == empty
    assert encoder.encode_sentences([]) == []


def test_a_vector_does_not_depend_on_its_batch(encoder, pictures):
    assert encoder.encode_pictures(pictures)[3] == pytest.approx(encoder.encode_pictures(pictures[3:])[0], abs=5e-3)
    assert encoder.encode_texts(TEXTS * 50)[-1] == pytest.approx(encoder.encode_texts(TEXTS[-1:])[0], abs=5e-3)


def test_clips_of_any_length_give_a_row_for_each_picture_in_order(encoder, pictures):
    clips = [pictures[:3], [], pictures[3:]]
    apart = np.concatenate([encoder.encode_clips([clip]) for clip in clips])
    assert len(apart) == 4
    assert encoder.encode_clips(clips) == pytest.approx(apart, abs=5e-3)


def test_any_text_is_taken_and_case_and_spacing_do_not_count(encoder):
    plain, shouted, *odd = encoder.encode_texts(["a cat", "  A\tCAT\n", "", "\udc80", "猫", "cat " * 500])
    assert shouted == pytest.approx(plain, abs=1e-6)
    assert np.isfinite(odd).all()


def test_a_sentence_holds_its_text_its_vector_and_its_tokens(encoder):
    short, long = encoder.encode_sentences(TEXTS[:2])
    assert (short.text, long.text) == tuple(TEXTS[:2])
    assert long.vector == pytest.approx(encoder.encode_texts(TEXTS[1:2])[0], abs=1e-6)
    assert 0 < len(short.tokens) < len(long.tokens)
    assert long.tokens.shape[1:] == long.vector.shape


def test_a_sentence_keeps_its_last_token_though_clip_pads_with_it(encoder):
    (sentence,) = encoder.encode_sentences(["a cat"])
    assert len(sentence.tokens) == len(encoder.tokenizer.unpadded("a cat"))


def test_threads_get_their_own_answers(encoder, pictures):
    with ThreadPoolExecutor(4) as threads:
        shown = np.concatenate(list(threads.map(lambda picture: encoder.encode_pictures([picture]), pictures)))
        said = np.concatenate(list(threads.map(lambda text: encoder.encode_texts([text]), TEXTS)))
    assert shown == pytest.approx(encoder.encode_pictures(pictures), abs=5e-3)
    assert said == pytest.approx(encoder.encode_texts(TEXTS), abs=5e-3)


@pytest.mark.parametrize("encoder", PREPARED, ids="-".join, indirect=True)
def test_vectors_are_those_of_the_checkpoint_in_float32(encoder, pictures):
    picture_tower, text_tower = load_towers(Path(encoder.card.checkpoint))
    batch = torch.tensor(np.stack(pictures))
    with torch.no_grad():
        if encoder.card.picture_precision.merged_tokens:
            shown = gpu.merged_vectors(picture_tower, batch)
        elif encoder.card.clip_frames:
            shown = picture_tower(batch.unflatten(0, (2, 2))).flatten(0, 1)
        else:
            shown = picture_tower(batch)
        said = text_tower(torch.tensor(np.array([encoder.tokenizer(text) for text in TEXTS])))
    # Rounding can tip a choice of which tokens to merge, and a tiny tower has few. `test_models` is exact, in float32.
    least = 0.95 if encoder.card.picture_precision.merged_tokens else 0.98
    assert torch.cosine_similarity(torch.tensor(encoder.encode_clips([pictures])), shown).min() > least
    assert torch.cosine_similarity(torch.tensor(encoder.encode_texts(TEXTS)), said).min() > 0.99


def test_clips_text_tower_skips_the_padding_and_gives_what_it_would_with_it(names):
    ids, counts = PlainEncoder(names["clip"]).token_ids([*TEXTS, "", "cat " * 500, "a rocket"])
    model = transformers.AutoModel.from_pretrained(names["clip"])
    _, tower = load_towers(Path(names["clip"]))
    read = []
    tower.backbone.register_forward_hook(lambda _, __, outputs: read.append(outputs.last_hidden_state[..., 0].numel()))
    with torch.no_grad():
        vectors, tokens = tower.with_tokens(torch.from_numpy(ids))
        whole = model.text_model(torch.from_numpy(ids))
        torch.testing.assert_close(vectors, model.text_projection(whole.pooler_output))
        for ours, theirs, count in zip(tokens, model.text_projection(whole.last_hidden_state), counts, strict=True):
            torch.testing.assert_close(ours[:count], theirs[:count])
    assert sum(read) < sum(counts) + 5 * len(counts) < ids.size


@pytest.mark.parametrize("kind", ["siglip", "clip"])
@pytest.mark.parametrize("has_torch", [True, False])
def test_the_plain_encoder_is_transformers_own_model(names, kind, has_torch, monkeypatch):
    monkeypatch.setattr(extras, "is_installed", lambda _: has_torch)
    encoder = PlainEncoder(names[kind], most_tokens=8)
    picture = model_input(footage.picture("china"), encoder.framing)
    pixels = torch.tensor(picture.transpose(2, 0, 1) * encoder.layout.scale + encoder.layout.shift)
    # Seven letters and the end of the text are eight tokens.
    ids = transformers.AutoTokenizer.from_pretrained(names[kind])(["a rocket"], padding="max_length", max_length=48)
    with torch.no_grad():
        theirs = transformers.AutoModel.from_pretrained(names[kind])(torch.tensor(ids["input_ids"]), pixels[None])
    assert encoder.encode_pictures([picture]) == pytest.approx(theirs.image_embeds.numpy(), abs=1e-4)
    (sentence,) = encoder.encode_sentences(["a rocket lifts off"])
    assert sentence.vector == pytest.approx(theirs.text_embeds[0].numpy(), abs=1e-4)
    assert len(sentence.tokens) == 8
    monkeypatch.undo()
    assert encoder.fingerprint != DualEncoder(names[kind]).fingerprint


@pytest.mark.parametrize("encoder", PREPARED, ids="-".join, indirect=True)
def test_a_fingerprint_tells_towers_apart_and_not_runtimes(encoder, names):
    same = [name for name in names.values() if DualEncoder(name).fingerprint == encoder.fingerprint]
    assert same == [encoder.card.checkpoint]
