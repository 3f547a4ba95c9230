"""Sorts a cluster's videos into those that stay, and those that one of them is proved to hold."""

from collections.abc import Callable, Hashable, Sequence

# A video is compared with this many that stay. More would free a little more space, at the square of the cost.
MOST_KEEPERS_TRIED = 6


def assign[Video: Hashable](
    videos: Sequence[Video], holds: Callable[[Video, Video], bool], must_stay: Callable[[Video], bool]
) -> dict[Video, list[Video]]:
    """Each video that stays, with those that it `holds`. Give the likeliest keepers first, to spare comparisons.

    A video is only ever put under one that was compared with it, so that allowances do not add up along a chain.
    """
    held: dict[Video, list[Video]] = {}

    def place(video: Video) -> bool:
        rivals = [] if must_stay(video) else list(held)[:MOST_KEEPERS_TRIED]
        keeper = next((rival for rival in rivals if holds(rival, video)), None)
        if keeper is None:
            held[video] = []
        else:
            held[keeper].append(video)
        return keeper is None

    for video in videos:
        rivals = list(held)[:MOST_KEEPERS_TRIED]
        if not place(video):
            continue
        beaten = [rival for rival in rivals if not must_stay(rival) and holds(video, rival)]
        orphans = [orphan for rival in beaten for orphan in held[rival]]
        # It takes the place of the first that it beats.
        order = [video if rival in beaten else rival for rival in held]
        held = {keeper: held[keeper] for keeper in order}
        held[video] += beaten
        for orphan in orphans:
            place(orphan)
    return held
