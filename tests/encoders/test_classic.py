import pickle

import numpy as np
import pytest
from PIL import Image

from mimsi_index import Index, InvalidInput
from mimsi_index.encoders import named
from mimsi_index.encoders.classic import color, encoder
from mimsi_index.encoders.classic.regions import halved
from mimsi_index.encoders.classic.segmentation import CELL, segment
from tests.collection import COLORS, picture
from tools.benchmarks.peers import classic_encoder
from tools.data import samples


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    samples.write(folder)
    return [
        Image.open(folder / name).convert("RGB") for name in ("astronaut.png", "cat.png", "coffee.png", "rocket.jpg")
    ]


def test_features_equal_the_plain_scikit_image_version(photographs):
    for image in photographs:
        ours = named("classic").encode(image)
        gaps = np.abs(ours.vector - classic_encoder.PlainEncoder().encode(image).vector)
        assert gaps[:-25].sum() < 0.01 * np.abs(ours.vector).sum()  # a pixel on a bin's edge may fall either way
        assert gaps[-25:].max() < 2e-4
        lab = color.lab_of(np.asarray(encoder.reduced(image)))
        regions = segment(halved(lab)).enlarged(CELL)
        labels, lab = (regions.labels + 1) % (regions.count + 1), np.moveaxis(lab, 0, -1)
        expected = classic_encoder.region_features(classic_encoder.halved(lab), classic_encoder.haar_bands(lab), labels)
        np.testing.assert_allclose(ours.bag, expected, atol=2e-3)


def test_regions_follow_colour_and_texture_and_small_ones_are_dropped():
    pixels = np.full((128, 192, 3), 128, np.uint8)
    pixels[:, 64:128] = np.kron(np.random.default_rng(0).choice([20, 235], (64, 32)), np.ones((2, 2)))[..., None]
    pixels[:, 128:] = COLORS["blue"]
    pixels[20:44, 148:172] = COLORS["yellow"]  # a 43rd of the picture
    boxes = named("classic").encode(Image.fromarray(pixels)).boxes
    thirds = [(n / 3, 0, (n + 1) / 3, 1) for n in range(3)]
    np.testing.assert_allclose(boxes[boxes[:, 0].argsort()], thirds, atol=0.05)


def test_the_feature_sets_are_parts_of_the_default(photographs):
    both, first, second = (named("classic", features=own).encode(photographs[0]) for own in encoder.FEATURE_SETS)
    assert (len(first.vector), len(second.vector), both.bag.shape[1], second.bag) == (617, 25, 125, None)
    np.testing.assert_array_equal(both.vector, np.concatenate([first.vector, second.vector]))
    np.testing.assert_array_equal(both.bag, first.bag)
    with pytest.raises(InvalidInput, match="paper1, paper2"):
        named("classic", features="paper3")


@pytest.mark.parametrize("size", [(1, 1), (2, 3000), (3000, 1), (33, 35), (900, 700)])
@pytest.mark.parametrize("content", ["black", "white", "noise"])
def test_any_picture_gives_finite_features(size, content):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    image = Image.fromarray(noise) if content == "noise" else Image.new("RGB", size, content)
    with np.errstate(all="raise", under="ignore"):
        found = pickle.loads(pickle.dumps(named("classic"))).encode(image)
    assert found.vector.dtype == found.bag.dtype == np.float32
    assert np.isfinite(found.vector).all() and np.isfinite(found.bag).all()
    assert len(found.bag) == len(found.boxes) >= 1


def test_a_classic_index_learns_and_shows_a_prototype(tmp_path, mimsi):
    folder, path, crop = tmp_path / "pictures", tmp_path / "classic.mimsi", tmp_path / "crop.png"
    folder.mkdir()
    for seed in range(16):
        image = picture("green" if seed % 4 < 2 else "blue", seed, (192, 128))
        if seed % 2:
            image.paste(COLORS["red"], (8 * seed, 32, 8 * seed + 64, 96))
        image.save(folder / f"{seed}.png")
    with Index.create(path, "classic") as index:
        index.add(folder)
        index.label({folder / f"{seed}.png": {"red": bool(seed % 2)} for seed in range(12)})
        index.define("red", method="lnp", alpha=0)
        assert {hit.path.name for hit in index.query("red", 2, unjudged=True)} == {"13.png", "15.png"}
    mimsi("prototype", path, "red", "--save", crop)
    assert np.median(np.asarray(Image.open(crop)), (0, 1)).tolist() == list(COLORS["red"])
    assert "exists already" in mimsi("prototype", path, "red", "--save", crop, code=1).output
    assert "picture format" in mimsi("prototype", path, "red", "--save", tmp_path / "crop.txt", code=1).output
