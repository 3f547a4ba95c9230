"""Stages: what more is learned of each video once its pictures are encoded."""

from collections import Counter
from collections.abc import Sequence

from kinodex.errors import KinodexError
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.stages.contract import Stage, check_stage
from kinodex.indexing.stages.faces import FindFaces
from kinodex.indexing.stages.names import Names
from kinodex.indexing.stages.narration import Narration
from kinodex.indexing.stages.screen_text import ScreenText
from kinodex.indexing.stages.speech import Speech
from kinodex.indexing.stages.subtitles import Subtitles
from kinodex.store import Store

STAGES: list[type[Stage]] = [
    Names,
    Subtitles,
    Speech,
    Narration,
    ScreenText,
    FindFaces,
]


def stages_for(store: Store, options: IndexOptions, own: Sequence[Stage]) -> list[Stage]:
    """Those of Kinodex that are asked for, and then the user's own."""
    offered = (each.if_asked(store, options) for each in STAGES)
    stages = [stage for stage in offered if stage] + list(own)
    for stage in stages:
        check_stage(stage)
    kind, count = Counter(stage.kind for stage in stages).most_common(1)[0]
    if count > 1:
        raise KinodexError(f"Two stages store text of the kind {kind!r}. Give yours another `kind`.")
    return stages
