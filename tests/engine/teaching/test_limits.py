"""Input past a limit is refused at once, and unusual input below it just works."""

import itertools

import pytest

from mimsi_index import Index, InvalidInput


@pytest.mark.parametrize("digits", [505, 5000])
def test_a_huge_number_is_no_id(index, collection, digits):
    with pytest.raises(InvalidInput, match="500 bytes"):
        index.add_vectors([10**digits], collection.vectors[:1], collection.bags[:1])
    assert 10**digits not in index


def test_too_many_examples_are_refused(index):
    with pytest.raises(InvalidInput, match="4,096 examples at most"):
        index.query(like=["i0"] * 20_000)


def test_regions_must_be_a_mapping(index):
    with pytest.raises(InvalidInput, match="maps each image to its box"):
        index.feedback("a", "i0", regions=[(0, 0, 1, 1)])
    assert index.history() == []


def test_a_long_chain_of_merges(index, collection):
    names = [f"c{n}" for n in range(600)]
    index.label({"i0": names[0], "i1": names[1:]})
    for name, into in itertools.pairwise(names):
        index.merge(name, into)
    assert {judgment.id for judgment in index.judgments(names[-1])} == {"i0", "i1"}
    index.undo(1)
    assert index.judgments(names[-1]) == []
    index.forget_concept(names[-1])
    assert index.concepts(hidden=True) == [] and index.verify() == []


def test_a_count_may_be_larger_than_any_array(index):
    receipt, huge = index.feedback("a", "i0"), 10**20
    assert index.history(limit=huge) == [receipt] and len(index.answers_in(receipt.id, huge)) == 1
    assert index.query("a", k=huge, offset=huge) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.backup(None),
        lambda index: index.backup(""),
        lambda index: index.table(metadata=["\udcff"]),
        lambda index: index.create_clusters("set", {"a": "i0"}).add_class(["b", "c"], "i1"),
        lambda index: index.reencode("classic", encoder_options="detail"),
        lambda index: Index.open(index.path, encoder_options=["detail"]),
    ],
)
def test_a_malformed_argument_is_refused(index, call):
    with pytest.raises(InvalidInput):
        call(index)
