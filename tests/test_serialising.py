import json
from datetime import datetime

import pytest

from mimsi_index.serialising import to_json


def test_results_keep_the_names_of_their_fields(index):
    receipt = index.label({"i0": "cat"}, user="ann")
    land = index.create_clusters("land", {"a": "i0", "b": "i1"})
    found = json.loads(to_json({"receipt": receipt, "image": index.get("i0"), "info": index.info(), "sets": [land]}))
    assert datetime.fromisoformat(found["receipt"]["time"]) == receipt.time
    assert found["image"]["vector"] == index.get("i0").vector.tolist()
    assert found["info"]["path"] == str(index.path)
    assert list(found["sets"][0]) == ["name", "method", "measure", "correct", "move", "reweight", "classes"]


def test_an_unknown_value_is_refused():
    with pytest.raises(TypeError, match="object has no JSON form"):
        to_json(object())
