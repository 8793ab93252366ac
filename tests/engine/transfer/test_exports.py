"""Tags and answers as tables."""

import csv
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimsi_index import Index, InvalidInput, NotFound
from mimsi_index.formats import tables
from tests.library import answers

FORMATS = ["csv", "tsv", "jsonl"]
ODD_NAMES = ["=1+1", "-5", "'@home", "a;=b", "Paris, France", 'say "hi"', "two\nlines", "[1]", "3.0", "猫", "predicted"]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        if path.suffix == ".jsonl":
            return [json.loads(line) for line in file]
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.fixture
def taught(index, collection):
    index.label({name: f"g{group}" for group in range(3) for name in collection.members(group)[:6]}, complete=True)
    index.feedback("g0", "i60", "i5", regions={"i60": (0.1, 0.2, 0.5, 0.9)}, user="ann")
    index.feedback("my secret", collection.members(4)[:5], collection.members(5)[:5])
    return index


@pytest.fixture
def blank(tmp_path, collection):
    with Index.create(tmp_path / "blank.mimsi", encoder="vectors") as index:
        collection.add_to(index)
        yield index


@pytest.mark.parametrize("kind", FORMATS)
def test_tags_are_those_of_annotate_and_only_peoples_come_back(taught, blank, tmp_path, kind):
    report = taught.export_tags(path := tmp_path / f"tags.{kind}")
    rows = rows_of(path)
    annotated = zip(taught.ids(), taught.annotate_many(), strict=True)
    expected = {(name, tag.concept, tag.source) for name, own in annotated for tag in own}
    assert {(row["id"], row["concept"], row["source"]) for row in rows} == expected
    assert (report.rows, report.hidden) == (len(rows), 1) and b"secret" not in path.read_bytes()
    predicted = sum(row["source"] == "predicted" for row in rows)
    assert 0 < predicted == blank.import_labels(path).predictions
    assert answers(blank) == {(name, concept, True) for name, concept, source in expected if source == "user"}


@pytest.mark.parametrize("edit", ["no source", "no score", "renamed", "only predictions"])
def test_predictions_stay_out_after_an_edit_in_a_spreadsheet(taught, blank, tmp_path, edit):
    taught.export_tags(path := tmp_path / "tags.csv")
    rows = [row for row in rows_of(path) if edit != "only predictions" or row["source"] == "predicted"]
    columns = [name for name in rows[0] if f"no {name}" != edit]
    header = [
        name.replace("source", "Quelle").replace("score", "Wert") if edit == "renamed" else name for name in columns
    ]
    lines = [header, *([row[name].replace(".", ",") for name in columns] for row in rows)]
    path.write_text("\r\n".join(map(";".join, lines)))
    blank.import_labels(path)
    assert answers(blank) == {(row["id"], row["concept"], True) for row in rows if row["source"] == "user"}


def test_every_tag_by_people_is_written_whatever_k(index, tmp_path):
    index.label({"i0": [f"c{number}" for number in range(8)], "i1": "c0"})
    index.export_tags(tmp_path / "few.csv", k=1, min_score=0, where={"n": [0, 1, 2]})
    found = [(row["id"], row["source"]) for row in rows_of(tmp_path / "few.csv")]
    assert found == [("i0", "user")] * 8 + [("i1", "user"), ("i1", "predicted"), ("i2", "predicted")]
    assert index.export_tags(tmp_path / "people.csv", k=0).rows == 9


@pytest.mark.parametrize("kind", FORMATS)
def test_answers_read_back_unchanged(taught, blank, tmp_path, kind):
    taught.label({"i7": dict.fromkeys(ODD_NAMES, True), "i8": dict.fromkeys(ODD_NAMES, False)})
    taught.export_answers(path := tmp_path / f"answers.{kind}")
    assert blank.import_labels(path).unmatched == []
    assert answers(blank) == {own for own in answers(taught) if own[1] != "my secret"}
    assert {own.id: own.region for own in blank.judgments("g0")}["i60"] == (0.1, 0.2, 0.5, 0.9)


def test_which_answers_are_written(taught, tmp_path):
    def written(*concepts, **options):
        taught.export_answers(path := tmp_path / "answers.jsonl", *concepts, overwrite=True, **options)
        return rows_of(path)

    taught.remove("i0")
    assert len(written()) == 17 * 3 + 2 and len(written(implied=False)) == 17 + 2
    assert len(written("My Secret")) == 10
    (row,) = written(where={"n": 5})
    assert (row["id"], row["concept"], row["answer"], row["implied"], row["user"]) == ("i5", "g0", False, False, "ann")
    with pytest.raises(NotFound):
        written("unknown")


def test_classes_name_their_set_and_do_not_become_tags(index, blank, tmp_path):
    index.create_clusters("land", {"forest": ["i0", "i6"], "river": ["i1"]}).feedback("river", irrelevant="i2")
    index.export_answers(tmp_path / "answers.jsonl")
    found = {
        (row["id"], row["cluster_set"], row["concept"], row["answer"]) for row in rows_of(tmp_path / "answers.jsonl")
    }
    seeds = {("i0", "land", "forest", True), ("i6", "land", "forest", True), ("i1", "land", "river", True)}
    assert found == seeds | {("i2", "land", "river", False)}
    index.export_tags(path := tmp_path / "tags.csv")
    assert {row["id"]: row["concept"] for row in rows_of(path)} == {
        name: own for name, own in zip(index.ids(), index.clusters("land").assign(index.ids()), strict=True) if own
    }
    report = blank.import_labels(path, dry_run=True)
    assert (report.concepts, len(report.unmatched)) == ([], 3)


@settings(max_examples=300)
@given(st.lists(st.text("=+-@'\"\t\r\n;, a", min_size=1).filter(lambda text: text == text.strip()), min_size=1))
def test_no_cell_is_a_formula_under_any_delimiter_and_each_reads_back(cells):
    tables.write(file := io.BytesIO(), "csv", ["x"] * len(cells), [[cells]])
    text = file.getvalue().decode("utf-8-sig")
    assert list(tables.delimited_rows(text, ","))[1][1] == cells
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter):
            assert not any(re.match(r"\s*[-+=@]", cell) for cell in row)


def test_a_file_is_replaced_only_on_request_and_only_by_a_whole_one(taught, tmp_path):
    def interrupt(_done, _total):
        raise KeyboardInterrupt

    (path := tmp_path / "out/labels.csv").parent.mkdir()
    path.write_text("hours of work")
    with pytest.raises(InvalidInput, match="overwrite"):
        taught.export_tags(path)
    with pytest.raises(KeyboardInterrupt):
        taught.export_tags(path, overwrite=True, progress=interrupt)
    assert (path.read_text(), list(path.parent.iterdir())) == ("hours of work", [path])


def test_the_command(taught, mimsi, tmp_path):
    assert "Wrote 19 tags" in mimsi("export", taught.path, tmp_path / "tags.tsv", "-k", 0).stdout
    piped = mimsi("export", taught.path, "-", "--answers", "--no-implied", "--format", "jsonl")
    assert len([json.loads(line) for line in piped.stdout.splitlines()]) == 20 and "1 hidden" in piped.stderr
    for words, cause in [
        ([], "Name the file"),
        ([tmp_path / "tags.xlsx"], ".csv"),
        ([tmp_path / "tags.txt", "--tags"], ".csv"),
        ([tmp_path / "all.zip", "--where", "n=1"], "--where does not apply"),
        ([tmp_path, "--tags", "--format", "csv"], "not a file"),
    ]:
        assert cause in mimsi("export", taught.path, *words, code=1).output
