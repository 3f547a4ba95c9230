"""Who must be in a hit, and how it must be shot."""

from dataclasses import dataclass

from kinodex.media.camera_moves import Camera
from kinodex.search.hits import ShotSize


@dataclass(frozen=True)
class Conditions:
    people: frozenset[int] = frozenset()
    absent: frozenset[int] = frozenset()
    camera: Camera | None = None
    shot: ShotSize | None = None

    def __bool__(self) -> bool:
        return bool(self.people or self.absent or self.camera or self.shot)

    def __or__(self, other: Conditions) -> Conditions:
        """Where they disagree, the first holds."""
        return Conditions(
            people=self.people | other.people,
            absent=self.absent | other.absent,
            camera=self.camera or other.camera,
            shot=self.shot or other.shot,
        )
