"""Prepares a search model: both towers, and the card that describes them."""

from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from kinodex import extras
from kinodex.files.hashes import full_digest
from kinodex.models import card, checkpoints, trained
from kinodex.models.card import Card
from kinodex.models.dual_encoder import networks
from kinodex.models.dual_encoder.export_texts import export_texts
from kinodex.models.dual_encoder.layout import read_layout, read_weights
from kinodex.models.openvino.precision import Build, Inputs, export_fastest, picture_inputs

_LEAST_AGREEMENT = 0.985


def export(checkpoint: Path, folder: Path) -> None:
    base, tuning = checkpoints.base_of(checkpoint), trained.read_config(checkpoint)
    layout, weights = read_layout(base), read_weights(base)
    calibration, check = picture_inputs(layout.framing)
    facts = [full_digest(file) for file in checkpoints.weight_files(base)]
    plain: Build = partial(networks.picture_graph, layout, weights)
    thinned: Build | None = None if layout.is_clip else partial(networks.picture_graph, layout, weights, thinned=True)
    clip_frames = None
    if tuning:
        from kinodex.models.dual_encoder.towers import load_towers
        from kinodex.models.openvino.tracing import traced

        pictures, texts = load_towers(checkpoint)
        clip_frames, weights = pictures.clip_frames or 1, texts.weights()
        calibration, check = _as_clips(calibration, clip_frames), _as_clips(check, clip_frames)
        plain, thinned = traced(pictures, check[0]).clone, None
        facts += [full_digest(checkpoint / trained.WEIGHTS_FILE), ascii(tuning["schedule"]).encode()]
    facts.append(ascii((astuple(layout.framing), layout.scale.tolist(), layout.shift.tolist())).encode())
    text_format, text_precision = export_texts(base, layout, weights, folder)
    file = folder / card.PICTURE_GRAPH
    picture_precision, vectors = export_fastest(plain, thinned, calibration, check, _LEAST_AGREEMENT, file)
    by_chance = vectors @ np.load(folder / card.SENTENCE_BANK).T
    # The card goes last: it marks the folder as complete.
    Card(
        fingerprint=xxhash.xxh3_128_hexdigest(b"".join(facts)),
        checkpoint=str(checkpoint),
        accelerator=_accelerator(),
        framing=layout.framing,
        clip_frames=clip_frames,
        wants_even_frames=bool(tuning and tuning["schedule"]["groups"] and not tuning.get("distilled")),
        text_format=text_format,
        picture_precision=picture_precision,
        text_precision=text_precision,
        chance_cosine=float(by_chance.mean()),
        chance_spread=float(by_chance.std()),
    ).save(folder)


def _accelerator() -> str | None:
    if not extras.is_installed("torch"):
        return None
    from kinodex.models.dual_encoder import gpu

    return gpu.accelerator()


def _as_clips(pictures: Inputs, frames: int) -> Inputs:
    return [
        [np.stack([pictures[(first + n) % len(pictures)][0] for n in range(frames)])]
        for first in range(0, len(pictures), frames)
    ]
