"""One command's images are the next one's arguments."""

import json

import pytest


@pytest.mark.parametrize("form", [["--ids"], ["--json"], ["--ids", "--json"]])
def test_hits_are_piped_into_a_label(mimsi, index, form):
    hits = mimsi("query", index.path, "--like", "i0", "-k", 5, *form).stdout
    mimsi("label", index.path, "kind", "-", input=hits)
    assert {own.id for own in index.judgments("kind")} == {hit.id for hit in index.query(like="i0", k=5)}


def test_ids_are_piped_wherever_an_image_goes(mimsi, index):
    listed = mimsi("ids", index.path, "--where", "n<3").stdout
    mimsi("feedback", index.path, "c", "-y", "i9", "-n", "-", input=listed.replace("\n", "\r\n"))
    scores = mimsi("scores", index.path, "c", "-", "i9", "--json", input=listed).stdout
    assert [row["score"] for row in json.loads(scores)] == [0, 0, 0, 1]
    assert json.loads(mimsi("get", index.path, "-", "--json", input="i7\n").stdout)["id"] == "i7"
    mimsi("remove", index.path, "-", input=scores)
    assert "i9" not in index and "i3" in index


def test_an_empty_pipe_names_no_image(mimsi, index):
    index.feedback("c", "i0")
    assert json.loads(mimsi("scores", index.path, "c", "-", "--json", input="").stdout) == []
    mimsi("remove", index.path, "-", input="")
    assert len(index) == 240


def test_what_cannot_be_piped_says_why(mimsi, index):
    table = mimsi("query", index.path, "--like", "i0").stdout
    assert "--ids" in mimsi("label", index.path, "kind", "-", input=table, code=1).output
    assert "only once" in mimsi("feedback", index.path, "c", "-y", "-", "-n", "-", input="i1", code=1).output
    assert "lists 2" in mimsi("get", index.path, "-", input="i1\ni2", code=1).output
    assert not index.history()
