"""Which files may be relied on to stay, and which the user wants to."""

from collections.abc import Sequence

from kinodex.copies.duplicates.members import Member
from kinodex.copies.duplicates.proofs import Prover
from kinodex.files import storage
from kinodex.files.bins import may_be_emptied
from kinodex.files.records import FileRecord

OFFLINE = "it is offline, so it could not be compared"
PREFERRED = "it is in a preferred place"


class Keepers:
    def __init__(self, prover: Prover, preferred: Sequence[str]) -> None:
        self._prover = prover
        self._preferred = tuple(storage.join(place, "") for place in preferred)

    def is_preferred(self, record: FileRecord) -> bool:
        """Whether it is there by its name, or by the file that a link names."""
        if not self._preferred:
            return False
        return any(
            storage.join(path, "").startswith(self._preferred) for path in (record.path, storage.real_path(record.path))
        )

    def is_wanted(self, member: Member) -> bool:
        return any(map(self.is_preferred, member.online))

    def file_to_keep(self, member: Member) -> FileRecord | None:
        """One that is there, whole, and not about to be thrown away."""
        if member.damage:
            return None
        lasting = [record for record in member.online if not may_be_emptied(record.path)]
        lasting.sort(key=lambda record: not self.is_preferred(record))
        return next((record for record in lasting if self._prover.is_intact(member, record)), None)

    def why_unfit(self, member: Member) -> str:
        """To be kept in another's place."""
        if member.damage:
            return f"is not whole ({member.damage})"
        if not member.online:
            return "is offline"
        if all(may_be_emptied(record.path) for record in member.online):
            return "is in a bin or a snapshot"
        return "has changed since it was indexed"

    def why_not_spare(self, member: Member, record: FileRecord) -> str | None:
        """Why a file stays although another holds all that its video does."""
        if record not in member.online:
            return OFFLINE
        if self.is_preferred(record):
            return PREFERRED
        return None if self._prover.is_intact(member, record) else self._prover.unchecked[record.path]
