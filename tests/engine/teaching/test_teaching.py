"""Answers, the rules that settle them, the log, and concept upkeep."""

import pytest

from mimsi_index import Index, InvalidInput, NotFound


def answers(index, concept):
    return {judgment.id: judgment.relevant for judgment in index.judgments(concept)}


def names(index, hidden=False):
    return [concept.name for concept in index.concepts(hidden=hidden)]


def test_one_answer_spreads_and_is_remembered(index):
    index.feedback("c", relevant="i2")
    with Index.open(index.path, readonly=True) as again:
        hits = again.query("c", k=30)
        assert (hits[0].id, hits[0].score, hits[0].judgment, hits[1].judgment) == ("i2", 1, True, None)
        assert {hit.metadata["group"] for hit in hits} == {2}
        assert "i2" not in [hit.id for hit in again.query("c", unjudged=True)]


def test_names_match_without_case_form_or_outer_spaces(index):
    index.label({"i0": "Caf\u00e9"})
    index.feedback("  CAFE\u0301 ", relevant="i6")
    assert names(index) == ["Caf\u00e9"]
    assert answers(index, "caf\u00e9") == {"i0": True, "i6": True}


def test_a_search_phrase_stays_hidden_until_it_is_made_a_tag(index):
    index.feedback("private", relevant="i0")
    assert (names(index), names(index, True), index.annotate("i0", min_score=0)) == ([], ["private"], [])
    index.define("private", hidden=False)
    assert [(tag.concept, tag.source) for tag in index.annotate("i0")] == [("private", "user")]


def test_tuning_a_hidden_concept_does_not_publish_it(index):
    index.define("secret", hidden=True)
    index.define("secret", threshold=0.9)
    assert names(index) == []


def test_the_majority_wins_and_the_latest_breaks_a_tie(index):
    for user, relevant, standing in ("a", 1, True), ("b", 0, False), ("c", 1, True), ("b", 0, True), ("a", 0, False):
        index.feedback("c", **{"relevant" if relevant else "irrelevant": "i0"}, user=user)
        assert answers(index, "c") == {"i0": standing}


def test_implied_negatives_never_override_an_answer(index):
    index.feedback("sea", relevant="i1")
    index.label({"i0": ["sky", "sea"], "i1": "sky", "i2": []}, complete=True)
    assert answers(index, "sea") == {"i0": True, "i1": True, "i2": False}
    assert [judgment.implied for judgment in index.judgments("sky")] == [False, False, True]
    index.label({"i3": "sky"}, complete=["sand"])
    assert (answers(index, "sand"), "i3" in answers(index, "sea")) == ({"i3": False}, False)


def test_a_region_is_kept_with_its_answer(index):
    index.feedback("c", relevant="i0", regions={"i0": (0.1, 0.2, 0.5, 0.9)})
    assert index.judgments("c")[0].region == (0.1, 0.2, 0.5, 0.9)


def test_undo_restores_the_scores_and_can_be_undone(index, collection):
    index.feedback("c", relevant="i0")
    before = index.scores("c", collection.ids)
    receipt = index.feedback("c", relevant="i1", irrelevant="i0")
    undo = index.undo()
    assert undo.undoes == [receipt.id]
    assert index.scores("c", collection.ids) == pytest.approx(before, abs=1e-3)
    with pytest.raises(InvalidInput, match="already undone"):
        index.undo(receipt.id)
    index.undo(undo.id)
    assert answers(index, "c") == {"i0": False, "i1": True}
    assert [entry.undone for entry in index.history()] == [False, False, True, False]


def test_everything_one_user_did_since_a_time_can_be_undone(index):
    index.feedback("c", relevant="i0", user="vandal")
    start = index.label({"i1": "c"}, user="vandal").time
    index.feedback("c", relevant="i6", user="other")
    index.rename("c", "junk", user="vandal")
    index.undo_user("vandal", start)
    assert answers(index, "c") == {"i0": True, "i6": True}
    assert [entry.action for entry in index.history(user="vandal", since=start)] == ["label", "rename"]


@pytest.mark.parametrize(
    ("change", "after"),
    [
        (lambda index: index.rename("cat", "Feline"), {"dog": ["i1"], "Feline": ["i0"]}),
        (lambda index: index.merge("cat", "dog"), {"dog": ["i0", "i1"]}),
        (lambda index: index.delete("cat"), {"dog": ["i1"]}),
        (lambda index: index.define("cat", hidden=True), {"dog": ["i1"]}),
    ],
)
def test_concept_upkeep_is_undoable(index, change, after):
    def state():
        return {name: sorted(hit.id for hit in index.query(name) if hit.judgment) for name in names(index)}

    index.label({"i0": "cat", "i1": "dog"})
    before, receipt = state(), change(index)
    assert state() == after
    index.undo(receipt)
    assert state() == before


def test_a_deleted_name_starts_afresh(index):
    index.label({"i0": "cat"})
    deletion = index.delete("cat")
    index.label({"i1": "cat"})
    assert answers(index, "cat") == {"i1": True}
    with pytest.raises(InvalidInput, match="already a concept"):
        index.undo(deletion)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda index: index.feedback("c", relevant="i0", irrelevant="i0"), InvalidInput),
        (lambda index: index.feedback("c", relevant=["i0", "nobody"]), NotFound),
        (lambda index: index.feedback("c"), InvalidInput),
        (lambda index: index.feedback("", relevant="i0"), InvalidInput),
        (lambda index: index.feedback("c", relevant="i0", regions={"i1": (0, 0, 1, 1)}), InvalidInput),
        (lambda index: index.label({"i0": []}, complete=True), InvalidInput),
        (lambda index: index.label({"i0": "c", "nobody": "c"}), NotFound),
        (lambda index: index.label({"i0": [3]}), InvalidInput),
        (lambda index: index.define("c", method="magic"), InvalidInput),
        (lambda index: index.define("c", threshold=2), InvalidInput),
        (lambda index: index.rename("c", "d"), NotFound),
        (lambda index: index.undo(), NotFound),
        (lambda index: index.undo(99), NotFound),
    ],
)
def test_a_bad_answer_changes_nothing(index, call, error):
    with pytest.raises(error):
        call(index)
    assert (index.history(), names(index, True)) == ([], [])
