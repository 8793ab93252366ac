"""A search phrase becomes a tag only on purpose, and an erased name leaves no byte behind."""

import io
import random
import zipfile
from contextlib import suppress

import pytest

from mimsi_index import Index, InvalidInput, MimsiError, NotFound
from tests.collection import COLORS, ColorEncoder, picture
from tests.engine.teaching.test_erasure import found

PHRASE = "a private phrase"


def tags(index):
    return [concept.name for concept in index.concepts()]


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.define(PHRASE),
        lambda index: index.define(PHRASE, threshold=0.8),
        lambda index: index.define(PHRASE, method="lnp", alpha=1),
        lambda index: index.define(PHRASE, prompt="other words"),
        lambda index: index.label({"i5": {PHRASE: False}}),
        lambda index: index.label({"i5": []}, complete=[PHRASE]),
        lambda index: index.rename(PHRASE, "another phrase"),
        lambda index: index.undo(index.delete(PHRASE)),
        lambda index: index.undo(index.label({"i5": PHRASE})),
    ],
)
def test_a_phrase_stays_private(index, call):
    index.feedback(PHRASE, ["i0", "i6"], "i1")
    call(index)
    table = io.BytesIO()
    index.export_tags(table, format="csv")
    assert tags(index) == index.annotate("i0", min_score=0) == [] and b"phrase" not in table.getvalue()


@pytest.mark.parametrize("call", [lambda i: i.define(PHRASE, hidden=False), lambda i: i.label({"i5": PHRASE})])
def test_a_phrase_is_published_on_purpose(index, call):
    index.feedback(PHRASE, "i0")
    call(index)
    assert tags(index) == [PHRASE]


def test_a_label_does_not_publish_what_was_hidden_on_purpose(index):
    index.define("secret", hidden=True)
    index.label({"i0": "secret"})
    assert tags(index) == []


def test_a_new_name_is_a_tag(index):
    index.define("a", threshold=0.7)
    index.label({"i0": {"b": False}})
    assert tags(index) == ["a", "b"]


@pytest.mark.parametrize(
    "move", [lambda i: i.rename(PHRASE, "cats"), lambda i: i.define("cats") and i.merge(PHRASE, "cats")]
)
def test_forgetting_an_old_name_keeps_the_answers_that_moved_on(index, move):
    index.feedback(PHRASE, ["i0", "i6"])
    move(index)
    index.forget_concept(PHRASE.upper())
    index.compact()
    assert [judgment.id for judgment in index.judgments("cats")] == ["i0", "i6"]
    assert found(index, [PHRASE]) == []
    with pytest.raises(NotFound):
        index.forget_concept(PHRASE)


def test_a_cluster_set_is_erased_with_its_classes(index):
    classes = index.create_clusters("patients", {"first ward": "i0", "second ward": "i1"})
    classes.rename_class("first ward", "third ward")
    index.delete_clusters("patients")
    index.forget_clusters("patients")
    index.compact()
    assert found(index, ["patients", "ward"]) == [] and index.verify() == []


@pytest.mark.parametrize("seed", range(12))
def test_no_byte_of_a_forgotten_name_is_left_after_any_calls(tmp_path, seed):
    chance, ids = random.Random(seed), [f"{color}{n}" for color in COLORS for n in range(3)]
    names = [PHRASE, PHRASE.title(), "sea", "sky"]
    with Index.create(tmp_path / "index", ColorEncoder()) as index:
        index.add_images(ids, [picture(name[:-1], int(name[-1])) for name in ids])
        calls = [
            lambda a, _: index.feedback(a, chance.choice(ids), user=chance.choice([None, "u"])),
            lambda a, _: index.label({chance.choice(ids): a}),
            lambda a, _: index.define(a, threshold=0.4),
            lambda a, _: index.query(a),
            lambda a, _: index.delete(a),
            lambda a, _: index.create_clusters(a, {"x": ids[0], "y": ids[-1]}),
            lambda a, _: index.delete_clusters(a),
            lambda a, b: index.clusters(a).rename(b),
            lambda *_: index.undo(chance.randint(1, index.info().receipts + 1)),
            index.rename,
            index.merge,
        ]
        index.feedback(PHRASE, ids[0])
        for _ in range(40):
            with suppress(InvalidInput, NotFound):
                chance.choice(calls)(*chance.sample(names, 2))
        index.forget_concept(PHRASE)
        with suppress(NotFound):
            index.forget_clusters(PHRASE)
        index.compact()
        index.export(tmp_path / "export.zip")
        with zipfile.ZipFile(tmp_path / "export.zip") as archive:
            exported = b"".join(map(archive.read, archive.namelist()))
        assert found(index, names[:2]) == []
        assert PHRASE not in (repr(index.history()) + repr(exported)).lower()
        assert index.verify() == []
        for receipt in index.history():  # what is left can still be undone, and brings no name back
            with suppress(MimsiError):
                index.undo(receipt)
        assert PHRASE not in repr([index.concepts(hidden=True), index.cluster_sets()]).lower()
