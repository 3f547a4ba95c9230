"""Checking every byte of the model cache, for `doctor`."""

from pathlib import Path

from kinodex.models import DEFAULT_CAPTIONER, DEFAULT_SPEECH_MODEL, cache, downloads, trained
from kinodex.models.card import CARD_FILE, Card
from kinodex.models.manifest import MANIFEST_FILE
from kinodex.models.model import towers_of
from kinodex.models.sentences import DEFAULT_SENTENCE_MODEL


def mend_cache(name: str) -> list[Path]:
    """The files that were damaged. The model `name` is prepared again now, and any other when it is next used."""
    towers = towers_of(name)
    in_use = {cache.prepared_folder(towers): (towers, "towers")}
    if towers != name:
        in_use[cache.prepared_folder(name, "rescorer")] = (name, "rescorer")
    damaged = []
    for folder in sorted(cache.cache_folder().glob("models/*/")):
        files = cache.damaged_files(folder)
        if folder in in_use and (folder / CARD_FILE).exists() and not (folder / MANIFEST_FILE).exists():
            # Nothing says what its files should be, so they are made again.
            cache.prepare(*in_use[folder])
        elif files and folder in in_use:
            cache.PreparedModel(*in_use[folder]).mend()
        elif files:
            cache.discard(folder)
        damaged += [folder / file for file in files]
    tuning = trained.read_config(towers) or {}
    for downloaded in (tuning.get("base", towers), DEFAULT_CAPTIONER, DEFAULT_SENTENCE_MODEL, DEFAULT_SPEECH_MODEL):
        checkpoint = downloads.folder_of(downloaded)
        if checkpoint:
            damaged += downloads.mend(checkpoint)
    return damaged


def prepared_card(name: str) -> Card | None:
    """None if the model has not been prepared for this machine."""
    towers = towers_of(name)
    if not (cache.prepared_folder(towers) / MANIFEST_FILE).exists():
        return None
    return Card.from_fields(cache.PreparedModel(towers).card)
