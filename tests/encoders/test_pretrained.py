"""The real models. The first run downloads and builds them."""

import logging
import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from mimsi_index.encoders import CenteredTextEncoder, cache, named, sources, text
from mimsi_index.errors import InvalidInput
from tests.reference_inputs import TEXTS, VECTORS, pictures


@pytest.fixture(params=["siglip", "dinov2"])
def name(request):
    return request.param


def cosines(vectors, key):
    with np.load(VECTORS) as reference:
        return (np.array(vectors) * reference[key]).sum(axis=1)


def test_images_get_the_vectors_that_transformers_gives(name):
    assert cosines([named(name).encode(picture).vector for picture in pictures()], name).min() > 0.985


def test_texts_get_the_vectors_that_transformers_gives():
    assert cosines(named("siglip").encode_text(TEXTS), "texts").min() > 0.985


def test_a_model_folder_needs_no_hub_and_fp32_is_the_reference(tmp_path, monkeypatch, capfd):
    (tmp_path / sources.WEIGHTS).symlink_to(sources.DINOV2.files(None)[sources.WEIGHTS])
    monkeypatch.setenv("MIMSI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    encoder = named("dinov2", model_dir=tmp_path, precision="fp32")
    assert cosines([encoder.encode(picture).vector for picture in pictures()], "dinov2").min() > 0.9995
    assert capfd.readouterr() == ("", "")


def test_after_one_picture_text_search_works_without_the_hub_or_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_loaded", {})
    named("siglip").encode(pictures()[0])
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert named("siglip").encode_text(["a house"]).shape == (1, 768)


def test_a_vector_does_not_depend_on_what_is_encoded_beside_it(name):
    encoder, (house, part) = named(name), pictures()
    alone = encoder.encode(house)
    with ThreadPoolExecutor(3) as pool:
        _, together, _ = pool.map(encoder.encode, [part, house, Image.new("RGB", (9, 9))])
    np.testing.assert_array_equal(together.vector, alone.vector)
    np.testing.assert_array_equal(together.bag, alone.bag)


def test_a_text_does_not_depend_on_the_others():
    encoder = named("siglip")
    np.testing.assert_array_equal(encoder.encode_text(["sky", "a red car"])[1:], encoder.encode_text(["a red car"]))


def test_the_neutral_text_is_the_mean_of_everyday_words():
    encoder = named("siglip")
    assert isinstance(encoder, CenteredTextEncoder)
    expected = encoder.encode_text(text.EVERYDAY_WORDS.split()).mean(axis=0)
    np.testing.assert_allclose(encoder.neutral_text(), expected, atol=1e-6)


def test_a_region_matches_the_text_of_what_it_shows():
    encoder = named("siglip")
    encoding = encoder.encode(pictures()[0])
    left, top, right, bottom = encoding.boxes[(encoding.bag @ encoder.encode_text(["a yellow sun"])[0]).argmax()]
    assert left < 317 / 400 < right and top < 52 / 300 < bottom
    assert (right - left) * (bottom - top) < 0.4


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_plain_and_thin_pictures_get_sound_encodings(name, size):
    encoding = named(name).encode(Image.new("RGB", size, "white"))
    np.testing.assert_allclose(np.linalg.norm([encoding.vector, *encoding.bag], axis=1), 1, atol=1e-5)
    assert len(encoding.boxes) == len(encoding.bag)
    corners, opposite = encoding.boxes[:, :2], encoding.boxes[:, 2:]
    assert (corners >= 0).all() and (corners < opposite).all() and (opposite <= 1).all()


def test_odd_texts():
    encoder = named("siglip")
    vectors = encoder.encode_text(["cat " * 1_000_000, "cat " * 63, "caf\udce9", "caf", "?!", "", "a </s>", "a s"])
    np.testing.assert_array_equal(vectors[::2], vectors[1::2])
    assert encoder.encode_text([]).shape == (0, 768)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        *((f"red{mark}circle", "red circle") for mark in ("_", "-", "__", " - ", "/", "|", ",", ".", "+", "\u2013")),
        ("_class_3_", "class 3"),
        ("the dog's 1,000 U.S.A. flags", "the dogs 1000 usa flags"),
    ],
)
def test_punctuation_separates_words_unless_it_is_part_of_one(written, read):
    np.testing.assert_array_equal(*named("siglip").encode_text([written, read]))


def test_other_scripts_are_read_without_a_remark(caplog):
    named("siglip").load()
    with caplog.at_level(logging.INFO, "mimsi_index"):
        vectors = named("siglip").encode_text(["猫", "кошка", "قطة"])
    assert not caplog.records
    assert len(np.unique(vectors, axis=0)) == 3


def test_wrong_arguments_are_refused():
    with pytest.raises(InvalidInput, match="list of strings"):
        named("siglip").encode_text("cat")
    with pytest.raises(InvalidInput, match="mode RGB"):
        named("dinov2").encode(Image.new("RGBA", (8, 8)))


@pytest.mark.parametrize("method", ["spawn", *["fork"] * hasattr(os, "fork")])
def test_a_loaded_encoder_travels_to_other_processes_without_its_model(method):
    encoder, house = named("dinov2"), pictures()[0]
    here = encoder.encode(house)
    assert len(pickle.dumps(encoder)) < 1000
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        np.testing.assert_array_equal(pool.submit(encoder.encode, house).result(120).bag, here.bag)
