"""Moving an index to another encoder."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from mimsi_index import Encoding, Index, InvalidInput, NotFound
from tests.collection import picture
from tests.folders import CountingEncoder, counts, stored_bytes, write_pictures


class ShortEncoder(CountingEncoder):
    """Half the dimensions, and no regions."""

    identity = "test-short/1"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.texts = []

    def encode(self, image):
        return Encoding(super().encode(image).vector[:6])

    def encode_text(self, texts):
        self.texts += texts
        return super().encode_text(texts)[:, :6] * np.float32(2**0.5)


def interrupted(library):
    with pytest.raises(KeyboardInterrupt):
        library.index.reencode(ShortEncoder(5), threads=1)


def test_judgments_stay_and_the_vectors_are_those_of_a_fresh_build(library, tmp_path):
    index, encoder = library.index, ShortEncoder()
    index.add(library.paths[5], tiles=48)
    index.feedback("red", irrelevant=library.ids[0])
    ids, history, old = index.ids(), index.history(), index.vectors(library.ids[0]).astype("<f2").tobytes()
    report = index.reencode(encoder)
    assert (report.encoded, report.waiting, index.ids(), index.history()) == (len(ids), [], ids, history)
    with Index.create(tmp_path / "fresh.mimsi", ShortEncoder()) as fresh:
        fresh.add(library.folder)
        fresh.add(library.paths[5], tiles=48)
        assert (index.vectors(ids) == fresh.vectors(ids)).all()
    encoder.texts.clear()
    assert index.query("first", k=1)[0].id == library.ids[0]
    assert library.ids[0] not in [hit.id for hit in index.query("red")]
    assert encoder.texts == []
    assert counts(index.add(library.folder)) == {"unchanged": len(ids)}
    assert index.reencode(encoder).encoded == 0
    index.compact()
    assert old not in stored_bytes(index)


def test_the_old_vectors_serve_until_a_resumed_call_switches(library):
    before = library.index.vectors(library.ids)
    interrupted(library)
    assert (library.index.vectors(library.ids) == before).all()
    assert library.index.query("blue", k=1)[0].id == library.ids[2]
    assert library.index.reencode(ShortEncoder()).encoded == 2
    assert library.index.info().identity == ShortEncoder.identity


def test_changes_between_the_calls_are_encoded_too(library):
    interrupted(library)
    with Image.open(library.paths[0]) as image:
        ImageEnhance.Brightness(image).enhance(1.2).save(library.paths[0])
    write_pictures(library.folder, 1, first=10)
    library.rescan()
    library.index.remove(library.ids[5])
    assert (library.index.reencode(ShortEncoder()).encoded, len(library.index)) == (3, 6)


def test_an_image_replaced_while_it_is_being_encoded_is_encoded_again(library):
    pictures, index = {"own": picture("red")}, library.index
    index.add_images("own", pictures["own"])

    def replace_once(done, total):
        if done == 7 and total == 7:
            pictures["own"] = picture("blue", 50)
            index.add_images("own", pictures["own"])

    with Index.open(index.path, loader=pictures.get) as other:
        other.reencode(ShortEncoder(), progress=replace_once)
        assert other.vectors("own")[0, :3].argmax() == 2
    with pytest.raises(InvalidInput, match="Pass it as encoder="):
        index.add_images("late", picture("red"))


def test_unreachable_images_wait_for_a_rescan(library, tmp_path):
    away = library.paths[0].rename(tmp_path / "away.jpg")
    with Image.open(library.paths[1]) as image:
        ImageEnhance.Brightness(image).enhance(1.2).save(library.paths[1])
    report = library.index.reencode(ShortEncoder())
    assert ([name for name, _ in report.waiting], len(library.index)) == (library.ids[:2], 4)
    assert str(library.paths[0]) in report.waiting[0][1]
    away.rename(library.paths[0])
    assert counts(library.rescan()) == {"added": 2, "unchanged": 4}
    assert library.labelled("first") + library.labelled("second") == library.paths[:2]


def test_a_waiting_image_can_be_purged(library):
    library.paths[0].unlink()
    library.index.reencode(ShortEncoder())
    library.index.remove(library.ids[0], purge=True)
    library.index.compact()
    assert b"p000" not in stored_bytes(library.index)
    assert counts(library.rescan()) == {"unchanged": 5}


def test_an_index_is_never_emptied(library, tmp_path):
    library.folder.rename(tmp_path / "unplugged")
    with pytest.raises(NotFound, match="stays as it is"):
        library.index.reencode(ShortEncoder())
    for encoder in "vectors", "nonesuch", None:
        with pytest.raises(InvalidInput):
            library.index.reencode(encoder)
    assert (len(library.index), library.index.info().identity) == (6, library.encoder.identity)


def test_the_command(library, mimsi):
    library.paths[5].unlink()
    result = mimsi("reencode", library.index.path, "classic", "--features", "paper2")
    assert result.stdout.startswith("library.mimsi uses classic. Encoded 5 images.")
    assert result.stderr.startswith(f"Waiting: {library.ids[5]}.")
    assert library.index.query("first", k=1)[0].id == library.ids[0]


def test_removed_examples_are_counted_and_teach_again_when_they_return(tmp_path, caplog):
    pictures = {f"{color}{seed}": picture(color, seed) for color in ("red", "blue") for seed in range(5)}
    with Index.create(tmp_path / "removed.mimsi", CountingEncoder(), loader=pictures.get) as index:
        index.add_images(list(pictures), list(pictures.values()))
        index.label({"red0": "wanted", "red1": "wanted", "blue0": {"wanted": False}})
        index.remove(["red0", "red1", "red2"])
        index.reencode(ShortEncoder())
        assert "2 removed or imported examples" in caplog.text
        index.add_images("red0", pictures["red0"])
        assert {hit.id for hit in index.query("wanted", k=3)} == {"red0", "red3", "red4"}
