"""What the learner's benchmarks share: a scratch index of a collection, and how to score a ranking of it."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index import Index
from mimsi_index.arrays import Mask, Matrix, Vector
from mimsi_index.encoders import DEFAULT, named
from tools.data import datasets
from tools.fitting import held_out


class _CachedTexts:
    """The default encoder with its text vectors from the benchmarks' cache, so that a second run loads no model."""

    def __init__(self) -> None:
        self._encoder = encoder = named(DEFAULT)
        self.identity, self.metric, self.size = encoder.identity, encoder.metric, encoder.size
        self.encode, self.neutral_text = encoder.encode, encoder.neutral_text

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)

    def encode_text(self, texts: Sequence[str]) -> Matrix:
        return datasets.text_vectors(texts, self._encoder)


@contextmanager
def held_out_index(name: str) -> Iterator[Index]:
    """An index of one of the six collections, whose learner has weights that were fitted without it."""
    with (
        held_out.in_use(name),
        tempfile.TemporaryDirectory() as folder,
        datasets.fresh_index(Path(folder) / "index", datasets.collection(name), _CachedTexts()) as index,
    ):
        yield index


def tagged(index: Index, concept: str, ids: Sequence[str]) -> Mask:
    """Whether each image reaches a concept's or a phrase's default threshold."""
    found = set(index.ids({"$concept": concept}))
    return np.array([name in found for name in ids])


def f1(given: Mask, truth: Mask) -> float:
    return float(2 * (given & truth).sum() / max(given.sum() + truth.sum(), 1))


def best_f1(scores: Vector, truth: Mask) -> float:
    hits = np.cumsum(truth[np.argsort(-scores)])
    return float((2 * hits / (np.arange(1, len(truth) + 1) + truth.sum())).max())
