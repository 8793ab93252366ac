"""Checkpoints by folder and by hub name: small random models of each architecture, against transformers."""

import json
import pickle
import shutil

import numpy as np
import pytest
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

import mimsi_index
from mimsi_index import Index, InvalidInput, ModelUnavailable, TextEncoder
from mimsi_index.encoders import cache, named
from tests import small_models
from tests.encoders.hub import serving
from tests.reference_inputs import pictures

pytestmark = pytest.mark.usefixtures("models")


@pytest.fixture
def clip(tmp_path):
    return small_models.write("clip", tmp_path / "clip")


def new_process():
    cache._loaded.clear()


def fine_tune(folder):
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-8, 2)
        file.write(bytes(8))


@pytest.mark.parametrize("name", small_models.NAMES)
@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.9999), ("fp16", 0.999), ("int8", 0.99)])
def test_every_architecture_gives_the_vectors_of_transformers(name, precision, least, tmp_path):
    encoder = named(small_models.write(name, tmp_path / name), precision=precision)
    images = [picture.resize((200, 200)) if name == "naflex" else picture for picture in pictures()]
    encodings = [encoder.encode(image) for image in images]
    assert np.vecdot([own.vector for own in encodings], small_models.expected(name, "images")).min() > least
    np.testing.assert_allclose(encodings[0].middle, small_models.expected(name, "middle"), atol=0.003)
    assert encodings[0].bag.shape == (16, len(encodings[0].vector))
    texts = small_models.expected(name, "texts")
    assert isinstance(encoder, TextEncoder) == (texts is not None)
    if texts is not None:
        assert np.vecdot(encoder.encode_text(small_models.TEXTS), texts).min() > least


@pytest.mark.parametrize(("name", "spelled"), [("clip", "a <|endoftext|> b"), ("siglip", "a <eos><pad> b")])
def test_a_text_cannot_spell_a_special_token(name, spelled, tmp_path):
    words = named(small_models.write(name, tmp_path / name))._text_model()[0]
    end = words.tokens("")[name == "clip"]
    assert words.tokens(spelled).count(end) == 1


def test_an_index_reopens_its_folder_by_name_and_from_the_command_line(clip, tmp_path, mimsi, monkeypatch):
    for number, picture in enumerate(pictures()):
        picture.save(tmp_path / f"{number}.png")
    monkeypatch.chdir(tmp_path)
    mimsi("add", "own.mimsi", "0.png", "--encoder", "clip")
    monkeypatch.chdir(clip)
    new_process()
    mimsi("add", tmp_path / "own.mimsi", tmp_path / "1.png")
    with Index.open(tmp_path / "own.mimsi") as index:
        assert (index.info().encoder, len(index.query("a red car"))) == (str(clip), 2)
        assert index.query(like=pictures()[1], k=1)[0].path.name == "1.png"


def test_an_index_keeps_the_weights_it_was_built_with(clip, tmp_path, models):
    with Index.create(tmp_path / "own.mimsi", clip, loader=lambda _: pictures()[0]) as index:
        index.add_images("house", pictures()[:1])
        first = index.info().identity
        fine_tune(clip)
        new_process()
        assert index.query(like=pictures()[0], k=1)[0].id == "house"  # from the built model
        shutil.rmtree(models)
        new_process()
        with pytest.raises(ModelUnavailable, match=r"has changed since the index was built.*reencode"):
            index.query("a red car")
        assert index.reencode(clip).encoded == 1
        assert index.info().identity != first
        assert len(index.query("a red car")) == 1


def test_a_folder_may_move(clip, tmp_path, models):
    Index.create(tmp_path / "own.mimsi", clip).close()
    moved = clip.rename(tmp_path / "moved")
    for options in {"encoder": moved}, {"encoder_options": {"model_dir": moved}}:
        shutil.rmtree(models)
        new_process()
        with Index.open(tmp_path / "own.mimsi", **options) as index:
            index.add_images("house", pictures()[:1])
            assert len(index.query("a red car")) == 1


def test_a_hub_model_is_pinned_to_the_commit_that_was_current(clip, tmp_path, monkeypatch):
    first = {file.name: file.read_bytes() for file in clip.iterdir()}
    with serving(monkeypatch, {"a" * 40: first}) as hub:
        with Index.create(tmp_path / "hub.mimsi", "maker/model") as index:
            assert index.info().identity.startswith("maker/model@aaaaaaaaaaaa/")
        hub.commits["b" * 40] = first | {"model.safetensors": b"broken"}
        new_process()
        with Index.open(tmp_path / "hub.mimsi", encoder="maker/model") as index:
            index.add_images("house", pictures()[:1])
            np.testing.assert_allclose(index.get("house").vector, small_models.expected("clip", "images")[0], atol=0.03)


def test_after_a_download_the_built_models_are_enough(clip, tmp_path, monkeypatch, mimsi, models):
    with serving(monkeypatch, {"a" * 40: {file.name: file.read_bytes() for file in clip.iterdir()}}):
        assert json.loads(mimsi("download", "maker/model", "--json").stdout) == {"folder": str(models)}
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shutil.rmtree(tmp_path / "hub")
    new_process()
    with Index.create(tmp_path / "hub.mimsi", "maker/model") as index:
        index.add_images("house", pictures()[:1])
        assert len(index.query("a red car")) == 1


@pytest.mark.parametrize("name", ["classic", "vectors"])
def test_an_encoder_without_a_model_has_nothing_to_download(name):
    with pytest.raises(InvalidInput, match="no model to download"):
        mimsi_index.download(name)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (
            "config.json",
            '{"model_type": "resnet"}',
            "architecture 'resnet', but only SigLIP, SigLIP 2, CLIP and DINOv2",
        ),
        ("config.json", '{"model_type": "clip", "vision_config": {"hidden_act": "relu"}}', "activation 'relu'"),
        ("config.json", '{"model_type": "dinov2"}', "no tensor embeddings"),
        ("config.json", '{"model_type": "clip"}', "do not match"),
        ("config.json", "[", "cannot be read as JSON"),
        ("config.json", None, "no config.json in"),
        ("model.safetensors", None, "no model.safetensors in"),
        ("model.safetensors", "cut short", "is damaged"),
        ("tokenizer.json", "{}", "do not match"),
    ],
)
def test_an_unusable_folder_gets_one_sentence(clip, file, content, message):
    (clip / file).unlink() if content is None else (clip / file).write_text(content)
    with pytest.raises((InvalidInput, ModelUnavailable), match=message) as refusal:
        named(clip).load()
    assert "\n" not in str(refusal.value)


def test_a_damaged_word_is_noticed_and_the_model_is_built_again(clip, models):
    expected = named(clip).encode_text(["a red car"])
    new_process()
    (table,) = models.rglob(f"*{cache.CHECKED_BY_READER}")
    content = table.read_bytes()
    table.write_bytes(content[:4096] + bytes(len(content) - 4096))
    with pytest.raises(ModelUnavailable, match="try again"):
        named(clip).encode_text(["a red car"])
    np.testing.assert_array_equal(named(clip).encode_text(["a red car"]), expected)


def test_detail_adds_regions_of_crops_and_changes_nothing_else(clip, tmp_path):
    plain, detailed = (named(clip, detail=detail).encode(pictures()[0]) for detail in (None, 2))
    np.testing.assert_array_equal(detailed.vector, plain.vector)
    np.testing.assert_array_equal(detailed.bag[:16], plain.bag)
    assert len(detailed.bag) == len(detailed.boxes) == 16 + 4 * 8
    crops = detailed.boxes[16::8]
    assert crops.min() == 0 and crops.max() == 1
    for crop, inner in zip(crops, detailed.boxes[16:].reshape(4, 8, 4), strict=True):
        assert (inner[:, :2] >= crop[:2] - 1e-6).all() and (inner[:, 2:] <= crop[2:] + 1e-6).all()
    Index.create(tmp_path / "own.mimsi", clip, encoder_options={"detail": 2}).close()
    with Index.open(tmp_path / "own.mimsi") as index:
        index.add_images("house", pictures()[:1])
        assert len(index.get("house").bag) == 48


def test_weights_in_bfloat16_give_nearly_the_same_texts(clip):
    tensors = load_file(clip / "model.safetensors")
    save_file({name: values.astype(bfloat16) for name, values in tensors.items()}, clip / "model.safetensors")
    assert np.vecdot(named(clip).encode_text(small_models.TEXTS), small_models.expected("clip", "texts")).min() > 0.99


def test_an_empty_index_exports_with_its_model(clip, tmp_path):
    with Index.create(tmp_path / "empty.mimsi", clip) as index:
        index.export(tmp_path / "empty.zip")
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "empty.zip") as copy:
        copy.add_images("house", pictures()[:1])
        assert copy.get("house").middle.shape == (96,)


def test_a_folders_encoder_pickles(clip):
    encoder = named(clip)
    np.testing.assert_array_equal(*(own.encode_text(["a"]) for own in (encoder, pickle.loads(pickle.dumps(encoder)))))
