import pytest

from mimsi_index import Answer, InvalidInput, NotFound, Vote, Votes


def test_an_id_follows_renames_and_merges_and_never_makes_a_new_concept(index):
    a, b, c = index.ids(limit=3)
    index.feedback("cat", a)
    index.label({b: "feline"})
    cat, feline = index.definitions().concepts
    assert (cat.name, cat.hidden, feline.hidden, feline.relevant) == ("cat", True, False, 1)
    index.rename("cat", "kitten")
    index.define("cat")
    assert index.feedback(cat.id, b).concepts == ["kitten"]
    index.merge("kitten", "feline")
    assert index.feedback(cat.id, c).concepts == ["feline"]
    assert index.definitions().concepts[1].merged == [cat.id]
    assert index.query(cat.id) == index.query("feline")
    index.delete("feline")
    for call in (lambda: index.feedback(cat.id, a), lambda: index.query(feline.id), lambda: index.define(cat.id)):
        with pytest.raises(NotFound, match="was deleted"):
            call()


def test_an_id_serves_where_a_concept_or_a_set_may_be_named(index, tmp_path):
    a, b = index.ids(limit=2)
    index.label({a: "land"})
    index.create_clusters("land", {"rock": a, "sea": b})
    (concept,), (classes,) = index.definitions().concepts, index.definitions().cluster_sets
    assert [[receipt.id for receipt in index.history(own.id)] for own in (concept, classes)] == [[1], [2]]
    assert index.export_answers(tmp_path / "concept.csv", [concept.id]).rows == 1
    assert index.export_answers(tmp_path / "classes.csv", [classes.id]).rows == 2


def test_an_id_erases_its_own_subject_and_no_namesake(index):
    a, b = index.ids(limit=2)
    index.label({a: "cat"})
    index.create_clusters("land", {"rock": a, "sea": b})
    (first,), (classes,) = index.definitions().concepts, index.definitions().cluster_sets
    index.delete("cat")
    index.label({b: "cat"})
    index.forget_concept(first.id)
    index.forget_clusters(classes.id)
    assert [receipt.concepts for receipt in index.history()] == [[], [], [], ["cat"]]
    assert [judgment.id for judgment in index.judgments("cat")] == [b] and index.verify() == []


def test_an_id_takes_answers_again_after_the_only_one_was_undone(index):
    a, b = index.ids(limit=2)
    receipt = index.feedback("cat", a)
    (cat,) = index.definitions().concepts
    index.undo(receipt)
    with pytest.raises(NotFound, match="was undone"):
        index.query(cat.id)
    assert index.feedback(cat.id, b).concepts == ["cat"]


def test_a_class_id_follows_a_swap_of_names(index):
    a, b, c = index.ids(limit=3)
    land = index.create_clusters("land", {"rock": a, "sea": b})
    (defined,) = index.definitions().cluster_sets
    rock, sea = defined.classes
    land.rename("cover")
    land.rename_class("rock", "stone")
    land.rename_class("sea", "rock")
    index.clusters(defined.id).feedback(rock.id, c)
    assert land.assign(c) == ["stone"] and c in index.ids({"$cluster": {defined.id: rock.id}})
    assert [own.confirmed for own in index.definitions().cluster_sets[0].classes] == [2, 1]
    land.remove_class(sea.id)
    land.add_class("sea", b)
    with pytest.raises(NotFound, match="was removed"):
        land.feedback(sea.id, c)


def test_votes_show_each_user_and_the_outcome(index):
    a, b = index.ids(limit=2)
    index.feedback("cat", a, user="ann")
    index.feedback("cat", a, user="bob", regions={a: (0, 0, 0.5, 0.5)})
    index.feedback("cat", a, user="me")
    index.feedback("cat", irrelevant=a, user="me")
    index.feedback("dog", irrelevant=a)
    said = [Vote("cat", True, "ann", 1), Vote("cat", True, "bob", 2, (0, 0, 0.5, 0.5)), Vote("cat", False, "me", 4)]
    assert index.votes([b, a], "cat") == [Votes(b, [], [], []), Votes(a, ["cat"], [], said)]
    assert index.votes(a) == [Votes(a, ["cat"], ["dog"], [*said, Vote("dog", False, None, 5)])]
    assert index.votes(a, "unknown") == [Votes(a, [], [], [])]
    index.feedback(relevant=a, like=b)
    assert index.votes(a, like=b) == [Votes(a, [None], [], [Vote(None, True, None, 6)])]
    index.create_clusters("land", {"rock": a, "sea": b}).feedback("sea", a)
    assert index.votes(a, cluster_set="land") == [Votes(a, ["sea"], ["rock"], [Vote("sea", True, None, 8)])]
    with pytest.raises(InvalidInput, match="only one"):
        index.votes(a, "cat", cluster_set="land")


def test_the_answers_of_undone_receipts_and_of_their_undos(index):
    a, b, c = index.ids(limit=3)
    index.undo(index.feedback("cat", a, b, clear=c))
    assert index.answers_in(1) == [Answer(1, a, "cat", True), Answer(1, b, "cat", False), Answer(1, c, "cat", None)]
    index.remove(a)
    assert index.answers_in([2, 99], k=1) == [Answer(2, b, "cat", False)]


def test_fields_list_a_text_once_whatever_its_unicode_form(index):
    index.update(index.ids(limit=2), [{"place": "Caf\u00e9"}, {"place": "Cafe\u0301"}])
    assert index.fields()["place"] == ["Caf\u00e9"]


def test_fields_keep_the_types_of_their_values(index):
    index.update(index.ids(limit=5), [{"code": value} for value in ("01234", 1234, "01234", [True, 1], "x" * 999)])
    assert [repr(value) for value in index.fields()["code"]] == ["'01234'", "1234", "True", "1"]
    assert index.fields(1)["code"] == ["01234"]
