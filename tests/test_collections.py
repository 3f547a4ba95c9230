import shutil
from dataclasses import replace

import footage
import pytest
from fastapi.testclient import TestClient

from kinodex import KinodexError, Library, Selection
from kinodex.server.app import create_app


@pytest.fixture
def video(library, tmp_path):
    path = footage.video(tmp_path / "card/a.mp4")
    library.index(path.parent)
    return path


@pytest.fixture
def api(library):
    return TestClient(create_app(library), base_url="http://localhost/api/v1")


def spans(collection):
    return [(moment.start, moment.end) for moment in collection.moments]


def test_a_collection_follows_its_videos_through_a_rename_and_a_prune(library, video, api, tmp_path):
    made = library.add_collection("Best", [Selection(str(video), 0.5, 2), Selection(str(video), 7, 8)])
    assert len({moment.thumbnail_id for moment in made.moments}) == 2
    moved = video.parent.rename(tmp_path / "renamed") / video.name
    assert [moment.trouble.kind for moment in library.collection("Best").moments] == ["unplugged"] * 2
    library.index(moved.parent)
    assert {(moment.path, moment.online) for moment in library.collection("Best").moments} == {(str(moved), True)}
    assert "renamed" in api.post("/export", json={"collection": made.id, "format": "xml"}).text

    moved.rename(tmp_path / "aside")
    library.prune(unplugged=True)
    forgotten = api.get(f"/collections/{made.id}").json()["moments"]
    assert [(each["video_id"], each["trouble"]["kind"]) for each in forgotten] == [(None, "forgotten")] * 2
    assert "no longer has" in api.post("/export", json={"collection": made.id, "format": "xml"}).json()["detail"]
    assert api.put(f"/collections/{made.id}", json={"moments": forgotten[::-1]}).is_success
    library.index(footage.video(video, [("china", 9)]))
    assert {moment.video_id for moment in library.collection("Best").moments} == {None}
    library.index((tmp_path / "aside").rename(moved))
    back = library.collection("Best")
    assert (spans(back), {moment.path for moment in back.moments}) == ([(7, 8), (0.5, 2)], {str(moved)})
    assert library.export(back.moments, tmp_path / "best.csv")


def test_changes_are_checked_and_can_be_undone_while_indexing_runs(library, video, api):
    (hit,) = api.get("/search", params={"q": "a cat", "k": 1}).json()["hits"]
    with Library(library.folder) as indexer, indexer.store.database.writing():
        made = api.post("/collections", json={"name": " Best ", "moments": [hit]}).json()
        address = f"/collections/{made['id']}"
        longer = {"revision": made["revision"], "moments": [*made["moments"], hit | {"start": 8, "end": 9}]}
        assert len(api.put(address, json=longer).json()["moments"]) == 2
        assert api.put(address, json=longer).status_code == 409
    for start, end in ((1, 90), (3, 2)):
        assert api.put(address, json={"moments": [hit | {"start": start, "end": end}]}).status_code == 400
    other = api.post("/collections", json={"name": "Other"}).json()
    assert "already" in api.put(f"/collections/{other['id']}", json={"name": "Best"}).json()["detail"]
    assert [api.post("/collections", json={"name": name}).status_code for name in ("Best", " ", "a\nb")] == [400] * 3
    removed = api.delete(address).json()
    assert api.get(address).status_code == 404
    assert (
        api.post("/collections", json={"name": "Best", "moments": removed["moments"]}).json()["moments"]
        == removed["moments"]
    )
    assert [(each["name"], each["count"]) for each in api.get("/collections").json()["collections"]] == [
        ("Other", 0),
        ("Best", 2),
    ]


def test_merging_joins_collections_and_keepers_once(library, video, tmp_path):
    first = library.add_collection("Best", [Selection(str(video), 1, 2)]).moments[0]
    library.close()
    with Library(shutil.copytree(library.folder, tmp_path / "other")) as other:
        other.change_collection("Best", moments=[replace(first, start=4, end=5), first])
        other.add_collection("Theirs", [first])
        other.keep(video)
    for _ in range(2):
        library.merge(other.folder)
        assert spans(library.collection("Best")) == [(1, 2), (4, 5)]
    assert (library.collection("Theirs").moments, library.keepers()) == ([first], [str(video)])


def test_a_collection_can_be_made_before_anything_is_indexed(tmp_path):
    with Library(tmp_path / "new") as library:
        assert library.collections() == []
        library.add_collection("Soon")
        with pytest.raises(KinodexError, match="no collection 'Never'"):
            library.collection("Never")
    with Library(tmp_path / "new") as library:
        assert [each.name for each in library.collections()] == ["Soon"]
