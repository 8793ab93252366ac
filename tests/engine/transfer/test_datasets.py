"""Training sets on disk, loaded by Hugging Face's `datasets`."""

import json
from collections import Counter

import pytest

from mimsi_index import Index, InvalidInput
from tests import library
from tests.collection import ColorEncoder, picture

ODD_NAMES = ["../up", "a/b", "a%2Fb", ".hidden", "__x", "CON", "test", "what?*[x]", "été.", "長" * 300, "長" * 301]


@pytest.fixture
def photos(tmp_path):
    with library.build(tmp_path) as index:
        trip = tmp_path / "photos" / "trip"
        index.label({trip / "a.jpg": "red", trip / "b.jpg": "green", trip / "c.jpg": {"red": False}})
        index.feedback("a secret", trip / "c.jpg")
        yield index


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return lambda folder: datasets.load_dataset(
        "imagefolder", data_dir=str(folder), split="train", cache_dir=str(tmp_path / "cache")
    )


def test_a_folder_a_class_loads_whatever_the_classes_are_called(photos, load, tmp_path):
    photos.label({photos.ids()[0]: ODD_NAMES})
    report = photos.export_dataset(tmp_path / "out" / "set")
    loaded, names = load(tmp_path / "out" / "set"), json.loads((tmp_path / "out/set/classes.json").read_text())
    found = Counter(names[loaded.features["label"].int2str(label)] for label in loaded["label"])
    assert found == report.classes == dict.fromkeys(["red", "green", *ODD_NAMES], 1)
    assert loaded[0]["image"].size == (96, 64)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["set"]


def test_metadata_loads_and_keeps_predictions_apart(photos, load, mimsi, tmp_path):
    mimsi("dataset", photos.path, tmp_path / "set", "--layout", "metadata", "--predicted", "--min-score", 0)
    rows = {row["id"]: row for row in load(tmp_path / "set")}
    assert set(rows) == set(photos.ids())
    row = rows[photos.get(tmp_path / "photos/trip/c.jpg").id]
    assert (row["labels"], row["rejected"], row["predicted_labels"]) == ([], ["red"], ["green"])
    assert row["image"].getpixel((5, 5))[2] > 120
    assert "secret" not in (tmp_path / "set/train/metadata.jsonl").read_text()


def test_predictions_in_folders_do_not_come_back_as_answers(photos, tmp_path):
    before = library.answers(photos)
    report = photos.export_dataset(tmp_path / "set", predicted=True, min_score=0)
    assert photos.import_labels(tmp_path / "set").predictions == report.predictions == 9
    assert library.answers(photos) == before


def test_one_concept_gives_two_classes(photos, tmp_path):
    assert photos.export_dataset(tmp_path / "set", "red").classes == {"red": 1, "not red": 1}


def test_tiles_are_cut_out_with_their_classes(load, tmp_path):
    scene = picture("red", size=(128, 64))
    scene.paste(picture("blue", size=(64, 64)), (64, 0))
    scene.save(tmp_path / "scene.png")
    with Index.create(tmp_path / "scene.mimsi", ColorEncoder()) as index:
        index.add(tmp_path / "scene.png", tiles=32)
        left, right = (index.tiles_at(tmp_path / "scene.png", x, 5)[0] for x in (5, 120))
        index.create_clusters("cover", {"rock": left, "sea": right})
        index.export_dataset(tmp_path / "set", layout="metadata", predicted=True)
        classes = dict(zip(index.ids(), index.clusters("cover").assign(), strict=True))
    rows = list(load(tmp_path / "set"))
    assert {row["id"]: row["label"] for row in rows} == classes
    assert {row["id"] for row in rows if row["source"] == "user"} == {left, right}
    assert {row["image"].size for row in rows} == {(32, 32)}


def test_a_missing_picture_is_reported_and_a_failure_leaves_nothing(photos, tmp_path):
    gone = photos.get(tmp_path / "photos/trip/b.jpg")
    gone.paths[0].unlink()
    report = photos.export_dataset(tmp_path / "set")
    assert (report.classes, [image for image, _ in report.skipped]) == ({"red": 1}, [gone.id])
    with pytest.raises(InvalidInput, match="exists"):
        photos.export_dataset(tmp_path / "set")
    with pytest.raises(InvalidInput, match="has a label"):
        photos.export_dataset(tmp_path / "none", where={"$folder": tmp_path / "photos/home"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["photos", "photos.mimsi", "set"]
