from dataclasses import replace
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import synthetic
import tiny_models
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

import kinodex
from kinodex.evaluation.datasets import VideoCaption
from kinodex.media.types import Framing
from kinodex.methods.bipartite_matching import match
from kinodex.methods.tempme import Schedule, TempMe, paper_schedule
from kinodex.models import cache
from kinodex.models.dual_encoder.layout import Layout
from kinodex.models.dual_encoder.towers import ClipTower, PictureTower, load_towers
from kinodex.models.openvino import quantize
from kinodex.models.openvino.tracing import traced
from kinodex.training.augment import augmented
from kinodex.training.captioned import Part
from kinodex.training.tempme import Supervised
from kinodex.training.tunable_towers import TempMeSettings, TunableTowers


@pytest.mark.parametrize(("patch", "tokens_left", "most_work"), [(32, 97, 0.66), (16, 127, 0.58)])
def test_the_papers_tokens_and_work_on_clips_shapes(patch, tokens_left, most_work):
    with torch.device("meta"):
        model = transformers.CLIPModel(transformers.CLIPConfig(vision_config={"patch_size": patch}))
        layout = Layout(model.config, Framing(224, True, 3), *np.ones((2, 3, 1, 1), np.float32))
        schedule = paper_schedule((224 // patch) ** 2 + 1, 12)
        plain, merged = PictureTower(model, layout).to("meta"), ClipTower(model, layout, schedule).to("meta")
        clip, work = torch.zeros(12, 224, 224, 3), []
        for tower, given in ((plain, clip), (merged, clip[None])):
            with FlopCounterMode(display=False) as counter:
                tower(given)
            work.append(counter.get_total_flops())
        tokens, _ = merged.tempme(model.vision_model.encoder.layers, merged.embed(clip))
    assert tokens.shape == (1, tokens_left, 768)
    assert 0.5 < work[1] / work[0] <= most_work
    assert sum(table.numel() for table in merged.tempme.parameters()) == 16_128


@pytest.mark.parametrize("kind", ["clip", "siglip", "siglip2"])
@pytest.mark.parametrize("schedule", [Schedule(4), Schedule(4, 0, (2, 2), (0, 1), own_frames=True)])
def test_with_merging_off_it_is_the_plain_model(checkpoint, kind, schedule):
    folder = checkpoint(kind, layers=3)
    clips = torch.randint(256, (2, 4, 64, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    plain = load_towers(folder)[0](clips.flatten(0, 1))
    torch.testing.assert_close(load_towers(folder, schedule)[0](clips).flatten(0, 1), plain, atol=2e-5, rtol=1e-4)


def test_matching_merges_the_most_alike_and_keeps_the_order():
    directions = torch.eye(8)[[0, 0, 1, 2, 3, 1, 4, 5]]
    merged = match(directions[None], 1, protected=2).add_up(torch.eye(8)[None])[0]
    assert [row.nonzero().flatten().tolist() for row in merged] == [[0], [1], [4], [6], [3], [2, 5], [7]]


def test_every_patch_of_every_frame_is_accounted_for(checkpoint):
    layers = load_towers(checkpoint("clip", layers=4))[0].backbone.encoder.layers
    _, masses = TempMe(replace(paper_schedule(17, 4), removed=2), 64, 1)(layers, torch.randn(24, 17, 64))
    assert (masses.sum(dim=1) == 17).all()
    assert (masses[:, :12] == torch.eye(12)).all()


@pytest.mark.parametrize(
    ("merging", "removes", "joins"), [("none", False, False), ("tome", True, False), ("clipme", False, True)]
)
def test_ablations_and_a_shared_first_factor(checkpoint, merging, removes, joins):
    settings, folder = TempMeSettings(merging=merging, removed=1), str(checkpoint("clip", layers=4))
    schedule = settings.schedule(folder)
    assert (bool(schedule.removed), bool(schedule.groups)) == (removes, joins)
    towers = TunableTowers(folder, schedule, settings)
    lora = sum(w.numel() for name, w in towers.named_parameters() if w.requires_grad and "lora" in name)
    assert lora == (4 + 1) * (8 * 64 + 3 * 64 * 8)


def test_int8_finds_every_linear_layer_of_a_traced_tower(checkpoint):
    schedule = Schedule(frames=2, groups=(2,), joining_layers=(0,))
    tower, _ = load_towers(checkpoint("siglip", layers=3), schedule)
    clip = [np.zeros((2, 64, 64, 3), np.uint8)]
    seen, _ = quantize.observe(traced(tower, clip), [clip], [clip])
    assert len(seen) == 3 * 6
    assert sum("fc2" in name for name in seen) == 3


@pytest.mark.parametrize(("joining_layer", "haste"), [(1, 70), (2, 1)])
def test_a_short_run_hurries_clip_positions_only_where_frames_join_early(checkpoint, joining_layer, haste):
    base = checkpoint("siglip", layers=3)
    settings = TempMeSettings(frames=2, joining_layers=(joining_layer,), groups=(2,))
    schedule = settings.schedule(base)
    towers = TunableTowers(base, schedule, settings)
    request = SimpleNamespace(follows_paper=False)
    recipe = SimpleNamespace(towers=towers, schedule=schedule, settings=settings, request=request)
    hastes = {Supervised.haste(recipe, name, 100) for name, _ in towers.named_parameters()}
    assert hastes == {1, haste}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_it_learns_the_direction_of_motion_and_serves_it(checkpoint, tmp_path, own_cache, monkeypatch):
    tiny_models.export_in_this_process(monkeypatch)
    clips, base = synthetic.make(synthetic.motion, tmp_path / "clips", 144), checkpoint("siglip", layers=3)
    settings = {"tuning": "full", "frames": 4, "augment": False, "groups": (2, 2), "joining_layers": (0, 1)}
    done = kinodex.train(
        "tempme", clips, out=tmp_path / "model", model=base, epochs=30, batch=16, learning_rate=1e-3, settings=settings
    )
    assert synthetic.accuracy(clips, base, tmp_path / "plain") <= 60
    assert synthetic.accuracy(clips, done.folder, tmp_path / "tuned") > 90


@pytest.mark.filterwarnings("ignore")
def test_distilling_on_a_folder_brings_the_merged_encoder_nearer(checkpoint, tmp_path, own_cache, monkeypatch):
    tiny_models.export_in_this_process(monkeypatch)
    clips = synthetic.make(synthetic.roles, tmp_path / "clips", 20)
    (clips / "captions.jsonl").unlink()
    settings = {"cross_keep": 0.5, "intra_keep": 0.6}
    done = kinodex.train("tempme", clips, out=tmp_path / "model", model=checkpoint("clip", layers=3), settings=settings)
    assert done.untrained_validation < done.validation < 1
    with kinodex.Library(tmp_path / "library") as library:
        assert library.index(clips, model=done.folder).indexed == 20
        assert len(library.search("a ball", k=3)) == 3
    assert cache.prepared_folder(done.folder).exists()


@pytest.mark.parametrize("settings", [{"merging": "none"}, {"groups": (2, 2), "joining_layers": (0, 1)}])
def test_repeated_frames_give_what_the_tower_gives_for_them_all(checkpoint, settings):
    settings = TempMeSettings(frames=4, **settings)
    folder = str(checkpoint("siglip", layers=3))
    towers = TunableTowers(folder, settings.schedule(folder), settings)
    distinct = np.random.default_rng(0).integers(256, size=(4, 64, 64, 3), dtype=np.uint8)
    clips = distinct[[[0, 0, 1, 1], [1, 2, 3, 3]]]
    expected = torch.nn.functional.normalize(towers.pictures(torch.from_numpy(clips)), dim=-1)
    torch.testing.assert_close(towers.encode_frames([*clips[0], *clips[1]]), expected.flatten(0, 1))


def test_a_clip_is_augmented_alike_throughout_and_by_the_seed_alone():
    distinct = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    clips = [list(distinct[[0, 0, 1, 0]])] * 8
    first, again = (np.array(augmented(clips, Random(1))) for _ in range(2))
    assert (first == again).all()
    assert (first[:, 0] == first[:, 1]).all() and (first[:, 0] == first[:, 3]).all()
    assert (first[:, 0] != first[:, 2]).any()
    assert len({clip.tobytes() for clip in first}) > 4


def part_of(*captions_by_clip):
    captions = [VideoCaption(f"v{clip}", text) for clip, texts in enumerate(captions_by_clip) for text in texts]
    clips = [(f"v{clip}", None) for clip in range(len(captions_by_clip))]
    return Part(clips=clips, captions=captions, clip_of=[int(caption.video[1:]) for caption in captions])


def test_every_caption_is_in_a_group_of_its_own_clip():
    part = part_of("abcde", "f", "ghi")
    assert part.caption_groups(2) == [[0, 1], [2, 3], [4, 0], [5, 5], [6, 7], [8, 6]]
    assert part.caption_groups(1) == [[caption] for caption in range(9)]
    assert part_of("a", "b").caption_groups(5) == [[0], [1]]


def test_a_caption_is_no_negative_for_another_clip_that_has_its_words():
    also_right = part_of("ab", "Ac", "z").also_right([0, 1, 3, 4])
    assert also_right.nonzero().tolist() == [[0, 1], [0, 2], [1, 0]]
