"""A GPU that fails costs no result. The GPU here is torch on the CPU, with failures put in."""

import footage
import numpy as np
import pytest
import torch

from kinodex import KinodexError
from kinodex.indexing.cluster_slots import slots_of
from kinodex.media.pictures import model_input
from kinodex.models import devices
from kinodex.models.dual_encoder import gpu
from kinodex.models.dual_encoder.runtime import DualEncoder

FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.\nSee the documentation.")
ENCODE = gpu.GpuTower._encode


@pytest.fixture
def encode(tiny_model, monkeypatch):
    """Encodes eight pictures twice, on a GPU that has appeared since the model was prepared. Gives the least cosine."""
    monkeypatch.setenv("KINODEX_DEVICE", "cpu")
    on_cpu = DualEncoder(tiny_model())
    pictures = [
        model_input(footage.picture(name), on_cpu.framing) for name in ("china", "text", "flower", "rocket")
    ] * 2
    expected = on_cpu.encode_pictures(pictures)
    monkeypatch.delenv("KINODEX_DEVICE")
    monkeypatch.setattr(gpu, "accelerator", lambda: "cpu")

    def run(on_gpu):
        monkeypatch.setattr(gpu.GpuTower, "_encode", on_gpu)
        encoder = DualEncoder(tiny_model())
        return min((encoder.encode_pictures(pictures) * expected).sum(axis=1).min() for _ in range(2))

    return run


def test_batches_shrink_to_what_the_memory_holds(encode, caplog):
    sizes = []

    def holds_two(tower, pictures):
        sizes.append(len(pictures))
        if len(pictures) > 2:
            raise FULL
        return ENCODE(tower, pictures)

    assert encode(holds_two) > 0.95
    assert (sizes, caplog.messages) == ([1, 8, 4, *[2] * 8], [])


@pytest.mark.parametrize(
    ("good_calls", "failure", "cause"),
    [
        (0, FULL, "CUDA out of memory"),
        (2, RuntimeError("CUDA error: unspecified launch failure"), "launch failure"),
        (0, NotImplementedError("The operator is not implemented for the MPS device"), "MPS"),
        (0, lambda vectors: vectors.roll(1, -1), "differ from the CPU's"),
        (2, lambda vectors: vectors * np.nan, "not numbers"),
    ],
)
def test_the_cpu_takes_over_and_that_is_said_once(encode, caplog, good_calls, failure, cause):
    calls = []

    def failing(tower, pictures):
        calls.append(pictures)
        if len(calls) <= good_calls:
            return ENCODE(tower, pictures)
        if isinstance(failure, Exception):
            raise failure
        return failure(ENCODE(tower, pictures))

    assert encode(failing) > 0.95
    (said,) = caplog.messages
    assert (cause in said, "\n" in said, len(calls)) == (True, False, good_calls + 1)


def test_a_lone_query_loads_no_gpu(tiny_model, monkeypatch):
    loaded = []
    monkeypatch.setattr(gpu, "accelerator", lambda: "cpu")
    monkeypatch.setattr(gpu, "GpuTower", lambda *_, **__: loaded.append(True))
    encoder = DualEncoder(tiny_model())
    assert len(encoder.encode_pictures([model_input(footage.picture("china"), encoder.framing)])) == 1
    assert not loaded


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="there is a GPU that works")
def test_a_gpu_that_takes_no_work_is_passed_over_unless_none_is_wanted(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: True)
    assert devices.find_gpu() is None
    assert "The GPU cannot be used" in caplog.text
    assert "CUDA build of torch" in devices.advice_on_idle_gpu()
    caplog.clear()
    monkeypatch.setenv("KINODEX_DEVICE", "CPU")
    assert (devices.find_gpu(), devices.advice_on_idle_gpu(), caplog.text) == (None, None, "")
    monkeypatch.setenv("KINODEX_DEVICE", "gpu0")
    with pytest.raises(KinodexError, match="auto or cpu"):
        devices.find_gpu()


def test_every_core_of_a_cluster_works_whatever_gpus_it_has():
    offered = {"plain": {"CPU": 16}, "large": {"CPU": 12, "GPU": 1}, "small": {"CPU": 2, "GPU": 1}, "lost": {"CPU": 9}}
    nodes = [{"NodeID": name, "Alive": name != "lost", "Resources": each} for name, each in offered.items()]
    slots = [(slot.node, slot.uses_gpu) for slot in slots_of(nodes)]
    on_gpus = [("large", True)] * 8 + [("small", True)] * 2
    assert slots == [*on_gpus, *[("plain", False)] * 16, *[("large", False)] * 4, (None, False)]
