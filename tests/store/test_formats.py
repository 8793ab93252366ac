"""Indexes stored by each format open whole, and go on working."""

import json
import shutil

import numpy as np
import pytest

from mimsi_index import Index
from mimsi_index.store.records import FORMAT
from tests.collection import ColorEncoder, picture
from tools.fixture import ARCHIVES, TILE, describe


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request, tmp_path):
    shutil.unpack_archive(ARCHIVES / f"format-{request.param}.zip", tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["pictures", "vectors"])
def test_every_fact_is_there_and_is_learned_from(folder, name):
    expected = json.loads((folder / f"{name}.json").read_text())
    with Index.open(folder / f"{name}.mimsi", encoder=ColorEncoder() if name == "pictures" else None) as index:
        assert index.verify() == []
        for step in len, Index.refresh, Index.compact:
            step(index)
            assert describe(index) == expected
            for concept in expected["judgments"]:
                answers = {own.id: own.relevant for own in index.judgments(concept) if not own.removed}
                ranked = [hit.id for hit in index.query(concept, k=1000, group_by="$film", per_group=1000)]
                assert all(answers.get(image) for image in ranked[: sum(answers.values())])
                assert set(ranked) == {image for image in index.ids() if answers.get(image, True)}
            for classes in index.cluster_sets():
                assert sum(classes.counts().values()) == len(index) and len(classes.centers) == 3
            assert index.query(like=index.vectors(index.ids()[-1])[0], k=1)[0].id == index.ids()[-1]


@pytest.mark.parametrize("readonly", [True, False])
def test_propagation_is_right_before_any_upkeep(folder, readonly):
    with Index.open(folder / "pictures.mimsi", encoder=ColorEncoder(), readonly=readonly) as index:
        at_first = index.scores("published", index.ids())
    with Index.open(folder / "pictures.mimsi", encoder=ColorEncoder()) as index:
        index.refresh()
        assert at_first == pytest.approx(index.scores("published", index.ids()), abs=0.02)


def test_files_are_recognised_and_removed_images_return(folder):
    with Index.open(folder / "pictures.mimsi", encoder=ColorEncoder()) as index:
        before = set(index.ids())
        index.add(folder / "pictures")
        index.add(folder / "scene.png", tiles=TILE)
        index.add_images("removed", picture("red", 21))
        assert len(index) == len(before) + 3 and before < set(index.ids())
        assert not any(judgment.removed for judgment in index.judgments("red"))
        index.undo(next(receipt for receipt in index.history() if receipt.action == "merge"))
        assert [judgment.id for judgment in index.judgments("navy")] == [index.get(folder / "pictures/blue-3.png").id]
        assert index.verify() == []


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_codes_and_middle_layers_decode_as_they_did(number, tmp_path):
    shutil.unpack_archive(ARCHIVES / f"format-{number}.zip", tmp_path)
    with Index.open(tmp_path / "codes.mimsi") as index, np.load(tmp_path / "codes.npz") as expected:
        images = [index.get(image) for image in index.ids()]
        np.testing.assert_allclose(np.concatenate([own.bag for own in images]), expected["bags"], atol=1e-5)
        np.testing.assert_allclose(np.stack([own.middle for own in images]), expected["middle"], atol=1e-5)
        assert index.verify() == [] and index.query("first group", k=1, unjudged=True)[0].id in ("i18", "i24")
