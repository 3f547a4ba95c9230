"""A proxy belongs to its original, and is only a cheaper way to read it."""

import shutil
from pathlib import Path

import footage
import numpy as np
import pytest
from PIL import Image

from kinodex import Library
from kinodex.errors import UnreadableError
from kinodex.files.hashes import full_digest
from kinodex.files.proxy_names import Originals
from kinodex.indexing import proxies, proxy_match
from kinodex.media.workers.pool import Pool

LARGE, SMALL = (480, 360), (280, 210)


def take(path, size, name="china", seconds=4, change=lambda frame: frame, **settings):
    frames = (Image.fromarray(frame).resize(size) for frame in footage.scene(name, 0, seconds, LARGE, 10))
    return footage.write(path, (change(np.asarray(frame)) for frame in frames), format="mp4", **settings)


def stamped(frame):
    frame = frame.copy()
    frame[180:200, 90:190] = 255
    return frame


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    return take(folder / "original.mp4", LARGE).read_bytes(), take(folder / "proxy.mp4", SMALL).read_bytes()


@pytest.fixture
def original(tmp_path, made):
    return footage.save(tmp_path / "card/GX010007.MP4", made[0])


@pytest.fixture
def proxy(tmp_path, made):
    return footage.save(tmp_path / "card/GL010007.LRV", made[1])


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that are sampled."""
    names, submit = [], Pool.submit

    def noting(pool, job):
        if getattr(job, "chunks_done", None) == 0:
            names.append(Path(job.path).name)
        submit(pool, job)

    monkeypatch.setattr(Pool, "submit", noting)
    return names


def hits(library):
    return sorted(Path(hit.path).name for hit in library.search("anything", by="video"))


@pytest.mark.parametrize(
    ("proxy", "original"),
    [
        ("DCIM/100GOPRO/GL010007.LRV", "DCIM/100GOPRO/GH010007.MP4"),
        ("GOPR0001.LRV", "GOPR0001.MP4"),
        ("DJI_20240101120000_0001_D.LRF", "DJI_20240101120000_0001_D.MP4"),
        ("LRV_20240101_120000_11_001.lrv", "VID_20240101_120000_00_001.insv"),
        ("M4ROOT/SUB/C0001S03.MP4", "M4ROOT/CLIP/C0001.MP4"),
        ("XDROOT/Sub/A001C001S03.MP4", "XDROOT/Clip/A001C001.MXF"),
        ("day/Proxies/take_Proxy.mov", "day/take.mp4"),
        ("day/take_proxy.mov", "day/take.mp4"),
        ("day/Proxy/take.mov", "day/take.mxf"),
        ("ProxyMedia/Volumes/A/day/take.mov", "A/day/take.mp4"),
        ("a.fcpbundle/e/Transcoded Media/Proxy Media/take.mov", "a.fcpbundle/e/Original Media/take.MP4"),
        ("BL_proxy/take.mp4/proxy_25.avi", "take.mp4"),
    ],
)
def test_the_names_that_cameras_and_editors_give(proxy, original):
    proxy, original = (f"/the proxy war/{path}" for path in (proxy, original))
    originals = Originals([proxy, original, "/the proxy war/other.mp4", f"/the proxy war/b/{Path(original).name}"])
    assert original in originals.of(proxy)
    assert originals.of(original) == []


def test_the_proxy_is_decoded_and_the_original_is_what_is_stored(library, original, proxy, decoded):
    report = library.index(original.parent)
    assert (report.indexed, report.proxies, report.problems, decoded) == (1, 1, [], [proxy.name])
    video = library.video(original)
    assert (hits(library), (video.width, video.height), video.duration) == ([original.name], LARGE, 4)
    assert library.store.videos.get(video.id).digest == full_digest(original)
    assert (library.proxy_of(video.id), library.duplicates()) == (str(proxy), [])
    assert [(file.state, file.reason) for file in library.status(proxy)] == [("skipped", f"a proxy of {original}")]
    assert library.index(original.parent).unchanged == 2
    assert library.index(original, effort="thorough").indexed == 1
    assert (decoded, hits(library)) == ([proxy.name] * 2, [original.name])


def test_a_proxy_is_a_video_while_it_has_no_original(library, tmp_path, made):
    proxy = footage.save(tmp_path / "laptop/Proxies/take_Proxy.mov", made[1])
    library.index(tmp_path / "laptop")
    assert hits(library) == [proxy.name]
    original = footage.save(tmp_path / "drive/take.mp4", made[0])
    library.index(original.parent)
    assert hits(library) == [original.name]
    original.parent.rename(tmp_path / "away")
    library.index()
    assert (hits(library), library.proxy_of(library.video(original).id)) == ([original.name], str(proxy))
    footage.save(original.with_name("notes.txt"), b"the drive is back, without it")
    library.index()
    library.prune()
    assert hits(library) == [proxy.name]


@pytest.mark.parametrize("other", [{"name": "coffee"}, {"seconds": 2}], ids=["footage", "length"])
def test_a_name_alone_makes_no_proxy_and_is_compared_once(library, original, other, monkeypatch):
    impostor = take(original.with_name("GL010007.LRV"), SMALL, **other)
    library.index(original.parent)
    assert hits(library) == [impostor.name, original.name]
    monkeypatch.setattr(proxies, "match_proxy", lambda *_: pytest.fail("they were compared again"))
    assert library.index(original.parent).unchanged == 2


@pytest.mark.parametrize(
    "unlike",
    [{"size": (120, 90)}, {"size": SMALL, "change": lambda frame: frame // 2 + 20}, {"size": SMALL, "change": stamped}],
    ids=["too small", "graded", "timecode"],
)
def test_a_proxy_that_looks_otherwise_is_not_read_in_its_place(library, original, unlike, decoded):
    take(original.with_name("GL010007.LRV"), **unlike)
    assert library.index(original.parent).proxies == 1
    assert decoded == hits(library) == [original.name]


def test_a_proxy_that_turns_out_to_be_damaged_gives_way_to_its_original(library, original, proxy, decoded, monkeypatch):
    match = proxies.match_proxy

    def match_then_spoil(*given):
        matched = match(*given)
        proxy.write_bytes(proxy.read_bytes()[:3000])
        return matched

    monkeypatch.setattr(proxies, "match_proxy", match_then_spoil)
    library.index(original.parent)
    assert decoded == [proxy.name, original.name]
    assert [(file.state, file.duration) for file in library.status(original)] == [("indexed", 4)]


def test_the_proxy_of_camera_raw_stands_for_it(library, tmp_path, made):
    footage.save(tmp_path / "card/A001.braw", b"\0\0\0\x08wide")
    proxy = footage.save(tmp_path / "card/Proxy/A001.mp4", made[1])
    library.index(tmp_path / "card")
    assert hits(library) == [proxy.name]


def test_a_pair_stays_one_through_a_move_and_a_merge(library, original, proxy, tmp_path):
    library.index(original.parent)
    moved = Path(shutil.move(original.parent, tmp_path / "archive"))
    assert library.index(moved).frames_encoded == 0
    with Library(tmp_path / "all") as merged:
        merged.merge(library.folder)
        assert merged.proxy_of(merged.video(moved / original.name).id) == str(moved / proxy.name)
        assert hits(merged) == [original.name]


def test_a_comparison_that_the_decoder_fails_is_made_again(library, original, proxy, monkeypatch):
    def crash(*_):
        raise UnreadableError("the decoder crashed")

    with monkeypatch.context() as patch:
        patch.setattr(proxy_match, "_probe", crash)
        assert library.index(original.parent).proxies == 0
    assert library.index(original.parent).proxies == 1
