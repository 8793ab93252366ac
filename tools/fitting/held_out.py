"""The weights of the fits that each leave one collection out, for scoring that collection fairly."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from mimsi_index.learn.auto import weights as shipped
from mimsi_index.learn.auto.weights import Weights
from tools.data import datasets


def file(collection: str) -> Path:
    return datasets.cache_folder() / f"weights-without-{collection}.json"


def weights(collection: str) -> Weights:
    if not file(collection).exists():
        raise SystemExit("Run `python -m tools.fitting` first. It writes the weights that leave each collection out.")
    return json.loads(file(collection).read_text("utf-8"))


@contextmanager
def in_use(collection: str) -> Iterator[None]:
    """In this block, the learner of every index uses weights that never saw the collection."""
    with mock.patch.dict(shipped.fitted(), weights(collection), clear=True):
        yield
