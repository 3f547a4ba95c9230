"""`duplicates` from start to end: gather, match, group, and prove."""

from collections.abc import Callable, Sequence

from kinodex.copies.duplicates.groups import Grouper
from kinodex.copies.duplicates.keepers import Keepers
from kinodex.copies.duplicates.matching import PairMatcher
from kinodex.copies.duplicates.members import Member, gather_members
from kinodex.copies.duplicates.proofs import Prover
from kinodex.copies.duplicates.relations import Relations
from kinodex.copies.duplicates.work import Work
from kinodex.copies.results import Duplicates, Findings
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store
from kinodex.store.comparisons import Comparisons


def find_duplicates(
    store: Store,
    decoder: QueryDecoder,
    folders: Sequence[str],
    *,
    prefer: Sequence[str],
    versions: bool,
    on_progress: Callable[[int, int], None],
) -> Findings[Duplicates]:
    with store.database.snapshot():
        members, unchecked = gather_members(store, folders)
        apart = pairs_apart(store, members)
    with Work(on_progress) as work:
        prover = Prover(store=store, decoder=decoder, work=work)
        matcher = PairMatcher(store=store, decoder=decoder, members=members, prover=prover, work=work)
        families = matcher.families(apart)
        relations = Relations(matcher=matcher, prover=prover, overlaps=families.overlaps)
        grouper = Grouper(relations, Keepers(prover, prefer), versions=versions)
        clusters = families.clusters()
        twins = {member for pass_id, member in members.items() if member.files[1:] and (pass_id, pass_id) not in apart}
        related = [
            [[members[video] for video in family] for family in (each.head, *each.excerpts)] for each in clusters
        ]
        clustered = {member for cluster in related for family in cluster for member in family}
        related += [[[member]] for member in twins - clustered]
        # The longest go first, so that no core is left with one at the end.
        related.sort(key=_seconds_to_prove, reverse=True)
        work.expect(sum(map(_seconds_to_prove, related)))
        grouped = work.map(lambda cluster: list(grouper.cluster(cluster, lists_twins=twins)), related)
        found = [group for groups in grouped for group in groups]
        dropped = {path for group in found for path in group.drop}
        for pair in families.overlapping(clusters):
            # A video that is dropped speaks through the one that holds it.
            shorter, longer = (_staying(members[video], families.of(video), members, dropped) for video in pair)
            if shorter and longer:
                found.append(grouper.overlap(shorter, longer))
    found.sort(key=lambda group: (-group.spare_bytes, group.paths))
    offline = {record.path for member in clustered | twins for record in member.offline}
    unchecked |= dict.fromkeys(offline, "it is offline") | matcher.unchecked | prover.unchecked
    return Findings(found, dict(sorted(unchecked.items())))


def pairs_apart(store: Store, members: dict[int, Member]) -> set[tuple[int, int]]:
    """The passes that the user says are not duplicates, both ways round."""
    passes = {member.video.id: pass_id for pass_id, member in members.items()}
    marked = Comparisons(store.database).not_duplicates()
    return {(passes[one], passes[other]) for one, other in marked if one in passes and other in passes}


def _seconds_to_prove(cluster: list[list[Member]]) -> float:
    return sum(member.seconds for family in cluster for member in family) - cluster[0][0].seconds


def _staying(member: Member, family: list[int], members: dict[int, Member], dropped: set[str]) -> Member | None:
    kin = (member, *(members[video] for video in family))
    return next((each for each in kin if each.path not in dropped), None)
