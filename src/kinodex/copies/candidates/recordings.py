"""Videos that are probably parts of one recording: they look alike, and the same things lie in the same places."""

from collections.abc import Collection

from kinodex.copies.candidates.library_pairs import LibraryVectors
from kinodex.copies.verify.geometry import agreeing_features
from kinodex.copies.verify.sources import Sources
from kinodex.store import Store

# Other recordings of the same kind of scene reach 4 by chance. More would lose those in which the camera has moved.
_LEAST_FEATURES = 9
# Pairs of thumbnails that are tried for each pair of videos.
_MOST_TRIES = 3


def same_recordings(
    store: Store, sources: Sources, durations: dict[int, float], ours: Collection[int], theirs: Collection[int]
) -> dict[tuple[int, int], int]:
    """By one of `ours` and one of `theirs`, which are passes: how many features of their pictures agree."""
    found = {}
    for copy, by_source in LibraryVectors(store, durations).candidates((ours, theirs), (theirs, ours)).items():
        for source, alike in by_source.items():
            features = max(
                agreeing_features(sources.still(source, pair.source_sample), sources.still(copy, pair.copy_sample))[0]
                for pair in list(dict.fromkeys(alike))[:_MOST_TRIES]
            )
            for near, far in ((copy, source), (source, copy)):
                if features >= _LEAST_FEATURES and near in ours and far in theirs:
                    found[near, far] = features
    return found
