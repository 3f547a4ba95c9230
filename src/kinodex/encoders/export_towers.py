"""Prepares a search model: both towers, and the card that describes them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from kinodex import extras
from kinodex.encoders import card, checkpoints, networks, trained
from kinodex.encoders.card import Card
from kinodex.encoders.export_texts import TextExport
from kinodex.encoders.layout import read_layout, read_weights
from kinodex.encoders.precision import Build, Inputs, export_fastest, picture_inputs
from kinodex.media.fingerprint import full_digest

_LEAST_AGREEMENT = 0.985


def export(checkpoint: Path, folder: Path) -> None:
    base, tuning = checkpoints.base_of(checkpoint), trained.read_config(checkpoint)
    layout, weights = read_layout(base), read_weights(base)
    calibration, check = picture_inputs(layout.framing)
    plain: Build = partial(networks.picture_graph, layout, weights)
    thinned: Build | None = None if layout.is_clip else partial(networks.picture_graph, layout, weights, thinned=True)
    clip_frames = None
    if tuning:
        from kinodex.encoders.towers import load_towers
        from kinodex.encoders.tracing import traced

        pictures, tuned_texts = load_towers(checkpoint)
        clip_frames, weights = pictures.clip_frames or 1, tuned_texts.weights()
        calibration, check = _as_clips(calibration, clip_frames), _as_clips(check, clip_frames)
        plain, thinned = traced(pictures, check[0]).clone, None
    texts, file = TextExport(base, layout, weights, folder), folder / card.PICTURE_GRAPH
    # Side by side, because half of a tower's export keeps only one core busy.
    with ThreadPoolExecutor(1) as beside:
        banks = beside.submit(texts.write_banks)
        picture_precision, vectors = export_fastest(plain, thinned, calibration, check, _LEAST_AGREEMENT, file)
        facts = [full_digest(weight_file) for weight_file in checkpoints.weight_files(base)]
        banks.result()
    if tuning:
        facts += [full_digest(checkpoint / trained.WEIGHTS_FILE), ascii(tuning["schedule"]).encode()]
    facts.append(ascii((astuple(layout.framing), layout.scale.tolist(), layout.shift.tolist())).encode())
    by_chance = vectors @ np.load(folder / card.SENTENCE_BANK).T
    # The card goes last: it marks the folder as complete.
    Card(
        fingerprint=xxhash.xxh3_128_hexdigest(b"".join(facts)),
        checkpoint=str(checkpoint),
        accelerator=_accelerator(),
        framing=layout.framing,
        clip_frames=clip_frames,
        wants_even_frames=bool(tuning and tuning["schedule"]["groups"] and not tuning.get("distilled")),
        text_format=texts.format,
        picture_precision=picture_precision,
        text_precision=texts.precision,
        chance_cosine=float(by_chance.mean()),
        chance_spread=float(by_chance.std()),
    ).save(folder)


def _accelerator() -> str | None:
    if not extras.is_installed("torch"):
        return None
    from kinodex.encoders import gpu

    return gpu.accelerator()


def _as_clips(pictures: Inputs, frames: int) -> Inputs:
    return [
        [np.stack([pictures[(first + n) % len(pictures)][0] for n in range(frames)])]
        for first in range(0, len(pictures), frames)
    ]
