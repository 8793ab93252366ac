"""The real models. The first run downloads and builds them."""

import itertools
import json
import logging
import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from mimsi_index import Index
from mimsi_index.encoders import CenteredTextEncoder, cache, named, sources, text, tokenizing
from mimsi_index.errors import InvalidInput
from mimsi_index.store import EncoderRecord, Header, Store
from tests.reference_inputs import TEXTS, VECTORS, pictures


@pytest.fixture(params=["siglip2", "siglip", "dinov2"])
def name(request):
    return request.param


def cosines(vectors, key):
    with np.load(VECTORS) as reference:
        return (np.array(vectors) * reference[key]).sum(axis=1)


def test_images_get_the_vectors_that_transformers_gives(name):
    assert cosines([named(name).encode(picture).vector for picture in pictures()], name).min() > 0.985


@pytest.mark.parametrize("name", ["siglip2", "siglip"])
def test_texts_get_the_vectors_that_transformers_gives(name):
    plain = [" ".join(own.split()) for own in TEXTS]
    assert cosines(named(name).encode_text(plain), f"{name} texts").min() > 0.985


def test_a_text_gets_the_pieces_that_the_whole_tokenizer_gives():
    published = sources.BUILT_IN["siglip2"].files(None)[sources.TOKENIZER]
    whole = tokenizing.WholeTokenizer(json.dumps(json.loads(published.read_bytes()) | {"padding": None}))
    quick, random = tokenizing.load(named("siglip2").build() / "text"), np.random.default_rng(0)
    letters = list("aaeeinrstu   .,<>/b1éßждя猫の犬قط🐅\U000e0041")
    for own in [*(own[:300] for own in TEXTS), *("".join(random.choice(letters, 40)) for _ in range(100))]:
        assert quick.pieces(own) == whole.pieces(own)


def test_other_languages_find_the_same_picture():
    encoder = named("siglip2")
    vectors = [encoder.encode(picture).vector for picture in (pictures()[0], Image.new("RGB", (64, 64), "red"))]
    scores = encoder.encode_text(["ein Haus", "une maison", "дом", "房子", "منزل"]) @ np.transpose(vectors)
    assert (scores[:, 0] > scores[:, 1]).all()


def test_an_index_of_release_1_keeps_its_encoder_until_it_is_reencoded(tmp_path):
    first = named("dinov2").as_recorded("facebook/dinov2-small@ed25f3a31f01/int8/1")
    Store.create(tmp_path / "old.mimsi", Header(EncoderRecord("dinov2", first.identity, "cosine")), 60)
    pictures()[0].save(tmp_path / "house.png")
    for encoder in None, "dinov2", named("dinov2"):
        with Index.open(tmp_path / "old.mimsi", encoder=encoder) as index:
            index.add(tmp_path / "house.png")
            house = index.get(tmp_path / "house.png")
            assert (index.info().identity[-7:], house.bag.shape, house.middle) == ("/int8/1", (6, 384), None)
            np.testing.assert_array_equal(house.bag, house.bag.astype(np.float16))
    with Index.open(tmp_path / "old.mimsi") as index:
        assert index.reencode("dinov2").encoded == 1
        richer = index.get(tmp_path / "house.png")
        assert (richer.bag.shape, richer.middle.shape) == ((16, 384), (384,))
        assert richer.vector @ house.vector > 0.99


def test_a_model_folder_needs_no_hub_and_fp32_is_the_reference(tmp_path, monkeypatch, capfd):
    (tmp_path / sources.WEIGHTS).symlink_to(sources.BUILT_IN["dinov2"].files(None)[sources.WEIGHTS])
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
    encoder = named("siglip2")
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


def test_siglip2_keeps_punctuation_and_ignores_case_underscores_and_unicode_form():
    vectors = named("siglip2").encode_text(
        ["Red_Cafe\u0301", " red café", "red, café", "caf\udce9 " * 9999, "caf " * 63]
    )
    assert [np.array_equal(*pair) for pair in itertools.pairwise(vectors)] == [True, False, False, True]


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
