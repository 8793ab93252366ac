"""`where=` against a plain Python reading of the same filter."""

import operator
from datetime import date, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mimsi_index import Index, InvalidInput

VALUES = [0, 1, 2.5, -3, True, False, "a", "b", "1", ""]
COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}

values = st.sampled_from(VALUES)
tests = st.one_of(
    values,
    st.dictionaries(st.sampled_from(["$eq", "$ne"]), values, min_size=1),
    st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(values, max_size=3), min_size=1),
    st.dictionaries(st.sampled_from(sorted(COMPARISONS)), st.sampled_from([0, 1, 2.5, "a", "1"]), min_size=1),
    st.fixed_dictionaries({"$exists": st.booleans()}),
)
filters = st.recursive(
    st.dictionaries(st.sampled_from(["x", "y", "absent"]), tests, min_size=1),
    lambda inner: st.one_of(
        st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=3), min_size=1),
        st.fixed_dictionaries({"$not": inner}),
    ),
    max_leaves=4,
)


def kind(value):
    return "number" if type(value) in (int, float) else type(value)


def passes(metadata, where):
    def holds(name, test):
        if name in ("$and", "$or"):
            return (all if name == "$and" else any)(passes(metadata, part) for part in test)
        if name == "$not":
            return not passes(metadata, test)
        own = metadata.get(name, [])
        own = own if isinstance(own, list) else [own]
        test = test if isinstance(test, dict) else {"$eq": test}
        if "$exists" in test:
            return bool(own) == test["$exists"]
        if test.keys() <= COMPARISONS.keys():
            return any(all(kind(v) == kind(b) and COMPARISONS[op](v, b) for op, b in test.items()) for v in own)
        return all(
            any(kind(v) == kind(w) and v == w for v in own for w in (wanted if "in" in op else [wanted]))
            != op.startswith("$n")
            for op, wanted in test.items()
        )

    return all(holds(name, test) for name, test in where.items())


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    random = np.random.default_rng(0)

    def draw():
        return [VALUES[i] for i in random.integers(len(VALUES), size=2)]

    metadata = [{"x": draw()[0], "y": draw()} if i % 7 else {} for i in range(120)]
    with Index.create(tmp_path_factory.mktemp("filters") / "index", encoder="vectors") as index:
        index.add_vectors(range(120), random.normal(size=(120, 8)), metadata=metadata)
        index.feedback("c", relevant=0)
        yield index, metadata


@settings(max_examples=150)
@given(where=filters)
def test_a_filter_returns_k_hits_whenever_k_images_match(mixed, where):
    index, metadata = mixed
    expected = [str(i) for i, own in enumerate(metadata) if passes(own, where)]
    assert index.ids(where) == expected
    for hits in index.query(like=3, k=10, where=where), index.query("c", k=10, where=where):
        assert len(hits) == min(10, len(expected))
        assert {hit.id for hit in hits} <= set(expected)


def test_a_filter_sees_changes_from_another_handle(index, collection):
    assert index.ids({"n": {"$lt": 3}}) == ["i0", "i1", "i2"]
    with Index.open(index.path) as other:
        other.update("i9", {"n": -1})
        other.remove("i1")
        other.add_vectors("new", collection.vectors[0], metadata={"n": 2.5})
    assert index.ids({"n": {"$lt": 3}}) == ["i0", "i2", "i9", "new"]


def test_dates_nested_fields_and_ids(index):
    index.update(["i1", "i2"], [{"day": date(2024, 1, 5), "gps": {"town": "Oslo"}}, {"day": date(2023, 12, 31)}])
    assert index.ids({"day": {"$gte": date(2024, 1, 1)}}) == index.ids({"gps.town": "Oslo"}) == ["i1"]
    assert index.ids({"$id": ["i4", "i3", "unknown"]}) == ["i3", "i4"]


def test_a_filter_on_a_concept(index, collection):
    index.feedback("c", relevant=collection.members(2)[:5], irrelevant=["i0", "i1", "i3", "i4", "i5"])
    showing = set(index.ids({"$concept": "c"}))
    assert len(showing) > 30
    assert showing <= set(collection.members(2))
    assert set(index.ids({"$not": {"$concept": "c"}})) == set(collection.ids) - showing


@pytest.mark.parametrize(
    "where", ["album", {"$nor": []}, {"n": {"$near": 1}}, {"n": {"$gt": None}}, {"$or": {}}, {"n": {}}, {1: 2}]
)
def test_a_bad_filter_is_refused(index, where):
    with pytest.raises(InvalidInput):
        index.ids(where)


@pytest.fixture
def dated(tmp_path):
    times = {
        "eve": datetime(2023, 12, 31, 23, 59, 59, 500),
        "may": "2024-05-31 23:00",
        "day": date(2024, 6, 11),
        "noon": datetime(2024, 6, 11, 12),
        "next": "2024-06-12T00:00:00+02:00",
        "later": "2025-01-01T00:00:00",
    }
    with Index.create(tmp_path / "dated", "vectors") as index:
        index.add_vectors(times, np.eye(len(times)), metadata=[{"time": time} for time in times.values()])
        yield index


@pytest.mark.parametrize(
    ("spellings", "first", "end"),
    [
        ([date(2024, 6, 11), "2024-06-11", "2024/6/11", np.datetime64("2024-06-11")], 2, 4),
        (["2024-06", np.datetime64("2024-06")], 2, 5),
        (["2024", 2024], 1, 5),
        ([datetime(2024, 6, 11, 12), "2024-06-11 12:00"], 3, 4),
    ],
)
def test_a_date_stands_for_its_whole_span(dated, spellings, first, end):
    ids = dated.ids()
    expected = {"$lt": ids[:first], "$lte": ids[:end], "$gte": ids[first:], "$gt": ids[end:]}
    expected |= {"$eq": ids[first:end], "$ne": ids[:first] + ids[end:]}
    for span in spellings:
        assert {test: dated.ids({"time": {test: span}}) for test in expected} == expected
        assert dated.ids({"time": [span]}) == ids[first:end]


def test_a_gap_in_a_data_frame_is_no_value(index):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"seen": pandas.to_datetime(["2024-06-11", None]), "stars": pandas.array([4, None])})
    index.update(["i1", "i2"], [dict(row) for _, row in frame.iterrows()])
    assert index.ids({"seen": {"$gte": "2024"}}) == index.ids({"stars": {"$exists": True}}) == ["i1"]


def test_a_year_does_not_match_other_text_that_begins_with_it(dated):
    dated.update(["eve", "may", "day"], [{"album": name} for name in ("2024", "2024-trip", "20245")])
    assert dated.ids({"album": "2024"}) == ["eve"]


@pytest.mark.parametrize(("stored", "asked"), [("Caf\u00e9", "Cafe\u0301"), ("Cafe\u0301", "Caf\u00e9")])
def test_text_and_paths_match_in_either_unicode_form(tmp_path, stored, asked):
    (tmp_path / stored).mkdir()
    Image.new("RGB", (32, 32), "red").save(tmp_path / stored / f"{asked}.png")
    with Index.create(tmp_path / "index", "classic") as index:
        ids = index.add(tmp_path / asked, metadata={"album": stored, stored: 1}).ids
        assert len(ids) == 1
        for where in (
            {"album": asked},
            {"album": {"$gte": asked, "$lte": asked}},
            {asked: 1},
            {"$folder": tmp_path / asked},
            {"$id": tmp_path / asked / f"{stored}.png"},
        ):
            assert index.ids(where) == ids


def test_a_copy_is_shown_under_the_path_that_the_filter_names(tmp_path):
    for part in "train", "val":
        (tmp_path / "set" / part).mkdir(parents=True)
        for color in "red", "green", "blue":
            Image.new("RGB", (32, 32), color).save(tmp_path / "set" / part / f"{color}.png")
    val = tmp_path / "set/val"
    with Index.create(tmp_path / "index", "classic") as index:
        red = index.add(val / "red.png").ids[0]
        index.add(tmp_path / "set")
        index.label({red: "warm"})
        for where in (
            {"$folder": val},
            {"$and": [{"$folder": val.parent}, {"$or": [{"$folder": str(val)}, {"a": 1}]}]},
            {"$id": list(val.iterdir())},
        ):
            for hits in index.query(like=red, where=where), index.suggest("warm", where=where):
                assert {hit.path.parent for hit in hits} == {val}
