"""A cluster of related videos as the groups that a user sees."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kinodex.copies.duplicates.keepers import OFFLINE, PREFERRED, Keepers
from kinodex.copies.duplicates.members import Member
from kinodex.copies.duplicates.relations import NOT_COMPARED, Relations
from kinodex.copies.duplicates.spare import MOST_KEEPERS_TRIED, assign
from kinodex.copies.results import Copy, Duplicates, GroupKind
from kinodex.copies.segments import Segment
from kinodex.files.proxy_names import Originals
from kinodex.files.records import FileRecord

_SAME_BYTES = "it has the same bytes"


@dataclass
class _Draft:
    kind: GroupKind
    keeper: Member
    keep: FileRecord
    reason: str
    dropped: dict[FileRecord, str] = field(default_factory=dict)
    staying: dict[FileRecord, list[str]] = field(default_factory=dict)
    matches: list[Copy] = field(default_factory=list)

    def show(self, record: FileRecord, segments: list[Segment]) -> None:
        self.matches += [segment.as_copy(record.path, self.keep.path, self.keeper.video.id) for segment in segments]

    def finish(self) -> Duplicates:
        records = [self.keep, *self.dropped, *self.staying]
        return Duplicates(
            paths=[record.path for record in records],
            keep=self.keep.path,
            kind=self.kind,
            reason=self.reason,
            drop=[record.path for record in self.dropped],
            spare_bytes=sum(record.stamp.size for record in self.dropped),
            matches=self.matches,
            differences={record.path: told for record, told in self.staying.items()},
            drop_reasons={record.path: reason for record, reason in self.dropped.items()},
            video_ids={record.path: record.video_id or 0 for record in records},
        )


class Grouper:
    def __init__(self, relations: Relations, keepers: Keepers, *, versions: bool) -> None:
        """With `versions`, whatever is grouped with a keeper is dropped, though it differs."""
        self._relations = relations
        self._keepers = keepers
        self._versions = versions

    def cluster(self, families: list[list[Member]], *, lists_twins: set[Member]) -> Iterator[Duplicates]:
        """The first family holds the others. `lists_twins` are the videos whose identical files are a group."""
        family_of = {member: number for number, family in enumerate(families) for member in family}
        ordered = [member for family in families for member in sorted(family, key=self._promise, reverse=True)]
        held = assign(ordered, self._holds, self._keepers.is_wanted)
        main = self._main(held, [keeper for keeper in held if family_of[keeper] == 0] or list(held))
        # One group is easier to read than several.
        for keeper in [keeper for keeper in held if keeper is not main]:
            moved = [member for member in held[keeper] if self._holds(main, member)]
            held[main] += moved
            held[keeper] = [member for member in held[keeper] if member not in moved]
        if self._versions and self._keepers.file_to_keep(main):
            for keeper in [keeper for keeper in held if keeper is not main and not self._keepers.is_wanted(keeper)]:
                held[main] += [keeper, *held.pop(keeper)]
        for keeper, spare in held.items():
            others = [other for other in held if other is not main] if keeper is main else []
            for kind in ("near", "partial"):
                is_near = kind == "near"
                chosen = [each for each in (*spare, *others) if (family_of[each] == family_of[keeper]) == is_near]
                if chosen:
                    yield self._group(kind, keeper, chosen, set(spare))
            if keeper in lists_twins:
                yield self.twins(keeper)

    def twins(self, member: Member) -> Duplicates:
        keep = self._file_shown(member)
        can_keep = self._keepers.file_to_keep(member) is not None
        reason = PREFERRED if self._keepers.is_preferred(keep) else "the oldest"
        draft = _Draft(kind="identical", keeper=member, keep=keep, reason=reason)
        for record in member.files:
            if record != keep:
                draft.show(record, [Segment.at_offset(0.0, member.seconds, member.seconds)])
                if can_keep:
                    self._drop(draft, member, record, _SAME_BYTES)
                else:
                    draft.staying[record] = [f"nothing, but the file to keep {self._keepers.why_unfit(member)}"]
        return draft.finish()

    def overlap(self, shorter: Member, longer: Member) -> Duplicates:
        draft = _Draft(
            kind="partial",
            keeper=longer,
            keep=self._file_shown(longer),
            reason="the longer, but each has footage of its own",
        )
        self._leave(draft, shorter)
        return draft.finish()

    def _group(self, kind: GroupKind, keeper: Member, members: list[Member], spare: set[Member]) -> Duplicates:
        keep = self._file_shown(keeper)
        if self._keepers.is_preferred(keep):
            reason = PREFERRED
        elif kind == "partial":
            reason = "the longest: the others are excerpts of it"
        elif all(self._holds(keeper, member) for member in members):
            reason = "it holds all that the others do, at least as well"
        else:
            reason = "the likeliest original"
        draft = _Draft(kind=kind, keeper=keeper, keep=keep, reason=reason)
        originals = Originals(record.path for member in (keeper, *members) for record in member.files)
        for member in members:
            if member not in spare:
                self._leave(draft, member)
                continue
            relation = self._relations.of(member, keeper)
            if not self._holds(keeper, member):
                why = f"a version, with {'; '.join(relation.ours) or 'nothing of its own'}"
            elif relation.theirs:
                why = f"the file to keep has all of it, and {'; '.join(relation.theirs)}"
            else:
                why = "the file to keep has the same picture and sound"
            draft.show(member.files[0], relation.segments)
            for record in member.files:
                if originals.of(record.path):
                    draft.staying[record] = ["it is named as a proxy, which an editing program may rely on"]
                else:
                    self._drop(draft, member, record, why)
        return draft.finish()

    def _drop(self, draft: _Draft, member: Member, record: FileRecord, why: str) -> None:
        if obstacle := self._keepers.why_not_spare(member, record):
            draft.staying[record] = [obstacle]
        else:
            draft.dropped[record] = why

    def _leave(self, draft: _Draft, member: Member) -> None:
        record = self._file_shown(member)
        relation = self._relations.of(member, draft.keeper)
        draft.show(record, relation.segments)
        if relation.ours and relation.ours != [NOT_COMPARED]:
            told = relation.ours
        elif not member.online:
            told = [OFFLINE]
        elif self._keepers.file_to_keep(draft.keeper) is None:
            told = [f"the file to keep {self._keepers.why_unfit(draft.keeper)}"]
        elif relation.damaged[1]:
            told = ["the file to keep has frames or sound that cannot be decoded"]
        else:
            told = relation.ours or [self._keepers.why_not_spare(member, record) or "it was not compared with all"]
        draft.staying[record] = told

    def _holds(self, keeper: Member, member: Member) -> bool:
        if not member.online or self._keepers.file_to_keep(keeper) is None:
            return False
        relation = self._relations.of(member, keeper)
        return not relation.ours and not relation.damaged[1]

    def _promise(self, member: Member) -> tuple[bool, bool, int, int]:
        """How likely it is to be a keeper, from what is known without a look."""
        return (
            self._keepers.file_to_keep(member) is not None,
            self._keepers.is_wanted(member),
            member.video.width * member.video.height,
            -member.files[0].stamp.mtime_ns,
        )

    def _main(self, held: dict[Member, list[Member]], keepers: list[Member]) -> Member:
        """Of versions that all stay, the one that the others were most likely made from."""

        def merit(keeper: Member) -> tuple[object, ...]:
            rivals = [rival for rival in keepers[:MOST_KEEPERS_TRIED] if rival is not keeper]
            relations = [self._relations.of(keeper, rival) for rival in rivals]
            return (
                self._keepers.file_to_keep(keeper) is not None,
                self._keepers.is_wanted(keeper),
                not any(relation.damaged[0] for relation in relations),
                not any(relation.seems_original is False for relation in relations),
                -keeper.files[0].stamp.mtime_ns,
                any(relation.seems_original for relation in relations),
                len(held[keeper]),
            )

        return max(keepers, key=merit)

    def _file_shown(self, member: Member) -> FileRecord:
        return self._keepers.file_to_keep(member) or member.files[0]
