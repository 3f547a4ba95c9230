"""A decoding process. Jobs arrive pickled on standard input, and answers leave pickled on standard output."""

import pickle
import time
from collections.abc import Callable, Iterator
from typing import get_args

from kinodex.errors import UnreadableError
from kinodex.lifeline import connect_to_parent
from kinodex.media.comparing.job import ComparisonJob
from kinodex.media.decoding.sound import read_sound
from kinodex.media.frames_at import FrameJob, read_frames
from kinodex.media.sampling.protocol import sample_evenly
from kinodex.media.sampling.sampler import sample_video
from kinodex.media.types import Job, ProtocolJob, SoundJob
from kinodex.media.workers.errands import Errand

_HEARTBEAT_SECONDS = 0.25


def _compare(job: ComparisonJob, heartbeat: Callable[[], None]) -> Iterator[object]:
    # OpenCV takes a while to import, and indexing has no need of it.
    from kinodex.media.comparing.compare import compare_files

    return compare_files(job, heartbeat)


_WORK: dict[type, Callable[..., Iterator[object]]] = {
    **{errand: errand.run for errand in get_args(Errand)},
    ComparisonJob: _compare,
    Job: sample_video,
    ProtocolJob: sample_evenly,
    SoundJob: read_sound,
    FrameJob: read_frames,
}


def main() -> None:
    jobs, answers = connect_to_parent()
    last_sent = 0.0

    def send(answer: object) -> None:
        nonlocal last_sent
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        last_sent = time.monotonic()

    def heartbeat() -> None:
        if time.monotonic() - last_sent > _HEARTBEAT_SECONDS:
            send(None)

    while True:
        job = jobs.get()
        try:
            for answer in _WORK[type(job)](job, heartbeat):
                send(answer)
        except UnreadableError as error:
            send(error)
        except Exception as error:  # A damaged file can provoke anything, and must cost that file only.
            # FFmpeg's errors are OSErrors too, but only the system's own may pass by themselves.
            from_system = isinstance(error, OSError) and type(error).__module__ == "builtins"
            send(error if from_system else UnreadableError(f"damaged: it could not be decoded ({error})"))


if __name__ == "__main__":
    main()
