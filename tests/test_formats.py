"""What earlier versions stored. The files in `formats` are never made again."""

import json
import shutil
from pathlib import Path

import pytest

from kinodex import Library

FORMATS = Path(__file__).with_name("formats")


def ramp(*shape):
    import torch

    return torch.arange(torch.Size(shape).numel()).view(shape).mul(0.37).sin()


def outputs_of(method):
    import torch

    from kinodex.models.descriptors import TrainedDescriptor
    from kinodex.models.dual_encoder.towers import load_towers
    from kinodex.models.rescorers.export_rescorer import load_rescorer

    folder = FORMATS / f"{method}-1"
    if method == "dml":
        return TrainedDescriptor.load(folder).network(ramp(1, 3840))
    if method == "tempme":
        return load_towers(folder)[0]((127 + 100 * ramp(1, 2, 224, 224, 3)).byte())[..., :4]
    network, mask = load_rescorer(folder), torch.ones(1, 4)
    graph = torch.tensor([[1, 2, 1, 0]]), mask, torch.eye(10, 4)[None], torch.arange(10)[None], torch.ones(1, 11, 11)
    query = graph if method == "hanet" else (ramp(1, 16), ramp(1, 4, 16), mask)
    return network.match(network.encode_queries(*query), network.encode_windows(ramp(1, 4, 16), -ramp(1, 4, 16), mask))


@pytest.mark.parametrize("method", ["dml", "tempme", "narvid", "hanet"])
def test_a_trained_model_gives_what_it_gave(method):
    expected = json.loads((FORMATS / "outputs.json").read_text())[method]
    assert outputs_of(method).flatten().tolist() == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_library_opens_whole(version, real_model, tmp_path):
    with Library(shutil.copytree(FORMATS / f"library-{version}", tmp_path / "library")) as library:
        hit = library.search("a rocket")[0]
        assert (hit.path, hit.start, hit.end, hit.online) == ("/footage/three.mp4", 3, 6, False)
        assert library.thumbnail(hit).startswith(b"\xff\xd8")
        assert [(file.state, file.duration) for file in library.status()] == [("offline", 9)]
        assert library.check() == []
        library.index()
        assert library.search('"three"')[0].matched[-1] == "name"
        if version > 1:
            assert [(p.kind, p.text) for p in library.describe(hit.path)][:2] == [
                ("picture", "first"),
                ("subtitles", "Hello"),
            ]
            assert "00:00:03:00 00:00:06:00" in Path(library.export([hit], tmp_path / "cut.edl")[0]).read_text()
        if version > 3:
            assert [(moment.start, moment.end) for moment in library.collection("Launches").moments] == [(3, 6)]
            assert library.face_picture(library.faces("Astronaut")[0].id).startswith(b"\xff\xd8")
