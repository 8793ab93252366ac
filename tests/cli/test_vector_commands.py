import json

import numpy as np
import pytest
from PIL import Image

from mimsi_index import Index
from tests.collection import picture


def test_vectors_travel_between_indexes(mimsi, index, tmp_path):
    mimsi("vectors", index.path, tmp_path / "zoo.npz", "--where", "album=zoo")
    assert "exists" in mimsi("vectors", index.path, tmp_path / "zoo.npz", code=1).stderr
    mimsi("create", tmp_path / "copy", "--encoder", "vectors")
    mimsi("add-vectors", tmp_path / "copy", tmp_path / "zoo.npz", "--metadata", "from=zoo")
    with Index.open(tmp_path / "copy") as copy:
        ids = copy.ids({"from": "zoo"})
        assert ids == index.ids({"album": "zoo"})
        np.testing.assert_allclose(copy.vectors(ids), index.vectors(ids), atol=1e-3)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"ids,vectors"),
        lambda file: np.save(file, np.ones((2, 24))),
        lambda file: np.savez(file, np.ones((2, 24))),
        lambda file: np.savez(file, ids=np.array(["a", 1], object), vectors=np.ones((2, 24))),
        lambda file: np.savez(file, ids=["a"], vectors=np.ones((2, 24))),
        lambda file: np.savez(file, ids=[0.5, 1.5], vectors=np.ones((2, 24))),
    ],
)
def test_a_file_that_is_no_set_of_vectors_is_refused(mimsi, index, tmp_path, write):
    with (tmp_path / "bad.npz").open("wb") as file:
        write(file)
    before = index.ids()
    assert mimsi("add-vectors", index.path, tmp_path / "bad.npz", code=1).stderr.count("\n") == 1
    assert index.ids() == before


def test_pictures_under_own_ids_and_thumbnails(mimsi, tmp_path):
    path, file = tmp_path / "own.mimsi", tmp_path / "red.png"
    picture("red").save(file)
    mimsi("create", path, "--encoder", "classic")
    mimsi("add-images", path, "mine", code=1)
    report = json.loads(mimsi("add-images", path, "mine", file, "--json").stdout)
    assert report["ids"] == ["mine"]
    assert json.loads(mimsi("get", path, "mine", "--json").stdout)["paths"] == []
    mimsi("add", path, file)
    mimsi("thumbnail", path, file, tmp_path / "small.png", "--side", 48)
    with Image.open(tmp_path / "small.png") as small:
        assert small.size == (48, 32)
    assert "exists already" in mimsi("thumbnail", path, file, file, code=1).stderr
