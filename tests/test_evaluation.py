import json
import logging

import footage
import ir_measures
import numpy as np
import pytest

import kinodex
from kinodex.evaluation import metrics, results
from kinodex.evaluation.figure_tables import table_lines

CAPTIONS = {
    "chelsea": "a cat",
    "rocket": "a rocket on its launch pad",
    "coffee": "a cup of coffee",
    "flower": "<b>an astronaut</b>",
    "astronaut": "a woman in a space suit",
    "china": "a cat again",
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captioned")
    for number, name in enumerate(CAPTIONS):
        footage.video(folder / f"take {number}.mp4", [(name, 3)], size=(320, 240))
    rows = "".join(f"take {number}.mp4,{caption}\n" for number, caption in enumerate(CAPTIONS.values()))
    (folder / "captions.csv").write_text(f"video,caption\n{rows}lost.mp4,nothing\n")
    return folder / "captions.csv"


@pytest.fixture
def evaluate(real_model, tmp_path_factory):
    return lambda *given, **options: kinodex.evaluate(
        *given, workspace=tmp_path_factory.getbasetemp() / "space", **options
    )


def test_ties_count_against_the_model():
    scores, right = np.array([0.5, 0.5, 0.9, 0.5, 0.1]), np.array([True, False, False, False, True])
    assert metrics.rank_of(scores, right) == 4
    assert metrics.average_precision(scores, right) == pytest.approx(100 * (1 / 4 + 2 / 5) / 2)
    assert metrics.rank_of(np.full(3, np.nan), right[:3]) == 3


def test_a_trec_run_keeps_its_scores_and_its_order_through_ties(tmp_path):
    ranking = results.RankedNames(ranked=list("abcde"), scores=[0.25, 0.25, 0, 0, -0.5], right=["b"])
    outcome = metrics.ranked_outcome("t", ["q"], ["b"], 5, [2])
    record = {"model": "m", "dataset": "d"}
    results.write_results(tmp_path, record, [results.TaskResult(outcome, [ranking])], lambda _: [])
    run = list(ir_measures.read_trec_run(str(tmp_path / "t.run")))
    assert [line.score for line in run] == pytest.approx(ranking.scores, abs=1e-6)
    assert (np.diff(np.float32([line.score for line in run])) < 0).all()
    qrels = ir_measures.read_trec_qrels(str(tmp_path / "t.qrels"))
    assert ir_measures.calc_aggregate([ir_measures.RR], qrels, run)[ir_measures.RR] == 0.5


def test_names_stay_text_in_a_table():
    rows = [["Model"], ["a_b|*c* 5% \\x"]]
    assert table_lines(rows, "markdown")[-1] == r"| a_b\|\*c\* 5% \\x |"
    assert table_lines(rows, "latex")[4] == r"a\_b\textbar{}*c* 5\% \textbackslash{}x \\"


def test_two_annotators_must_agree():
    assert metrics.overlap((0, 10), [(0, 5)]) == 0.5
    assert metrics.overlap((0, 10), [(0, 10), (0, 5), (20, 25)]) == 0.5


def test_intervals_and_the_paired_test_go_by_video():
    def outcome(ranks, repeats=1):
        videos = [str(video) for video in range(len(ranks)) for _ in range(repeats)]
        return metrics.ranked_outcome("t", videos, videos, 99, np.repeat(ranks, repeats).tolist())

    worse, better = [1] * 50 + [9] * 50, [1] * 62 + [9] * 38
    assert outcome(worse, 20).figures()["intervals"]["R@1"] == pytest.approx([40.2, 59.8], abs=1.3)
    change = outcome(better).against(outcome(worse))["R@1"]
    assert (change["difference"], change["p"] < 0.01, change["interval"][0] > 0) == (12, True, True)
    assert outcome(worse).against(outcome(worse))["R@1"]["p"] == 1
    with pytest.raises(kinodex.KinodexError, match="cannot be paired"):
        outcome(worse).against(outcome(worse[1:]))


def test_eval_agrees_with_search_and_ir_measures_and_reports_what_is_missing(
    evaluate, table, tmp_path, caplog, monkeypatch
):
    monkeypatch.setenv("KINODEX_LIBRARY", str(tmp_path / "untouched"))
    with caplog.at_level(logging.WARNING):
        lines = evaluate(table, out=tmp_path / "run")
    assert "lost.mp4" in caplog.text
    assert [(line["task"], line["missing"], line["queries"]) for line in lines] == [
        ("text_to_video", 1, 6),
        ("video_to_text", 1, 6),
    ]
    assert not (tmp_path / "untouched").exists()
    with kinodex.Library(tmp_path / "library") as library:
        library.index(table.parent)
        cat = library.search("a cat", by="video")[0]
        found = [
            library.search(text, by="video")[0].path.endswith(f"{n}.mp4") for n, text in enumerate(CAPTIONS.values())
        ]
    assert lines[0]["R@1"] == round(100 * np.mean(found), 2) == 66.67
    for line in lines:
        qrels, run = (str(tmp_path / "run" / f"{line['task']}.{kind}") for kind in ("qrels", "run"))
        wanted = [ir_measures.Success @ depth for depth in (1, 5, 10)]
        theirs = ir_measures.calc_aggregate(wanted, ir_measures.read_trec_qrels(qrels), ir_measures.read_trec_run(run))
        assert [round(100 * theirs[measure], 2) for measure in wanted] == [line["R@1"], line["R@5"], line["R@10"]]
    first = next(iter(ir_measures.read_trec_run(str(tmp_path / "run/text_to_video.run"))))
    assert first.score == pytest.approx(cat.score, abs=1e-3)
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;b&gt;an astronaut" in page and "data:image/jpeg" in page


@pytest.mark.slow
def test_the_paper_protocol_paired_with_search_on_the_command_line(evaluate, table, tmp_path, cli):
    evaluate(table, out=tmp_path / "run")
    words = (
        "eval",
        table.parent,
        "--protocol",
        "paper",
        "--frames",
        2,
        "--against",
        tmp_path / "run",
        "--workspace",
        tmp_path / "space",
    )
    line = cli(tmp_path / "library", *words, "--json").lines[0]
    assert (line["R@1"], line["against"]["R@1"]["difference"]) == (66.67, 0)
    assert not (tmp_path / "library").exists()


def test_moment_recall(evaluate, videos, tmp_path):
    rows = [("a cat", 0, 3), ("a rocket", 3, 7.5), ("a cup of coffee", 0, 1)]
    lines = "".join(
        json.dumps({"video": str(videos / "three.mp4"), "caption": c, "start": a, "end": b}) + "\n" for c, a, b in rows
    )
    (tmp_path / "moments.jsonl").write_text(lines)
    line = evaluate(tmp_path / "moments.jsonl")[-1]
    assert (line["task"], line["R@1 IoU0.5"], line["R@1 IoU0.7"]) == ("text_to_moment", 66.67, 33.33)


def test_charades_sta_is_scored_inside_each_video(evaluate, videos, tmp_path):
    # The cat, the rocket and the coffee last 3 s each. The rocket is asked of a video that has none.
    lines = ["three 0 3##a cat", "three 3 8##a rocket", "three 6 7.2##a cup of coffee", "sights 20 23##a rocket"]
    (tmp_path / "charades_sta_test.txt").write_text("\n".join([*lines, "lost 0 1##a dog"]))
    (line,) = evaluate(tmp_path, videos=videos, out=tmp_path / "run")
    assert (line["task"], line["queries"], line["missing"]) == ("moment_in_video", 4, 1)
    assert [line[f"R@1 IoU{least}"] for least in (0.3, 0.5, 0.7)] == [75, 50, 25]
    assert line["mIoU"] == pytest.approx(100 * (1 + 0.6 + 0.4) / 4, abs=2)
    assert "IoU 0.00" in (tmp_path / "run/report.html").read_text()


def test_copies_of_a_video_and_long_captions_keep_their_ranks(evaluate, tmp_path):
    for name, size in {"large": (320, 240), "small": (240, 180)}.items():
        footage.write(tmp_path / f"{name}.mp4", footage.scene("rocket", 0, 6, size), 15)
    footage.video(tmp_path / "other.mp4", [("chelsea", 3)], size=(320, 240))
    rows = ["large.mp4,a rocket", "small.mp4,a rocket", f"other.mp4,{'A cat looks at the camera. ' * 40}"]
    (tmp_path / "captions.csv").write_text("\n".join(["video,caption", *rows]))
    line = evaluate(tmp_path)[0]
    assert (line["R@1"], line["MnR"]) == (66.67, 1.33)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: kinodex.evaluate(["a.csv"]), r"evaluate\(\) cannot take dataset=\['a.csv'\]. Give a path"),
        (lambda: kinodex.evaluate("a.csv", split="dev"), "split='dev'.* 'train', 'validation', 'test' or 'all'"),
        (lambda: kinodex.evaluate("a.csv", frames=0), "frames=0.* greater than or equal to 1"),
        (lambda: kinodex.evaluate("a.csv", on_progress=True), "on_progress=True.* callable"),
        (lambda: kinodex.train(kinodex.Rescorer, "a.csv"), r"train\(\) cannot take method=.* string"),
        (lambda: kinodex.train("narvid", "a.csv", epochs=1.5), "epochs=1.5.* integer"),
        (lambda: kinodex.train("narvid", "a.csv", settings=["a=1"]), "settings=.* dictionary"),
    ],
)
def test_a_wrong_type_is_named(call, cause):
    with pytest.raises(kinodex.KinodexError, match=cause):
        call()


def test_map_on_copies_agrees_with_ir_measures(evaluate, tmp_path):
    for name, (picture, take, size) in {
        "q": ("china", 0, (320, 240)),
        "copy": ("china", 0, (240, 180)),
        "alike": ("china", 1, (320, 240)),
        "far": ("rocket", 2, (320, 240)),
    }.items():
        footage.write(tmp_path / f"{name}.mp4", footage.scene(picture, take, 6, size), 15)
    (tmp_path / "annotation.json").write_text(json.dumps({"q": {"ND": ["copy", "gone"], "IS": ["far"]}}))
    lines = {line["task"]: line for line in evaluate(tmp_path, out=tmp_path / "run")}
    assert (lines["dsvr"]["mAP"], lines["dsvr"]["micro-AP"], lines["dsvr"]["missing"]) == (100, 100, 1)
    qrels, run = (str(tmp_path / "run" / f"isvr.{kind}") for kind in ("qrels", "run"))
    theirs = ir_measures.calc_aggregate(
        [ir_measures.AP], ir_measures.read_trec_qrels(qrels), ir_measures.read_trec_run(run)
    )
    assert lines["isvr"]["mAP"] == round(100 * theirs[ir_measures.AP], 2) == 83.33
