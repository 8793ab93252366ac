"""Concepts that one index exports and another imports."""

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput, NotFound
from mimsi_index.engine.transfer import concepts_out
from tests.collection import Collection, ColorEncoder

EVERYTHING = Collection.generate(360)
THEIRS, OURS = range(180), range(180, 360)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("concepts")
    with Index.create(folder / "taught.mimsi", "vectors") as index:
        EVERYTHING.add_to(index, THEIRS)
        index.label({f"i{n}": f"group {n % 6}" for n in range(18) if n % 6 < 2}, complete=True, user="teacher")
        index.feedback("group 0", "i18", "i2", regions={"i18": (0, 0, 0.5, 1)})
        index.define("group 1", threshold=0.7)
        kinds = index.create_clusters("kind", {f"kind {group}": EVERYTHING.members(group)[:2] for group in range(6)})
        kinds.set_colors({"kind 0": "navy"})
        index.export_concepts(folder / "taught.tagger")
    return folder / "taught.tagger"


@pytest.fixture
def other(tmp_path):
    with Index.create(tmp_path / "other.mimsi", "vectors") as index:
        EVERYTHING.add_to(index, OURS)
        yield index


def knows(index):
    best = {hit.id for hit in index.query("group 0", k=25)}
    kinds = index.clusters("kind").assign()
    return best <= set(EVERYTHING.members(0)) and kinds == [f"kind {int(image[1:]) % 6}" for image in index.ids()]


def stored_vectors(index):
    with index._engine.read() as view:
        return int(view.has_vectors(np.arange(view.header.rows)).sum())


def test_the_knowledge_arrives_and_the_examples_stay_unseen(other, file, mimsi):
    mimsi("import-concepts", other.path, file)
    assert knows(other) and len(other) == len(OURS)
    assert [(own.name, own.threshold) for own in other.concepts()] == [("group 0", None), ("group 1", 0.7)]
    assert other.clusters("kind").colors["kind 0"] == "#000080"
    assert other.judgments("group 0") == other.clusters("kind").judgments("kind 0") == other.answers_in(1) == []
    shown = [*other.query("group 0", k=999), *other.mistakes("group 0"), *other.explain("group 0", "i180").influences]
    assert {own.id for own in shown} <= set(other.ids())
    assert other.verify() == []


def test_teaching_goes_on(other, file):
    other.import_concepts(file)
    strangers = EVERYTHING.members(3)[-10:]
    before = other.scores("group 0", strangers[5:]).mean()
    other.feedback("group 0", strangers[:5])
    assert other.scores("group 0", strangers[5:]).mean() > before + 0.3
    assert other.scores("group 0", EVERYTHING.members(0)[-10:]).mean() > 0.5


def test_it_is_a_fact(other, file, tmp_path):
    receipt = other.import_concepts(file, key="once")
    assert other.import_concepts(file, key="once") == receipt
    other.refresh()
    other.compact()
    other.export(tmp_path / "all.zip")
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "all.zip") as copy:
        assert knows(copy)
    undone = other.undo(receipt)
    assert other.concepts() == other.cluster_sets() == []
    other.undo(undone)
    assert knows(other)
    held = stored_vectors(other)
    other.import_concepts(file)
    assert stored_vectors(other) == held and knows(other)


@pytest.mark.parametrize("by_user", [True, False])
def test_erasure_takes_the_examples(other, file, by_user):
    other.import_concepts(file, "GROUP 0", user="ann")
    assert stored_vectors(other) == len(OURS) + 8
    other.forget("ann") if by_user else other.forget_concept("group 0")
    assert stored_vectors(other) == len(OURS) and other.verify() == []
    other.compact()
    (data,) = other.path.rglob("data.mdb")
    assert b"mimsi:example" not in data.read_bytes()


def test_into_an_empty_index_and_into_concepts_that_exist(file, tmp_path):
    with Index.create(tmp_path / "empty.mimsi", "vectors") as index:
        index.import_concepts(file, ["group 0"])
        assert len(index) == 0 and index.query("group 0") == []
        EVERYTHING.add_to(index, OURS)
        index.define("group 1", threshold=0.2)
        index.create_clusters("KIND", {"kind 3": "i183", "kind 0": "i180"})
        index.import_concepts(file)
        assert knows(index) and index.concepts()[1].threshold == 0.2


def test_what_does_not_fit_is_refused_with_the_remedy(other, file, tmp_path):
    with (
        Index.create(tmp_path / "colors.mimsi", ColorEncoder()) as index,
        pytest.raises(InvalidInput, match="reencode"),
    ):
        index.import_concepts(file)
    with Index.create(tmp_path / "narrow.mimsi", "vectors") as index:
        index.add_vectors("a", [1.0, 2.0])
        with pytest.raises(InvalidInput, match="24-d"):
            index.import_concepts(file)
    with pytest.raises(NotFound, match="no concept"):
        other.import_concepts(file, "group 9")
    assert other.history() == []


def test_rare_yeses_survive_the_limit_on_examples(index, other, tmp_path, monkeypatch):
    monkeypatch.setattr(concepts_out, "MOST_EXAMPLES", 20)
    index.feedback("c", ["i0", "i6", "i12"], [f"i{n}" for n in range(120) if n % 6])
    assert index.export_concepts(tmp_path / "c.tagger", "c").examples == 20
    receipt = other.import_concepts(tmp_path / "c.tagger")
    assert (receipt.relevant, receipt.irrelevant) == (3, 17)


def test_an_import_does_not_publish_a_search(other, file):
    other.feedback("group 0", "i180")
    other.import_concepts(file)
    assert [own.name for own in other.concepts()] == ["group 1"] and knows(other)
