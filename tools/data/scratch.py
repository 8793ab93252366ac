"""What the learner's benchmarks share: a scratch index of Corel-5k."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mimsi_index import Index
from mimsi_index.arrays import Matrix
from mimsi_index.encoders import CenteredTextEncoder, Encoder, named
from tools.data import datasets


class _CachedTexts:
    """An encoder whose text vectors come from the benchmarks' cache, so that a second run loads no model."""

    def __init__(self, encoder: CenteredTextEncoder) -> None:
        self._encoder = encoder
        self.identity, self.metric, self.size = encoder.identity, encoder.metric, encoder.size
        self.encode, self.neutral_text = encoder.encode, encoder.neutral_text

    def encode_text(self, texts: Sequence[str]) -> Matrix:
        return datasets.text_vectors(texts, self._encoder)


@contextmanager
def corel_index(encoder: Encoder | str) -> Iterator[Index]:
    model: Any = named(encoder) if isinstance(encoder, str) else encoder
    model = _CachedTexts(model) if isinstance(model, CenteredTextEncoder) else model
    with (
        tempfile.TemporaryDirectory() as folder,
        datasets.fresh_index(Path(folder) / "corel.mimsi", datasets.corel5k(), model) as index,
    ):
        yield index
