import io
import json
import os
import pickle
from collections import defaultdict

import numpy as np
import pytest

from kinodex import KinodexError
from kinodex.evaluation.datasets import VideoCaption
from kinodex.evaluation.layouts import read_dataset

CLEAN = [
    VideoCaption("a.mp4", "a dog, running", "train", ((1.5, 90.0),)),
    VideoCaption(os.path.join("more", "b.mp4"), "café", "test"),
]


def read(folder, files, name=None):
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, bytes | str) else json.dumps(content)
        (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dataset(folder / name if name else folder)


@pytest.mark.parametrize(
    "text",
    [
        'video,caption,start,end,split\na.mp4,"a dog, running",1.5,90,train\nmore/b.mp4,café,,,test\n',
        "\ufeffsep=;\r\nVideo;Caption;Start;End;Split\r\n"
        "./a.mp4;a dog, running;1,5;1:30;Train\r\n;;;;\r\nmore\\b.mp4;café;;;TEST",
        "My clips\n\n\tsplit\t VIDEO \tcaption\tend\tstart\n"
        "\ttraining\ta.mp4\ta dog, running \t00:01:30,000\t1.5s\n\ttest\tmore/b.mp4\tcafé\n",
        '{"video": "a.mp4", "caption": "a dog, running", "start": 1.5, "end": 90, "split": "train"}\n\n'
        '{"Video": "more/b.mp4", "captions": ["café"], "start": null, "split": "test"}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    data = read(tmp_path, {"table.csv": text, "a.mp4": "x"}, "table.csv")
    assert data.captions == CLEAN
    assert data.paths == {"a.mp4": str(tmp_path / "a.mp4")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\nvideo,text\na.mp4,x", "Line 2 of .*t.csv has no column named caption"),
        ("video,caption\na.mp4,x\nb.mp4,", "Line 3 of .*t.csv has an empty caption"),
        ("video,caption\na.mp4,x, y", "Line 2 .* more cells"),
        ('video,caption\na.mp4,"x\nb.mp4,y', "Line 2 .* not closed"),
        ("video,caption,start,end\na.mp4,x,5,2", "Line 2 .* not after its start"),
        ("video,caption,start,end\na.mp4,x,soon,2", "Line 2 .* start 'soon'"),
        ('video,caption,start,end\na.mp4,x,1,"1,200"', "Line 2 .* may mean thousands"),
        ("video;caption;start;end\na.mp4;x;1;1.200", "Line 2 .* may mean thousands"),
        ("video,caption,split\na.mp4,x,train\na.mp4,y,test", "Line 3 .* in train too"),
        ("video,caption,split\na.mp4,x,holdout", "Line 2 .* split 'holdout'"),
        ('{"video": "a.mp4", "caption": "x"}\n{"video": "b.mp4"}', "Line 2 .* no caption"),
        ('{"video": "a.mp4", "caption": "x"}\n{oops', "Line 2 .* not a JSON object"),
        ("video,caption\n", "has no rows"),
        ("video,caption,start_time\na.mp4,x,1", "Line 2 .* has no end"),
        ("video,caption,start_frame,end_frame\na.mp4,x,1,9", "Line 2 .* counts frames"),
        ("video,caption,start_s,begin,end\na.mp4,x,1,2,9", "Line 2 .* both start_s and begin"),
    ],
)
def test_a_bad_table_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(KinodexError, match=cause):
        read(tmp_path, {"t.csv": text}, "t.csv")


@pytest.mark.parametrize(
    "row", ["a.mp4;x;1,5;1.200", "a.mp4;x;1.5E+00;1 200", "a.mp4;x;1.5;1,200", "a.mp4;x;1,500;20:00"]
)
def test_the_tables_own_decimal_mark_settles_a_doubtful_time(tmp_path, row):
    assert read(tmp_path, {"t.csv": f"video;caption;start;end\n{row}"}, "t.csv").captions[0].spans == ((1.5, 1200),)


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start_time,end_time", "1.5,90"),
        ("Start (s),End (s)", "1.5,90"),
        ("startTime,endTime", "1.5,1:30"),
        ("STARTTIME,STOPTIME", "1.5,90"),
        ("Start time in seconds,End time in seconds", "1.5,90"),
        ("clip_start_ms,clip_end_ms", "1500,90000"),
        ("Start [min],End [min]", "0.025,1.5"),
        ("Start (hh:mm:ss),End (hh:mm:ss)", "00:00:01.5,00:01:30"),
        ("From,To", "1.5,90"),
        ("TC In,TC Out", "1.5,90"),
        ("tstart,tend", "1.5,90"),
        ("start,duration", "1.5,88.5"),
        ("start_frame,end_frame,start_sec,end_sec,duration", "3,180,1.5,90,200"),
    ],
)
def test_times_are_read_under_their_usual_names(tmp_path, header, times):
    data = read(tmp_path, {"t.csv": f"video,caption,{header}\na.mp4,x,{times}"}, "t.csv")
    assert data.captions[0].spans == (pytest.approx((1.5, 90)),)


def test_a_time_that_is_not_read_is_named_once(tmp_path, caplog):
    rows = "video,caption,timestamp,duration,from\na.mp4,x,3,9,home\nb.mp4,y,4,9,work"
    assert [caption.spans for caption in read(tmp_path, {"t.csv": rows}, "t.csv").captions] == [(), ()]
    assert ["has timestamp, which is not read" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_is_read_in_the_encoding_that_it_was_saved_in(tmp_path, encoding):
    caption = "un garçon boit un café près de la fenêtre, à côté de sa mère"
    table = f'video,caption\r\na.mp4,"{caption}"\r\n'.encode(encoding)
    assert read(tmp_path, {"t.csv": table}, "t.csv").captions[0].text == caption


def test_a_bad_line_of_charades_is_named(tmp_path):
    with pytest.raises(KinodexError, match=r"Line 3 of .*mine\.txt should read VIDEO START END##sentence"):
        read(tmp_path, {"mine.txt": "A 0 1##a man sits\n\nB 2##a man stands"}, "mine.txt")


def npy(names):
    file = io.BytesIO()
    np.save(file, names)
    return file.getvalue()


MSRVTT = {"videos": [], "sentences": [{"video_id": f"video{n}", "caption": f"c{n}"} for n in (1, 6600, 7020)]}
LISTS = {"train_list.txt": "one\n", "test_list.txt": "two\n"}


@pytest.mark.parametrize(
    ("files", "layout", "expected"),
    [
        (
            {
                "MSRVTT_data.json": MSRVTT,
                "MSRVTT_JSFUSION_test.csv": "key,vid_key,video_id,sentence\nr,m,video7020,s\n",
            },
            "MSR-VTT 1k-A",
            [("video7020", "s", "test"), ("video1", "c1", "train"), ("video6600", "c6600", "train")],
        ),
        (
            {"MSRVTT_data.json": MSRVTT},
            "MSR-VTT full",
            [("video1", "c1", "train"), ("video6600", "c6600", "validation"), ("video7020", "c7020", "test")],
        ),
        (
            {"raw-captions.pkl": pickle.dumps({"one": [["a", "b"]], "two": [["c"]], "three": [["d"]]})} | LISTS,
            "MSVD",
            [("one", "a b", "train"), ("two", "c", "test")],
        ),
        ({"testing_label.json": [{"id": "two.avi", "caption": ["c"]}]}, "MSVD", [("two.avi", "c", None)]),
        ({"vatex_data.json": {"two": {"enCap": ["c"]}}} | LISTS, "VATEX", [("two", "c", "test")]),
        ({"vatex_validation_v1.0.json": [{"videoID": "two", "enCap": ["c"]}]}, "VATEX", [("two", "c", None)]),
        (
            {"test_data.json": [{"video": "two.mov", "description": "c", "times": [[1, 2]]}]},
            "DiDeMo",
            [("two.mov", "c", "test", ((5, 15),))],
        ),
        (
            {"val_1.json": {"v_two": {"duration": 9, "timestamps": [[1, 2]], "sentences": [" c"]}}},
            "ActivityNet Captions",
            [("v_two", "c", "test", ((1, 2),))],
        ),
        ({"LSMDC16_challenge_1000_publictect.csv": 'two\t0\t1\t0\t1\t"c"\n'}, "LSMDC", [("two", '"c"', "test")]),
        (
            {"charades_sta_test.txt": "two 0.0 6.9##c 1 2##d.\r\n\r\n", "charades_sta_train.txt": "one 9 8##e"},
            "Charades-STA",
            [("one", "e", "train", ((9, 8),)), ("two", "c 1 2##d.", "test", ((0, 6.9),))],
        ),
    ],
)
def test_public_layouts(tmp_path, files, layout, expected):
    data = read(tmp_path, files | {"videos/two.mp4": "x", "videos/video7020.mp4": "x"})
    assert data.layout == layout
    assert [(c.video, c.text, c.split, c.spans)[: len(expected[0])] for c in data.captions] == expected
    assert len(data.paths) == 1


def test_layouts_of_copies(tmp_path):
    pickled = {"index": {"1/a": 1, "1/b": 2, "1/c": 3, "2/d": 4}, "queries": ["1/a"], "excluded": [{3}]}
    web = read(
        tmp_path / "web", {"cc_web_video.pickle": pickle.dumps(pickled | {"ground_truth": [{1: "E", 2: "X", 3: "V"}]})}
    )
    assert vars(web.tasks["cc_web_cleaned"]["1/a"]) == {
        "right": {"1/a", "1/c"},
        "ignored": {"1/c"},
        "among": {"1/a", "1/b", "1/c"},
    }
    assert web.tasks["cc_web_whole_gallery"]["1/a"].among is None
    fivr = read(tmp_path / "fivr", {"annotation.json": {"q": {"ND": ["a"], "CS": ["b"], "IS": ["c"], "DA": ["d"]}}})
    assert ["".join(sorted(task["q"].right)) for task in fivr.tasks.values()] == ["a", "ab", "abc"]
    vcdb = read(tmp_path / "vcdb", {"annotation/x.txt": "a.flv,b.mp4,00:00:00,00:00:09,00:00:00,00:00:09\n"})
    assert vcdb.tasks["vcdb"]["b.mp4"].right == {"a.flv"}


@pytest.mark.parametrize("truths", [[{1: "E", 2: "-1", 3: "S", 4: "V"}], {0: {1: "E", 2: "-1", 3: "S", 4: "V"}}])
def test_cc_web_video_as_dmls_authors_keep_it(tmp_path, truths):
    pickled = {"index": ["", "1_1_Y", "1_2_Y", "", "1_4_G", "2_1_Y"], "queries": [1], "ground_truth": truths}
    web = read(tmp_path, {"cc_web_video.pickle": pickle.dumps(pickled, protocol=0), "1/1_4_G.flv": "x"})
    assert web.gallery == ["1_1_Y", "1_2_Y", "1_4_G", "2_1_Y"]
    assert list(web.tasks) == ["cc_web", "cc_web_whole_gallery"]
    assert web.tasks["cc_web"]["1_1_Y"].right == {"1_1_Y", "1_4_G"}
    assert list(web.paths) == ["1_4_G"]


def test_vcdb_says_how_much_of_each_video_is_copied(tmp_path):
    lines = "a.flv,b.mp4,00:00:00,00:00:09,00:00:10,00:00:19\nb.mp4,a.flv,00:01:00,00:01:05,00:00:06,00:00:11\n"
    assert read(tmp_path / "text", {"annotation/x.txt": lines}).pairs == [("a.flv", "b.mp4", (11, 14), True)]
    pickled = {"index": ["a", "b", "c"], "video_pairs": [{"videos": [0, 1], "overlap": [0.9, 0.5]}]}
    summary = read(tmp_path / "pickle", {"vcdb.pickle": pickle.dumps(pickled)})
    assert (summary.pairs, summary.gallery) == ([("a", "b", (0.9, 0.5), False)], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "MSRVTT_data.json": MSRVTT,
                "MSRVTT_JSFUSION_test.csv": "key,vid_key,video_id,sentence\nr,m,video7020,s\n",
                "MSRVTT_train.7k.csv": "video_id\nvideo6600\n",
            },
            [("video7020", "test"), ("video6600", "train")],
        ),
        (
            {
                "test_data.json": [{"video": name, "description": "c", "times": []} for name in ("a.mov", "b.mov")],
                "test_list.txt": "b.mov\n",
            },
            [("b.mov", "test")],
        ),
        (
            {
                "val_1.json": {name: {"timestamps": [[1, 2]], "sentences": ["c"]} for name in ("v_a", "v_b")},
                "val_ids.json": ["v_b"],
            },
            [("v_b", "test")],
        ),
        ({"raw-captions.pkl": pickle.dumps(defaultdict(list, one=[["a"]]))} | LISTS, [("one", "train")]),
        (
            {
                "annotation/RET/ref_captions.json": {"a.mp4": ["c"], "b.mp4": ["c"], "c.mp4": ["c"]},
                "public_split/trn_names.npy": npy(["a.mp4"]),
                "public_split/tst_names.npy": npy(["b.mp4"]),
            },
            [("a.mp4", "train"), ("b.mp4", "test")],
        ),
    ],
)
def test_the_lists_that_the_papers_code_reads_choose_the_videos(tmp_path, files, expected):
    assert [(caption.video, caption.split) for caption in read(tmp_path, files).captions] == expected


def test_a_pickle_runs_nothing_and_an_unknown_layout_is_named(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with pytest.raises(KinodexError, match="plain data"):
        read(tmp_path, {"x.pkl": pickle.dumps(Trap())}, "x.pkl")
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(KinodexError, match=r"x\.json begins no layout"):
        read(tmp_path, {"x.json": {"what": 1}}, "x.json")


def test_made_up_splits_share_no_video_and_ignore_the_order_of_rows(tmp_path):
    rows = [f"{n}.mp4,caption {m}\n" for n in range(40) for m in range(2)]
    one, other = (read(tmp_path, {"t.csv": "video,caption\n" + "".join(r)}, "t.csv") for r in (rows, rows[::-1]))
    parts = [set(one.part(split).videos()) for split in ("train", "validation", "test")]
    assert list(map(len, parts)) == [24, 6, 10]
    assert len(set.union(*parts)) == 40
    assert set(other.part("test").videos()) == parts[2]
