"""Concepts, tables and outside pictures over HTTP."""

import io

import pandas as pd
import pytest

from tests.collection import picture
from tests.server.conftest import upload


def test_concepts_are_downloaded_and_uploaded(library, client):
    library.label({library.ids()[0]: "tone"})
    file = client("export_concepts", names=["tone"])
    library.forget_concept("tone")
    receipt = client("import_concepts", file=upload(file), key="once")
    assert (receipt["concepts"], receipt["relevant"]) == (["tone"], 1)
    assert client("import_concepts", file=upload(file), key="once") == receipt


def test_a_table_and_the_scores_of_an_outside_picture(library, client):
    first, new = library.ids()[0], picture("red", 77)
    library.label({first: "tone"})
    frame = pd.read_parquet(io.BytesIO(client("export_table", format="parquet")))
    assert frame["id"].tolist() == library.ids() and frame["answer.tone"][0]
    scores = client("scores", concept="tone", refs=[first, {"picture": upload(new)}])["result"]
    assert scores == pytest.approx(library.scores("tone", [first, new]), abs=1e-4)
