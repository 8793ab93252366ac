"""The command line, as a person would drive it."""

import json
import subprocess
import sys

import pytest

from mimsi_index import Index


def test_help_imports_no_numerical_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mimsi_index", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "query" in run.stdout
    assert not imported & {"numpy", "scipy", "faiss", "PIL", "lmdb", "onnxruntime", "starlette"}


def test_teach_query_and_undo(mimsi, index):
    assert "1 yes, 1 no" in mimsi("feedback", index.path, "c", "--relevant", "i0", "--irrelevant", "i6").output
    hits = json.loads(mimsi("query", index.path, "c", "-k", 1000, "--json").stdout)
    assert (hits[0]["id"], hits[0]["metadata"]["n"], len(hits)) == ("i0", 0, len(index) - 1)
    assert mimsi("query", index.path, "c", "-k", 1).stdout.split() == ["id", "score", "answer", "i0", "1.000", "yes"]
    mimsi("undo", index.path)
    assert [entry["undone"] for entry in json.loads(mimsi("history", index.path, "--json").stdout)] == [True, False]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["n<4", "album=zoo"], ["i1", "i3"]),
        (["n=7"], ["i7"]),
        (["code=007"], ["i5"]),
        (["n <= 2", "n != 1"], ["i0", "i2"]),
        (['{"$or": [{"n": 9}, {"n": 8}]}'], ["i8", "i9"]),
    ],
)
def test_filters(mimsi, index, filters, expected):
    mimsi("update", index.path, "i5", "--metadata", "code=007")
    assert mimsi("ids", index.path, *(f"--where={own}" for own in filters)).stdout.split() == expected


def test_concept_upkeep(mimsi, index):
    index.label({"i0": "cat", "i1": "kitten", "i2": "dog"})
    for command, *words in ("merge", "kitten", "cat"), ("rename", "cat", "feline"), ("delete", "dog"):
        mimsi(command, index.path, *words)
    mimsi("define", index.path, "feline", "--threshold", 0.25)
    (concept,) = json.loads(mimsi("concepts", index.path, "--json").stdout)
    assert (concept["name"], concept["relevant"], concept["threshold"]) == ("feline", 2, 0.25)


def test_remove_then_purge(mimsi, index):
    index.feedback("c", relevant="i0")
    mimsi("remove", index.path, "i0")
    assert json.loads(mimsi("judgments", index.path, "c", "--json").stdout)[0]["removed"]
    mimsi("remove", index.path, "i0", "--purge")
    assert index.judgments("c") == []


def test_names_cannot_drive_the_terminal(mimsi, index):
    index.label({"i0": "a\x1b[2Jb\nc"})
    assert r"a\x1b[2Jb\nc" in mimsi("concepts", index.path).stdout


@pytest.mark.parametrize(
    "words",
    [
        ("query", "tiger"),
        ("query", "--like", "nobody"),
        ("query", "--like", "i0", "--where", "album"),
        ("query", "--like", "i0", "--box", "left"),
        ("feedback", "c", "-y", "i0", "-n", "i0"),
        ("history", "--since", "yesterday"),
        ("remove", "nobody"),
        ("undo", "5"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(mimsi, index, words):
    before = index.info().generation
    result = mimsi(words[0], index.path, *words[1:], code=1)
    assert (result.stdout, result.stderr.count("\n"), index.info().generation) == ("", 1, before)


def test_a_path_that_is_no_index(mimsi, tmp_path):
    assert "is not an index" in mimsi("query", tmp_path / "absent", "tiger", code=1).stderr
    assert not list(tmp_path.iterdir())
    Index.create(tmp_path / "empty", encoder="vectors").close()
    assert json.loads(mimsi("info", tmp_path / "empty", "--json").stdout)["images"] == 0
