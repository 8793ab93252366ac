"""A text -> the rows of word embeddings that SigLIP's text tower takes."""

from __future__ import annotations

import string
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from mimsi_index.arrays import Matrix
from mimsi_index.encoders.sources import TOKENIZER

EMBEDDINGS = "embeddings.npy"
_LENGTH = 64
_END = 1  # also the padding
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Words:
    """The tokenizer and the embedding table in a built model's folder. The table is mapped, not read."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_buffer((folder / TOKENIZER).read_bytes())
        self._embeddings = np.load(folder / EMBEDDINGS, mmap_mode="r")

    def rows(self, text: str) -> Matrix:
        """(1, 64, d). As in training, case and ASCII punctuation are dropped, and so is all after 63 word pieces."""
        plain = text.translate(_NO_PUNCTUATION).encode(errors="ignore").decode()
        pieces = self._tokenizer.encode(plain, add_special_tokens=False).ids[: _LENGTH - 1]
        return np.asarray(self._embeddings[pieces + [_END] * (_LENGTH - len(pieces))], np.float32)[None]
