"""A damaged model cache is noticed and prepared again, and never gives a wrong vector."""

import hashlib
import os
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import footage
import huggingface_hub
import numpy as np
import openvino
import pytest

from kinodex import KinodexError, extras
from kinodex.media.pictures import model_input
from kinodex.models import cache, checkpoints, checkup, downloads, eviction
from kinodex.models.dual_encoder.graphs import picture_graph
from kinodex.models.dual_encoder.layout import read_layout, read_weights
from kinodex.models.manifest import MANIFEST_FILE, DamagedFileError, Manifest
from kinodex.models.model import Model
from kinodex.models.openvino import cpu, precision

FILES = [
    *("card.json", MANIFEST_FILE, "tokens.npy", "tokenizer.json", "sentences.npy", "things.npy", "sharpening.npz"),
    *("pictures.xml", "pictures.bin", "pictures.compiled/*", "texts.xml", "texts.bin", "texts.compiled/*"),
]
DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "flipped": lambda data: data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 4]) + data[len(data) // 2 + 1 :],
    "deleted": None,
}


def damage(file, how):
    """As a failing disk does it, with no change to the file's time."""
    data, status = file.read_bytes(), file.stat()
    file.unlink()
    if DAMAGE[how]:
        file.write_bytes(DAMAGE[how](data))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def everything(name):
    model = Model(name)
    texts = model.encode_texts(["a quick brown fox"])
    pictures = model.encode_pictures([model_input(footage.picture("china"), model.framing)])
    return np.concatenate([texts, pictures, model.sharpened(texts), model.bank, model.things])


@pytest.fixture(scope="module")
def pristine(tiny_model):
    """A model, its export, and its vectors."""
    return tiny_model(), cache.prepare(tiny_model()), everything(tiny_model())


@pytest.fixture
def folder(pristine, tmp_path, monkeypatch):
    """A copy of that export, in a cache of its own."""
    name, original, _ = pristine
    monkeypatch.setenv("KINODEX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return shutil.copytree(original, cache.prepared_folder(name))


@pytest.fixture
def exports(pristine, monkeypatch):
    """Counts the exports, and spares each its seconds by copying the first one's files."""
    made = []

    def export(name, arguments, _):
        made.append(name)
        ignored = shutil.ignore_patterns(MANIFEST_FILE)
        shutil.copytree(pristine[1], arguments[-1], dirs_exist_ok=True, ignore=ignored)

    monkeypatch.setattr(cache, "_run_export", export)
    return made


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("pattern", FILES)
def test_damage_to_any_file_changes_no_vector(pristine, folder, exports, pattern, how):
    name, _, expected = pristine
    if pattern.endswith((".xml", ".bin")):
        # They are read only when they have to be compiled.
        shutil.rmtree((folder / pattern).with_suffix(".compiled"))
    for file in folder.glob(pattern):
        damage(file, how)
    assert np.array_equal(everything(name), expected)
    assert len(exports) == (0 if "compiled" in pattern else 1)
    assert checkup.mend_cache(name) == [] or "compiled" in pattern


@pytest.mark.parametrize("pattern", FILES)
def test_the_checkup_finds_one_flipped_bit_anywhere(pristine, folder, exports, pattern):
    file = next(folder.glob(pattern))
    damage(file, "flipped")
    assert checkup.mend_cache(pristine[0]) == [file]
    assert checkup.mend_cache(pristine[0]) == []


def test_an_intact_export_from_before_manifests_keeps_its_files(pristine, folder, exports):
    (folder / MANIFEST_FILE).unlink()
    damage(folder / "things.npy", "flipped")
    inodes = {file: file.stat().st_ino for file in folder.iterdir() if file.is_file()}
    for _ in range(2):
        assert np.array_equal(everything(pristine[0]), pristine[2])
    assert len(exports) == 1
    assert [file.name for file, inode in inodes.items() if file.stat().st_ino != inode] == ["things.npy"]


def test_another_environment_uses_the_same_export(pristine, folder, exports, monkeypatch):
    compiled = set(folder.glob("*.compiled/*"))
    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    monkeypatch.setattr(openvino, "get_version", lambda: "2099.1")
    assert np.array_equal(everything(pristine[0]), pristine[2])
    assert (exports, compiled < set(folder.glob("*.compiled/*"))) == ([], True)


def test_a_new_export_removes_those_that_are_outdated(pristine, folder, exports, tmp_path, monkeypatch):
    origin = eviction.Origin.of(folder)
    others = {
        "another model": (replace(origin, name="some/model"), 10, True),
        "another machine": (replace(origin, machine="other"), 10, True),
        "an unplugged model": (replace(origin, name=str(tmp_path / "drive" / "model")), 10, True),
        "an idle rescorer": (replace(origin, part="rescorer"), 400, True),
        "an idle model": (replace(origin, name="some/other"), 400, False),
        "a deleted model": (replace(origin, name=str(tmp_path / "model")), 0, False),
        "an earlier version's": (None, 0, False),
        "one being made": (None, 0, True),
    }
    folders = {what: folder.with_name(f"{number:016x}") for number, what in enumerate(others)}
    for what, (its_origin, days, _) in others.items():
        folders[what].mkdir()
        if its_origin:
            its_origin.note_use(folders[what])
            os.utime(folders[what] / eviction.ORIGIN_FILE, (time.time() - days * 86400,) * 2)
    folder.with_name("my notes").mkdir()
    monkeypatch.setattr(cache, "_RECIPE", cache._RECIPE + 1)
    with eviction.lock_of(folders["one being made"]):
        new = cache.prepare(pristine[0])
    kept = {folders[what] for what, (_, _, stays) in others.items() if stays}
    assert set(folder.parent.glob("*/")) == {new, folder.with_name("my notes"), *kept}


def test_a_precision_that_lacks_a_kernel_gives_way_to_float32(tmp_path, pristine, folder, monkeypatch):
    core = cpu._core()

    def compile_model(graph, device, settings):
        if settings["INFERENCE_PRECISION_HINT"] != "f32":
            raise RuntimeError("could not create a primitive descriptor for the matmul primitive")
        return core.compile_model(graph, device, settings)

    lacking = SimpleNamespace(
        compile_model=compile_model, get_property=core.get_property, import_model=core.import_model
    )
    monkeypatch.setattr(cpu, "_core", lambda: lacking)
    monkeypatch.setattr(cpu, "fastest_floats", lambda: "f16")
    layout = read_layout(Path(pristine[0]))
    build = partial(picture_graph, layout, read_weights(Path(pristine[0])))
    calibration, check = precision.picture_inputs(layout.framing)
    chosen, expected = precision.export_fastest(
        build, tmp_path / "pictures.xml", calibration=calibration[:2], check=check[:1], least_agreement=0.99
    )
    assert chosen.floats == "f32"
    assert (cache.PreparedModel(pristine[0]).graph("pictures.xml", "f16").vectors(check[:1]) * expected).sum() > 0.95


@pytest.mark.slow
def test_doctor_reports_damage_and_repairs_it(pristine, folder, library, cli):
    damage(folder / "pictures.bin", "flipped")
    other = shutil.copytree(folder, folder.with_name("another"))
    done = cli(library.folder, "doctor", "--json")
    assert (done.returncode, "2 damaged files (pictures.bin" in done.lines[0]["cache"]) == (0, True)
    assert (cache.damaged_files(folder), other.exists()) == ([], False)
    assert everything(pristine[0]) == pytest.approx(pristine[2], abs=1e-3)


def test_a_repair_that_fails_is_an_error_and_no_wrong_vector(pristine, folder, monkeypatch):
    monkeypatch.setattr(cache, "_run_export", lambda *_: Path("/").write_text("a full disk"))
    damage(folder / "tokens.npy", "flipped")
    with pytest.raises(KinodexError, match="Cannot prepare the model"):
        everything(pristine[0])


def test_a_folder_that_a_library_opens_by_itself_is_checked_first(pristine, folder, exports):
    prepared = cache.PreparedModel(pristine[0])
    damage(folder / "texts.bin", "flipped")
    assert (prepared.checked_folder() / "texts.bin").read_bytes() == (pristine[1] / "texts.bin").read_bytes()


def test_a_read_checks_just_the_blocks_that_it_touches(tmp_path):
    data = np.random.default_rng(0).bytes(300_000)
    (tmp_path / "table").write_bytes(data)
    manifest = Manifest.of(tmp_path, None)
    damage(tmp_path / "table", "flipped")
    assert manifest.read(tmp_path, "table", 65_000, 66_000) == data[65_000:66_000]
    assert manifest.read(tmp_path, "table", 299_000, 400_000) == data[299_000:]
    with pytest.raises(DamagedFileError):
        manifest.read(tmp_path, "table", 131_000, 131_100)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_download_is_fetched_again(tmp_path, monkeypatch, how):
    contents = {"config.json": b'{"model_type": "clip"}', "model.safetensors": b"weights"}
    hashes = {
        "config.json": hashlib.sha1(b"blob 22\0" + contents["config.json"]).hexdigest(),
        "model.safetensors": hashlib.sha256(b"weights").hexdigest(),
    }
    repository = tmp_path / "models--some--model"
    snapshot = repository / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)

    def download(name, file, **_):
        assert name == "some/model"
        return footage.save(repository / "blobs" / hashes[file], contents[file])

    for file in contents:
        (snapshot / file).symlink_to(download("some/model", file))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("KINODEX_CACHE", str(tmp_path / "cache"))
    footage.save(repository / "refs/main", snapshot.name.encode())
    assert downloads.mend(snapshot) == []
    damage((snapshot / "model.safetensors").resolve(), how)
    assert checkup.mend_cache("some/model") == [snapshot / "model.safetensors"]
    for file, data in contents.items():
        damage((snapshot / file).resolve(), how)
        assert downloads.mend(snapshot) == [snapshot / file]
        assert (snapshot / file).read_bytes() == data
    damage((snapshot / "config.json").resolve(), how)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: Path("/").write_text("offline"))
    with pytest.raises(KinodexError, match="cannot be downloaded again"):
        downloads.mend(snapshot)


def test_a_download_without_links_is_checked_against_the_listing(tmp_path, monkeypatch):
    """As on Windows. Of a large file, the listing has the hash of its pointer. These hashes are `git hash-object`'s."""
    listed = {
        "config.json": "9e26dfeeb6e641a33dae4961196235bdb965b21b",
        "model.safetensors": "c6a67be4f3ef29ed4a07b4f2446625126a25cfda",
    }
    entries = [SimpleNamespace(path=path, blob_id=blob_id) for path, blob_id in listed.items()]
    snapshot = tmp_path / "models--some--model/snapshots" / ("0" * 40)
    footage.save(snapshot / "config.json", b"{}")
    weights = footage.save(snapshot / "model.safetensors", b"weights")
    monkeypatch.setattr(huggingface_hub, "get_cached_repo_tree", lambda *_, **__: entries, raising=False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: weights.write_bytes(b"weights"))
    assert downloads.mend(snapshot) == []
    weights.write_bytes(b"weigh")
    assert downloads.mend(snapshot) == [weights]


@pytest.mark.parametrize(
    ("files", "is_whole"),
    [
        (["preprocessor_config.json", "model.safetensors"], True),
        (["preprocessor_config.json", "pytorch_model.bin"], True),
        (["preprocessor_config.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"], True),
        (["open_clip_config.json", "tokenizer.json", "open_clip_model.safetensors"], True),
        (["preprocessor_config.json", "model-00002-of-00002.safetensors"], False),
        (["preprocessor_config.json"], False),
        (["model.safetensors"], False),
    ],
)
def test_the_hub_is_asked_only_for_a_model_that_is_not_here_whole(tmp_path, monkeypatch, files, is_whole):
    snapshot = tmp_path / "models--some--model/snapshots" / ("a" * 40)
    footage.save(snapshot.parent.parent / "refs/main", snapshot.name.encode())
    for name in ["config.json", *files]:
        footage.save(snapshot / name, b'{"model_type": "siglip"}')
    asked = []
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, **_: asked.append(name) or snapshot)
    if any(name.endswith((".safetensors", ".bin")) for name in files):
        assert checkpoints.fetch("some/model") == snapshot
    else:
        with pytest.raises(KinodexError, match="has no weights"):
            checkpoints.fetch("some/model")
    assert bool(asked) != is_whole


def test_a_timeout_that_stands_for_never_is_one_that_the_system_can_wait_for(tmp_path, monkeypatch):
    timeouts = []

    def download(*_, **__):
        timeouts.extend([constants.HF_HUB_ETAG_TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT])
        raise ConnectionError

    constants = huggingface_hub.constants
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 300)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(KinodexError, match="Cannot download"):
        checkpoints.fetch("someone/model")
    assert timeouts == [24 * 3600, 300]
