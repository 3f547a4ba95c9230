"""Each method and its ablations, trained and tested on one captioned folder that is split by video.

Models are kept in OUT, and one that is already there is not trained again.
"""

import argparse
import json
from pathlib import Path

from harness import KINODEX, measure, report

# The ablations are of the paper's own network and loss.
AS_PUBLISHED = ["--set=residual=0", "--set=sentence_projection=0", "--set=temporal_layers=4", "--set=hard_weight=2"]
NARVID = ["narvid", "--epochs", 1, "--check-every", 24, "--learning-rate", 1e-4, *AS_PUBLISHED]
HANET = ["hanet", "--epochs", 4, "--learning-rate", 5e-4, "--set", "hidden=256"]
RUNS = {
    "tempme-distilled": ["tempme", "--set", "distill=true", "--epochs", 1, "--check-every", 75],
    "narvid": NARVID,
    **{
        f"narvid-without-{part}": [*NARVID, "--set", f"{part}=0"]
        for part in ("narration", "co_attention", "temporal_layers", "nucleus", "fine_share", "hard_weight")
    },
    "hanet": HANET,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="*", default=list(RUNS), choices=RUNS)
    args = parser.parse_args()
    for name in args.only:
        kept = args.out / f"{name}.json"
        if not kept.exists():
            method, *options = RUNS[name]
            places = ["--out", args.out / name, "--workspace", args.out / "workspace", "--json"]
            run = measure([*KINODEX, "train", method, args.dataset, *options, *places])
            kept.write_text(json.dumps(run.lines[0] | {"seconds": round(run.seconds)}))
        done = json.loads(kept.read_text())
        figures = {
            line["model"]: [line["R@1"], line["intervals"]["R@1"], line.get("against", {}).get("R@1")]
            for line in done["figures"]
            if line["task"] == "text_to_video"
        }
        report(
            run=name, seconds=done["seconds"], validation=[done["untrained_validation"], done["validation"]], **figures
        )


if __name__ == "__main__":
    main()
