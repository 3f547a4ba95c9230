"""The samples around each shortlisted one, read once and laid out for scoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.search.query import Query
from kinodex.store.samples import Ids, SampleRows, Samples

REACH = 7
"""How many samples are looked at on either side of an anchor."""


@dataclass(frozen=True)
class Windows:
    """Arrays are [anchors, 2 * REACH + 1], with each anchor in the middle."""

    rows: SampleRows
    at: Ids
    """Where each slot's sample is in `rows`."""
    real: NDArray[np.bool_]
    """False for slots beyond the ends of the video, which repeat the anchor."""
    unwanted: NDArray[np.bool_]
    cosines: Floats
    penalties: Floats
    gram: Floats
    """The samples' cosines to one another [anchors, slots, slots]."""
    query: Query

    @property
    def scores(self) -> Floats:
        return self.cosines - self.penalties

    def __getitem__(self, anchors: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            at=self.at[anchors],
            real=self.real[anchors],
            unwanted=self.unwanted[anchors],
            cosines=self.cosines[anchors],
            penalties=self.penalties[anchors],
            gram=self.gram[anchors],
        )


def read_around(samples: Samples, anchors: Sequence[tuple[int, int]], reach: int) -> SampleRows:
    """Each sample within `reach` of a (pass, position) once, in order."""
    ranges: list[tuple[int, int, int]] = []
    for pass_id, position in sorted(anchors):
        if ranges and ranges[-1][0] == pass_id and ranges[-1][2] >= position - reach:
            ranges[-1] = (pass_id, ranges[-1][1], position + reach)
        else:
            ranges.append((pass_id, position - reach, position + reach))
    return samples.between(ranges)


def read_windows(samples: Samples, anchors: Sequence[tuple[int, int]], query: Query) -> Windows:
    rows = read_around(samples, anchors, REACH)
    keys = (rows.pass_id << 32) + rows.position
    wanted = np.array([(pass_id << 32) + position for pass_id, position in anchors])[:, None]
    wanted = wanted + np.arange(-REACH, REACH + 1)
    at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    real = keys[at] == wanted
    at = np.where(real, at, at[:, REACH, None])
    vectors = rows.vector[at]
    return Windows(
        rows=rows,
        at=at,
        real=real,
        unwanted=query.unwanted.shown_in(rows)[at] if query.unwanted else np.zeros_like(real),
        cosines=(rows.vector @ query.direction)[at],
        penalties=query.penalties(rows)[at],
        gram=vectors @ vectors.transpose(0, 2, 1),
        query=query,
    )
