"""A class keeps its colour until someone changes it."""

import pytest

from mimsi_index import Index, InvalidInput, NotFound


@pytest.fixture
def land(index):
    return index.create_clusters("land", {"a": "i0", "b": "i1", "c": "i2"})


def test_colors_stay_while_classes_come_and_go(index, land):
    added = land.add_class("d", "i3")
    land.add_class("e", "i4")
    before = land.colors
    assert len(set(before.values())) == 5
    land.remove_class("a")
    land.rename_class("b", "z")
    index.undo(added)
    assert land.colors == {"z": before["b"], "c": before["c"], "e": before["e"]}


def test_a_color_is_a_fact(index, land, tmp_path):
    before = land.colors
    receipt = land.set_colors({"a": "Navy", "b": (1, 2, 255)})
    land.set_colors({"c": "#F80"}, user="ann")
    index.forget("ann")
    chosen = {"a": "#000080", "b": "#0102ff", "c": "#ff8800"}
    assert land.colors == chosen == {own.name: own.color for own in index.definitions().cluster_sets[0].classes}
    index.export(tmp_path / "all.zip")
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "all.zip") as copy:
        assert copy.clusters("land").colors == chosen
    index.undo(receipt)
    assert land.colors == before | {"c": "#ff8800"}
    assert index.verify() == []


@pytest.mark.parametrize("color", ["greenish", "#12", (0.1, 0.2, 0.3), (1, 2, 256), (1, 2), 3, None, "rgb(300,0,0)"])
def test_what_is_no_color_is_refused(land, color):
    with pytest.raises(InvalidInput, match="A colour is written"):
        land.set_colors({"a": color})
    with pytest.raises(NotFound):
        land.set_colors({"unknown": "red"})
