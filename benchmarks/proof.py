"""The time that proving a pair takes, beside the time to decode both files on every core. Needs ffmpeg.

Each video is paired with a re-encode of it at the same size, which is the dearest kind to compare.
"""

import argparse
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import av
from harness import duration, report, timed

from kinodex.cores import usable_cores
from kinodex.media.comparing.job import ComparisonJob
from kinodex.media.workers.query_decoder import QueryDecoder

FFMPEG = ["ffmpeg", "-nostdin", "-y", "-v", "error"]


def decode_in_pyav(*files: Path) -> None:
    for file in files:
        with av.open(file) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for _ in container.decode(container.streams.video[0], *container.streams.audio):
                pass


def decode_in_ffmpeg(*files: Path) -> None:
    for file in files:
        subprocess.run([*FFMPEG, "-i", file, "-f", "null", "-"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(QueryDecoder()) as decoder:
        for video in args.videos:
            copy = Path(scratch, "copy.mp4")
            subprocess.run([*FFMPEG, "-i", video, "-preset", "veryfast", "-crf", "26", copy], check=True)
            seconds = duration(video) / 1e6
            job = ComparisonJob(
                path=str(video),
                other_path=str(copy),
                durations=(seconds, seconds),
                offset_seconds=0.0,
                threads=usable_cores(),
            )
            # The best of three, the first of which also starts the worker.
            proof, answers = min((timed(list, decoder.comparison(job)) for _ in range(3)), key=lambda run: run[0])
            in_pyav, in_ffmpeg = (
                min(timed(decode, video, copy)[0] for _ in range(3)) for decode in (decode_in_pyav, decode_in_ffmpeg)
            )
            report(
                video=video.name,
                is_spare=not answers[-1].differences[1],
                proof_seconds=round(proof, 2),
                times_pyav=round(proof / in_pyav, 2),
                times_ffmpeg=round(proof / in_ffmpeg, 2),
            )


if __name__ == "__main__":
    main()
