"""A shortlist by a trained DML model. It describes the stored thumbnails, so no video is decoded again."""

import io
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

from kinodex.arrays import Floats
from kinodex.copies.candidates.shortlist import Pictures
from kinodex.models.descriptors import TrainedDescriptor
from kinodex.store import Store
from kinodex.store.samples import SampleRows
from kinodex.store.videos import Scope

_PAGE = 256


class TrainedShortlist:
    def __init__(self, folder: Path, store: Store) -> None:
        self._describe = TrainedDescriptor.load(folder)
        self._samples = store.samples
        pages = [(page.id, page.pass_id) for page in store.samples.pages(store.encoder, 0)]
        ids, passes = (np.concatenate(column) for column in zip(*pages, strict=True))
        reachable = np.isin(passes, list(store.videos.passes_in(Scope(), store.encoder).values()))
        self._ids = ids[reachable]
        self._passes = passes[reachable]
        self._vectors = self._described(
            store.database.folder / "cache" / f"{TrainedDescriptor.fingerprint(folder)}.dml"
        )

    def neighbours(self, pictures: Pictures, count: int, skip_passes: Sequence[int]) -> list[tuple[SampleRows, Floats]]:
        allowed = np.flatnonzero(~np.isin(self._passes, skip_passes))
        found = []
        for cosines in self._describe([image for image, _ in pictures]) @ self._vectors.T:
            best = allowed[np.argsort(-cosines[allowed])[:count]]
            found.append((self._samples.with_ids(self._ids[best]), cosines[best]))
        return found

    def _described(self, cache: Path) -> Floats:
        """A vector for each id: from the cache where it has one, and added to it where not."""
        known: dict[int, Floats] = {}
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(cache) as stored:
            known = dict(zip(stored["id"].tolist(), stored["vector"], strict=True))
        lacking = [sample_id for sample_id in self._ids.tolist() if sample_id not in known]
        for page in batched(lacking, _PAGE, strict=False):
            thumbnails = [Image.open(io.BytesIO(self._samples.thumbnail(sample_id).jpeg)) for sample_id in page]
            known.update(zip(page, self._describe(thumbnails), strict=True))
        vectors = np.array([known[sample_id] for sample_id in self._ids.tolist()], np.float16)
        # The library may be read-only. A cache that is cut short fails its checksum, and is made again.
        with suppress(OSError):
            if lacking:
                cache.parent.mkdir(exist_ok=True)
                with cache.open("wb") as file:
                    np.savez(file, id=self._ids, vector=vectors)
        return vectors.astype(np.float32)
