"""Prepares a search model: both towers, and the card that describes them."""

import json
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from kinodex.files.hashes import full_digest
from kinodex.models import card, checkpoints, trained
from kinodex.models.card import Card
from kinodex.models.dual_encoder import graphs, merging_schedule
from kinodex.models.dual_encoder.export_texts import export_texts
from kinodex.models.dual_encoder.find_tokenizer import find_tokenizer
from kinodex.models.dual_encoder.layout import TOKEN_EMBEDDINGS, read_layout, read_weights
from kinodex.models.dual_encoder.tokenizer import TOKENIZER_FILES, Tokenizer
from kinodex.models.openvino.precision import Build, Inputs, export_fastest, picture_inputs

_LEAST_AGREEMENT = 0.985


def export(checkpoint: Path, folder: Path) -> None:
    base = checkpoints.base_of(checkpoint)
    tuning = trained.read_config(checkpoint)
    layout = read_layout(base)
    stored_tokenizer, text_format = find_tokenizer(base, layout)
    (folder / TOKENIZER_FILES[text_format.reader]).write_bytes(stored_tokenizer)
    tokenizer = Tokenizer(stored_tokenizer, text_format)
    calibration, check = picture_inputs(layout.framing)
    merged: Build | None = None
    clip_frames = None
    if layout.is_open_clip:
        from kinodex.models.dual_encoder import open_clip_towers

        pictures, texts = open_clip_towers.load(base, layout)
        plain: Build = pictures.graph().clone
        text_precision = export_texts(texts.graph(tokenizer("a dog")).clone, texts.table.numpy(), tokenizer, folder)
    else:
        if tuning:
            from kinodex.models.dual_encoder.towers import load_towers
            from kinodex.models.openvino.tracing import traced

            pictures, texts = load_towers(checkpoint)
            clip_frames = pictures.clip_frames or 1
            weights = texts.weights()
            calibration = _as_clips(calibration, clip_frames)
            check = _as_clips(check, clip_frames)
            plain = traced(pictures, check[0]).clone
        else:
            weights = read_weights(base)
            plain = partial(graphs.picture_graph, layout, weights)
            if layout.is_siglip:
                merged = partial(graphs.picture_graph, layout, weights, merged=True)
        text_graph = partial(graphs.text_graph, layout, weights, tokenizer.end_id)
        text_precision = export_texts(text_graph, weights(TOKEN_EMBEDDINGS), tokenizer, folder)
    picture_precision, vectors = export_fastest(
        plain,
        folder / card.PICTURE_GRAPH,
        merged=merged,
        calibration=calibration,
        check=check,
        least_agreement=_LEAST_AGREEMENT,
        is_unsteady=bool(tuning and (tuning["schedule"]["groups"] or tuning["schedule"]["removed"])),
    )
    by_chance = vectors @ np.load(folder / card.SENTENCE_BANK).T
    Card(
        fingerprint=fingerprint(checkpoint),
        checkpoint=str(checkpoint),
        framing=layout.framing,
        clip_frames=clip_frames,
        wants_even_frames=bool(tuning and tuning["schedule"]["groups"] and not tuning.get("distilled")),
        text_format=text_format,
        picture_precision=picture_precision,
        text_precision=text_precision,
        chance_cosine=float(by_chance.mean()),
        chance_spread=float(by_chance.std()),
    ).save(folder)


def fingerprint(checkpoint: Path) -> str:
    """Of all that changes a vector materially. Precision is no part of it, since one that did would be refused."""
    base = checkpoints.base_of(checkpoint)
    tuning = trained.read_config(checkpoint)
    layout = read_layout(base)
    facts = [full_digest(file) for file in checkpoints.weight_files(base)]
    if tuning:
        facts.append(full_digest(checkpoint / trained.WEIGHTS_FILE))
        facts.append(ascii(tuning["schedule"]).encode())
    elif layout.is_siglip:
        facts += merging_schedule.fingerprint_facts()
    elif layout.is_open_clip:
        # One set of weights fits several architectures, such as those with and without QuickGELU.
        facts.append(json.dumps(layout.config, sort_keys=True).encode())
    preprocessing = astuple(layout.framing), layout.scale.tolist(), layout.shift.tolist()
    facts.append(ascii(preprocessing).encode())
    return xxhash.xxh3_128_hexdigest(b"".join(facts))


def _as_clips(pictures: Inputs, frames: int) -> Inputs:
    """The last clip is filled up from the start."""
    clips = []
    for first in range(0, len(pictures), frames):
        clip = [pictures[(first + offset) % len(pictures)][0] for offset in range(frames)]
        clips.append([np.stack(clip)])
    return clips
