"""Data frames in and out, through pandas and polars themselves."""

import csv
import json
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mimsi_index import Hits, Index, InvalidInput
from mimsi_index.engine.transfer import image_table
from tests.library import answers


@pytest.fixture
def taught(index, collection):
    index.label({"i0": "zero", "i6": "zero", "i1": "one", "i7": "one"}, complete=True, user="ann")
    index.feedback("a secret", "i2", "i3")
    index.create_clusters("kind", {"even": ["i0", "i2"], "odd": ["i1", "i3"]})
    return index


def test_hits_become_a_frame(taught):
    hits = taught.query("zero", k=5)
    frame = hits.to_arrow().to_pandas()
    assert list(frame) == ["id", "path", "score", "judgment", "region", "group", "n", "album"]
    assert frame["id"].tolist() == [hit.id for hit in hits] and frame["n"].tolist() == [h.metadata["n"] for h in hits]
    assert pl.from_arrow(hits.to_arrow())["judgment"].to_list() == [True, True, None, None, None]
    assert Hits().to_arrow().num_rows == 0


def test_the_table_says_what_the_other_calls_say(taught, monkeypatch):
    monkeypatch.setattr(image_table, "CHUNK", 50)
    frame, ids = pl.from_arrow(taught.table(tags=True, vectors=True)), taught.ids()
    assert not any("secret" in heading for heading in frame.columns)
    assert frame["id"].to_list() == ids
    assert frame["score.one"].to_numpy() == pytest.approx(taught.scores("one", ids), abs=1e-5)
    assert frame["answer.one"].to_list()[:3] == [False, True, None] and frame["answer.one"].count() == 4
    assert frame["class.kind"].to_list() == taught.clusters("kind").assign()
    assert frame["source.kind"].to_list()[3:5] == ["user", "predicted"]
    assert np.array_equal(frame["vector"].to_numpy(), taught.vectors(ids))
    for row, tags in zip(frame.iter_rows(named=True), taught.annotate_many(), strict=True):
        listed = [(name, "user") for name in row["tags"]] + [(name, "predicted") for name in row["predicted_tags"]]
        assert listed == [(tag.concept, tag.source) for tag in tags if tag.cluster_set is None]


def test_rows_and_columns_can_be_chosen(taught):
    table = taught.table("a secret", ["i3", "i2"], metadata="n")
    assert table.to_pylist() == [
        {"id": "i3", "path": None, "score.a secret": 0, "answer.a secret": False, "n": 3},
        {"id": "i2", "path": None, "score.a secret": 1, "answer.a secret": True, "n": 2},
    ]
    empty = taught.table(where={"n": -1}, metadata=False, tags=True, vectors=True)
    assert empty.num_rows == 0 and empty.schema == taught.table(metadata=False, tags=True, vectors=True).schema


def test_metadata_of_any_shape_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(image_table, "CHUNK", 1)
    first = {"id": "own", "metadata.id": 1, "size": 1, "mixed": 1, "long": 2**63, "words": [], "deep": {"a": [1]}}
    second = {"size": 2.5, "mixed": "x", "long": 1, "words": ["é"], "late": True}
    with Index.create(tmp_path / "odd.mimsi", "vectors") as index:
        assert index.table(vectors=True).num_rows == 0
        index.add_vectors(["a", "b"], np.eye(2), metadata=[first, second])
        index.export_table(tmp_path / "odd.parquet")
    assert pl.read_parquet(tmp_path / "odd.parquet").drop("path").to_dict(as_series=False) == {
        "id": ["a", "b"],
        "metadata.metadata.id": ["own", None],
        "metadata.id": [1, None],
        "size": [1, 2.5],
        "mixed": ["1", "x"],
        "long": [str(2**63), "1"],
        "words": [[], ["é"]],
        "deep": ['{"a": [1]}', None],
        "late": [None, True],
    }


def test_a_table_is_text_in_a_spreadsheet(taught, mimsi, tmp_path):
    taught.update("i0", {"=field": "=1+1"})
    mimsi("table", taught.path, "--tags", "--where", "n=0", "-o", tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["'=field"], json.loads(row["tags"]), row["score.zero"]) == ("'=1+1", ["zero"], "1.0")
    assert json.loads(mimsi("table", taught.path, "one", "--image", "i1", "--json").stdout)[0]["answer.one"] is True


def test_tags_and_answers_go_through_parquet(taught, mimsi, collection, tmp_path):
    mimsi("export", taught.path, tmp_path / "tags.parquet")
    mimsi("export", taught.path, tmp_path / "answers.parquet", "--answers")
    assert set(pd.read_parquet(tmp_path / "tags.parquet")["source"]) == {"user", "predicted"}
    assert str(pd.read_parquet(tmp_path / "answers.parquet")["time"].dt.tz) == "UTC"
    public = {answer for answer in answers(taught) if answer[1] != "a secret"}
    with Index.create(tmp_path / "other.mimsi", "vectors") as other:
        collection.add_to(other)
        assert other.import_labels(tmp_path / "tags.parquet").predictions > 10
        assert answers(other) == {answer for answer in public if answer[2]}
        mimsi("label", other.path, tmp_path / "answers.parquet")
        assert answers(other) == public


SKY = {("i0", "sky", True), ("i0", "sea", True), ("i1", "sky", True)}
YES_AND_NO = {("i0", "sky", True), ("i1", "sky", False)}


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (pd.DataFrame({"id": ["i0", "i0", "i1", "i2"], "label": ["sky", "sea", "sky", None]}), SKY),
        (pd.DataFrame({"tags": [np.array(["sky", "sea"]), ["sky"], pd.NA]}, index=["i0", "i1", "i2"]), SKY),
        (pd.DataFrame({"id": ["i0", "i1", "i2"], "sky": [1, 0, np.nan]}, index=[7, 3, 5]), YES_AND_NO),
        (pl.DataFrame({"image": ["i0", "i1"], "keywords": [["sky", "sea"], ["sky"]]}), SKY),
        (pl.DataFrame({"id": ["i0", "i1", "i2"], "sky": [True, False, None]}).to_arrow(), YES_AND_NO),
        (pd.Series(["sky", "sea", "sky", None], ["i0", "i0", "i1", "i2"], "category", "weather"), SKY),
        (pd.Series([True, False, None], ["i0", "i1", "i2"], "boolean", "sky"), YES_AND_NO),
    ],
)
def test_labels_come_from_frames(index, frame, expected):
    report = index.import_labels(frame)
    assert answers(index) == expected and not report.unmatched
    if isinstance(frame, pd.Series):
        index.undo(report.receipt)
        index.label(frame)
        assert answers(index) == expected


@pytest.mark.parametrize("concepts", ["one", "kind", None])
def test_a_frame_of_predictions_does_not_become_answers(taught, concepts):
    before = answers(taught)
    with pytest.raises(InvalidInput):
        taught.import_labels(taught.table(concepts, metadata=False).to_pandas())
    with pytest.raises(InvalidInput):
        taught.import_labels(pd.Series([0.9, 0.2], ["i4", "i5"], name="one"))
    taught.import_labels(taught.table((), metadata=False, tags=True))
    assert answers(taught) == before


def test_without_pyarrow_the_message_names_the_extra(taught, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for call in taught.table, Hits().to_arrow, lambda: taught.export_tags(tmp_path / "tags.parquet"):
        with pytest.raises(InvalidInput, match=r"mimsi-index\[arrow\]"):
            call()
    assert [path.name for path in tmp_path.iterdir()] == ["test.mimsi"]
