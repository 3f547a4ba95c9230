"""Lines of 26-pixel text, each shown for 2 s over 720p footage that also has a logo: are they found at their times?"""

import json
import random
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness import percent, read_lines, report
from overlays import HALVES, backgrounds, clips_in, half_of, parser_for, quick_encoding, write
from PIL import Image, ImageDraw, ImageFont

from kinodex import Library
from kinodex.models.card import ASSETS

SIZE = (1280, 720)
FPS = 8
SLOT_SECONDS = 4
LINES_IN_A_VIDEO = 4
LOGO = "HARBOUR TV"
STYLES = ("on a band", "outlined", "plain")
SYLLABLES = "ba bel cor da el fen gra hol is jun kel li mar nor o pel quin ra sol tor u ven wil yar zim".split()


def made_up_line(rng: random.Random) -> str:
    """A name that no dictionary has, or a few words and a number."""
    if rng.random() < 0.5:
        return " ".join("".join(rng.sample(SYLLABLES, rng.randint(2, 3))).title() for _ in range(2))
    words = [word for word in (ASSETS / "things.txt").read_text().split() if len(word) > 3]
    line = f"{' '.join(rng.sample(words, rng.randint(1, 3)))} {rng.randint(2, 2030)}"
    return line.upper() if rng.random() < 0.3 else line.capitalize()


def lettered(frames: Iterator[Image.Image], lines: list[dict], fps: int) -> Iterator[Image.Image]:
    for number, frame in enumerate(frames):
        draw = ImageDraw.Draw(frame, "RGBA")
        draw.text((frame.width - 190, 30), LOGO, (255, 255, 255, 190), ImageFont.load_default(24))
        for line in lines:
            if line["start"] <= number / fps < line["end"]:
                font = ImageFont.truetype(line["font"], 26) if line["font"] else ImageFont.load_default(26)
                if line["style"] == "on a band":
                    left, top, right, bottom = draw.textbbox(line["place"], line["text"], font)
                    draw.rectangle((left - 12, top - 8, right + 12, bottom + 8), (10, 20, 60, 170))
                outline = 2 if line["style"] == "outlined" else 0
                draw.text(line["place"], line["text"], "white", font, stroke_width=outline, stroke_fill="black")
        yield frame


def planned_lines(rng: random.Random, video: str, count: int, fonts: list[str]) -> list[dict]:
    starts = [SLOT_SECONDS * slot + rng.randint(0, 2 * FPS) / FPS for slot in range(count)]
    return [
        {
            "video": video,
            "text": made_up_line(rng),
            "start": start,
            "end": start + 2,
            "place": [rng.randint(40, 600), rng.randint(100, 660)],
            "style": rng.choice(STYLES),
            "font": rng.choice(fonts),
        }
        for start in starts
    ]


def compose(clips: list[Path], folder: Path, count: int, fonts: list[str]) -> None:
    rng = random.Random(folder.name)
    truth = []
    for number, clip in enumerate(rng.sample(clips, count)):
        lines = planned_lines(rng, f"{number}.mp4", LINES_IN_A_VIDEO, fonts)
        frames = islice(backgrounds(clip, SIZE, FPS), LINES_IN_A_VIDEO * SLOT_SECONDS * FPS)
        encoding = quick_encoding(rng.choice([2, 5, 10]) * FPS)
        write(folder / "videos" / f"{number}.mp4", lettered(frames, lines, FPS), SIZE, FPS, encoding)
        truth += lines
    (folder / "truth.jsonl").write_text("".join(json.dumps(line) + "\n" for line in truth))


def is_found(library: Library, line: dict) -> bool:
    """The first hit for its words in quotes is in its video, overlaps it, and starts within 2 s of it."""
    return any(
        Path(hit.path).name == line["video"] and hit.end > line["start"] and abs(hit.start - line["start"]) < 2
        for hit in library.search(f'"{line["text"]}"', k=1)
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--half", choices=HALVES, default="held-out", help="Of the clips. Each has its own lines.")
    parser.add_argument("--videos", type=int, default=18)
    parser.add_argument("--fonts", nargs="*", default=[""], help="Font files. Pillow's own unless given.")
    arguments = parser.parse_args()
    folder = arguments.work / f"text-{arguments.half}"
    if not (folder / "truth.jsonl").exists():
        compose(half_of(clips_in(arguments.clips), arguments.half), folder, arguments.videos, arguments.fonts)
    truth = read_lines(folder / "truth.jsonl")
    with tempfile.TemporaryDirectory() as scratch, Library(scratch) as library:
        library.index(folder / "videos", model=arguments.model, screen_text=True)
        missed = [line for line in truth if not is_found(library, line)]
        by_style = {
            style: percent(line not in missed for line in truth if line["style"] == style)
            for style in sorted({line["style"] for line in truth})
        }
        report(
            lines=len(truth),
            found=percent(line not in missed for line in truth),
            by_style=by_style,
            videos=len(truth) // LINES_IN_A_VIDEO,
            hits_for_the_logo=len(library.search(f'"{LOGO}"', k=len(truth))),
            hits_for_its_first_word=sum("screen_text" in hit.matched for hit in library.search(LOGO.split()[0])),
            missed=[line["text"] for line in missed],
        )


if __name__ == "__main__":
    main()
