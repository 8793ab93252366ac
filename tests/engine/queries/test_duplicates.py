"""`duplicates` finds versions of one picture, with as much evidence as the index can get."""

import json
import shutil
from io import BytesIO

import numpy as np
import pytest
from PIL import ExifTags, Image

from mimsi_index import Index, InvalidInput
from tests.collection import COLORS, ColorEncoder, picture
from tools.data import samples
from tools.data.edits import EDITS

MORE_EDITS = {
    "turned": lambda picture, _: picture.transpose(Image.Transpose.ROTATE_90),
    "squeezed": lambda picture, _: picture.resize((224, 224)),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Few enough that the graph links them all, whatever the encoder."""
    found = {path.stem: path for path in samples.write(tmp_path_factory.mktemp("samples"))}
    return {name: Image.open(found[name]).convert("RGB") for name in ("astronaut", "cat", "coffee", "rocket", "coins")}


@pytest.fixture
def folder(tmp_path, photos):
    (tmp_path / "train").mkdir()
    (tmp_path / "test").mkdir()
    for name, photo in photos.items():
        photo.save(tmp_path / "train" / f"{name}.jpg")
    return tmp_path


@pytest.fixture
def pictures(tmp_path):
    with Index.create(tmp_path / "pictures.mimsi", ColorEncoder()) as index:
        yield index


def names(groups):
    return [[hit.path.name if hit.path else hit.id for hit in group] for group in groups]


def edited(photo, edit, seed=0):
    return (EDITS | MORE_EDITS)[edit](photo, np.random.default_rng(seed))


@pytest.mark.parametrize("edit", EDITS | MORE_EDITS)
def test_each_kind_of_edit_is_found(edit, pictures, folder, photos):
    for seed, (name, photo) in enumerate(photos.items()):
        edited(photo, edit, seed).save(folder / "test" / f"{name} 2.jpg")
    pictures.add(folder)
    assert sorted(map(sorted, names(pictures.duplicates()))) == [[f"{n} 2.jpg", f"{n}.jpg"] for n in sorted(photos)]


def test_a_group_starts_with_its_largest_picture(pictures, folder, photos):
    for edit in "resized", "cropped":
        edited(photos["cat"], edit).save(folder / "test" / f"a {edit}.jpg")
    pictures.add(folder)
    (group,) = pictures.duplicates()
    assert names([group]) == [["cat.jpg", "a cropped.jpg", "a resized.jpg"]]
    assert all(0.9 <= hit.score <= 1 for hit in group)


def test_another_shot_of_the_same_thing_is_no_duplicate(pictures, folder, photos):
    cat = photos["cat"]
    cat.rotate(4, Image.Resampling.BICUBIC).crop((25, 20, cat.width - 25, cat.height - 20)).save(folder / "tilted.jpg")
    scene = photos["coffee"].copy()
    scene.paste(photos["astronaut"].resize((220, 330)), (180, 40))
    scene.save(folder / "from a tripod.jpg")
    pictures.add(folder)
    assert pictures.duplicates() == []


def test_exposures_at_different_times_are_no_duplicates(pictures, tmp_path, photos):
    for second, photo in enumerate([photos["cat"], edited(photos["cat"], "captioned")]):
        exif = Image.Exif()
        exif[ExifTags.Base.Model] = "Camera"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:06:01 10:00:0{second}"
        photo.save(tmp_path / f"{second}.jpg", exif=exif)
    pictures.add(tmp_path)
    assert pictures.duplicates() == []


def test_blank_pictures_match_only_their_own_colour(pictures, tmp_path):
    for name, color, side in ("a", "black", 80), ("b", "black", 60), ("c", "white", 80), ("d", "red", 80):
        Image.new("RGB", (side, side), color).save(tmp_path / f"{name}.png")
    pictures.add(tmp_path)
    assert names(pictures.duplicates()) == [["a.png", "b.png"]]


def test_byte_for_byte_copies_are_listed_by_file(pictures, folder):
    pictures.add(folder)
    assert pictures.duplicates() == []
    shutil.copy(folder / "train" / "cat.jpg", folder / "test" / "copy.jpg")
    pictures.add(folder)
    (group,) = pictures.duplicates()
    assert sorted(hit.path.name for hit in group) == ["cat.jpg", "copy.jpg"]
    assert group[0].id == group[1].id
    assert pictures.duplicates({"$folder": folder / "train"}) == []


def test_leaks_between_two_filters(pictures, folder, photos, mimsi):
    train, test = folder / "train", folder / "test"
    shutil.copy(train / "cat.jpg", test / "copy.jpg")
    edited(photos["coffee"], "cropped").save(test / "crop.jpg")
    edited(photos["rocket"], "mirrored").save(train / "mirror.jpg")
    pictures.add(folder)
    leaks = [["copy.jpg", "cat.jpg"], ["crop.jpg", "coffee.jpg"]]
    assert sorted(names(pictures.duplicates({"$folder": test}, against={"$folder": train}))) == leaks
    assert sorted(names(pictures.duplicates({"$folder": test}, against={"$not": {"$folder": test}}))) == leaks
    assert len(pictures.duplicates()) == 3
    assert len(pictures.duplicates({"$folder": train})) == 1

    words = "duplicates", pictures.path, "--where", f"$folder={test}", "--against", f"$folder={train}"
    assert len(json.loads(mimsi(*words, "--json").stdout)) == 2
    assert "crop.jpg" in mimsi(*words).stdout


def test_the_groups_follow_additions_edits_and_removals(pictures, folder, photos):
    pictures.add(folder)
    assert pictures.duplicates() == []
    edited(photos["cat"], "resized").save(folder / "new.jpg")
    with pictures.bulk():  # the graph has not caught up
        pictures.add(folder)
        assert names(pictures.duplicates()) == [["cat.jpg", "new.jpg"]]
    edited(photos["coffee"], "resized").save(folder / "new.jpg")
    pictures.add(folder, prune=True)
    assert names(pictures.duplicates()) == [["coffee.jpg", "new.jpg"]]
    pictures.remove(folder / "new.jpg")
    assert pictures.duplicates() == []


def test_a_later_call_reads_only_new_pictures(tmp_path):
    shown = {f"{color} {seed}": picture(color, 4 * seed + n) for n, color in enumerate(COLORS) for seed in range(8)}
    shown["small"], asked = shown["red 0"].resize((72, 48)), []

    def loader(name):
        asked.append(name)
        return shown[name]

    with Index.create(tmp_path / "own.mimsi", ColorEncoder(), loader=loader) as index:
        index.add_images(shown, shown.values())
        assert names(index.duplicates()) == [["red 0", "small"]]
    asked.clear()
    with Index.open(tmp_path / "own.mimsi", encoder=ColorEncoder(), loader=loader) as index:
        assert names(index.duplicates()) == [["red 0", "small"]]
        assert not asked
        shown["large"] = shown["blue 1"].resize((192, 128))
        index.add_images(["large"], [shown["large"]])
        assert sorted(names(index.duplicates())) == [["blue 1", "large"], ["red 0", "small"]]
        assert not [name for name in asked if name.startswith("red")]


def test_fingerprints_decide_where_there_are_no_pictures(pictures, photos):
    shown = photos | {"small cat": edited(photos["cat"], "resized")}
    for name, photo in shown.items():
        photo.save(file := BytesIO(), "JPEG")
        pictures.add_images([name], [file.getvalue()])
    assert names(pictures.duplicates()) == [["cat", "small cat"]]


def test_a_verdict_without_the_pictures_is_not_kept(pictures, tmp_path):
    """Two fine grains under one coarse pattern have the same fingerprint."""
    (here := tmp_path / "here").mkdir()
    coarse = np.asarray(picture("green", 1, (128, 128)), float)
    for seed in range(2):
        grain = np.random.default_rng(seed).normal(0, 25, (16, 8, 16, 8))
        grain = (grain - grain.mean((1, 3), keepdims=True)).reshape(128, 128, 1)
        Image.fromarray((coarse + grain).clip(0, 255).astype(np.uint8)).save(here / f"{seed}.png")
    pictures.add(here)
    here.rename(tmp_path / "away")
    assert len(pictures.duplicates()) == 1
    (tmp_path / "away").rename(here)
    assert pictures.duplicates() == []


@pytest.mark.parametrize("metric", ["cosine", "l2", "l1"])
def test_bare_vectors_must_all_but_coincide(metric, tmp_path, collection):
    with Index.create(tmp_path / "bare.mimsi", "vectors", metric=metric) as index:
        index.add_vectors(collection.ids, collection.vectors)
        index.add_vectors(["again"], collection.vectors[[7]] + 0.01)
        assert names(index.duplicates()) == [["i7", "again"]]


def test_overlapping_tiles_of_one_scene_are_no_duplicates(pictures, tmp_path):
    Image.fromarray(np.tile(np.asarray(picture("red", 1, (64, 64))), (1, 3, 1))).save(tmp_path / "scene.png")
    pictures.add(tmp_path / "scene.png", tiles=64)
    assert pictures.duplicates() == []


def test_small_indexes_and_bad_filters(pictures):
    assert pictures.duplicates() == []
    pictures.add_images(["one"], [picture("red")])
    assert pictures.duplicates() == pictures.duplicates({"album": "none"}, against={}) == []
    with pytest.raises(InvalidInput, match="filter"):
        pictures.duplicates(against="train")
