"""Whether a frame is a close-up, a medium shot or a wide one, by the descriptions that its vector is nearest to."""

import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import xxhash

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.files.writing import new_file
from kinodex.models.cache import prepared_folder
from kinodex.models.model import Model, towers_of
from kinodex.search.hits import ShotSize

_DESCRIPTIONS: dict[ShotSize | None, str] = {
    "close-up": "a close-up of a face; an extreme close-up of a face filling the frame; a close-up of hands; "
    "a close-up of an object; a close-up shot; a macro shot of a small detail; a headshot; "
    "a close-up of an animal's head",
    "medium": "a medium shot of a person from the waist up; a medium shot; two people talking, seen from the waist up; "
    "a person sitting at a table; a half-length portrait of a person; a presenter standing and talking; "
    "the upper body of a person",
    "wide": "a wide shot; a full-body shot of a person standing far away; people seen from a distance; "
    "a wide view of a landscape; a wide view of a whole room; a long shot of a street; a person seen from head to toe; "
    "a crowd seen from afar",
    None: "a title card with text; a slide with text; a screenshot of a computer program; a logo",
}
# In standard deviations of chance. These two are described in more varied ways, so a frame fits their mean less.
_HEAD_STARTS: dict[ShotSize | None, float] = {"close-up": 0.55, "wide": 0.55}

_kept: WeakKeyDictionary[Model, ShotSizes] = WeakKeyDictionary()


@dataclass(frozen=True)
class ShotSizes:
    directions: Floats
    head_starts: Floats

    def __call__(self, vectors: Floats) -> list[ShotSize | None]:
        """None for titles, slides and screens, which have no size."""
        sizes = list(_DESCRIPTIONS)
        return [sizes[at] for at in (vectors @ self.directions.T + self.head_starts).argmax(axis=1)]


def shot_sizes_of(model: Model) -> ShotSizes:
    if model not in _kept:
        head_starts = np.array([_HEAD_STARTS.get(size, 0) for size in _DESCRIPTIONS], np.float32)
        _kept[model] = ShotSizes(_directions(model), head_starts * model.card.chance_spread)
    return _kept[model]


def _directions(model: Model) -> Floats:
    """They take as long to encode as dozens of queries do, so they are kept beside the model."""
    key = xxhash.xxh3_64_hexdigest(f"{model.fingerprint} {_DESCRIPTIONS}".encode())
    file: Path = prepared_folder(towers_of(model.name)) / f"shot-sizes-{key}.npz"
    # A zip file checks itself.
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(file) as kept:
        return kept["directions"]
    directions = np.array([model.encode_texts(listed.split("; ")).mean(axis=0) for listed in _DESCRIPTIONS.values()])
    with suppress(KinodexError), new_file(file, force=True) as draft:
        np.savez(draft, directions=directions)
    return directions
