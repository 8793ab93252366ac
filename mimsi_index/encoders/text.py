"""A text -> the rows of word embeddings that SigLIP's text tower takes."""

from __future__ import annotations

import re
import string
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from mimsi_index.arrays import Matrix
from mimsi_index.encoders.sources import TOKENIZER

EMBEDDINGS, NEUTRAL = "embeddings.npy", "neutral.npy"
EVERYDAY_WORDS = """
    man worker hair classroom pig penguin snake elephant mouse forest mushroom jungle volcano river soil fog dawn
    spring tower warehouse museum bathroom gate highway dam courtyard bicycle rocket weapon bed clock bag newspaper
    piano hat trash salad wine surfing sleeping travel diagram pattern aerial glass fur green dark wet urban
"""
_LENGTH = 64
_MOST_CHARACTERS = 4096  # far more than 63 word pieces hold
_END = 1  # also the padding
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def is_illegible(text: str) -> bool:
    """Whether a text has no Latin letter or digit. SigLIP's word pieces cover next to nothing else."""
    start = text.lstrip()[:_MOST_CHARACTERS]
    return not start.isascii() and not re.search("[A-Za-z0-9]", unicodedata.normalize("NFKD", start))


class Words:
    """The tokenizer and the embedding table in a built model's folder. The table is mapped, not read."""

    def __init__(self, folder: Path) -> None:
        spec = Tokenizer.from_str((folder / TOKENIZER).read_text("utf-8"))
        # Both majors are in use: tokenizers 1 encodes only once compiled, and hosts with transformers must have 0.x.
        self._tokenizer: Any = getattr(spec, "compile", lambda: spec)()
        self._embeddings = np.load(folder / EMBEDDINGS, mmap_mode="r")

    def rows(self, text: str) -> Matrix:
        """(1, 64, d). As in training, case and ASCII punctuation are dropped, and so is all after 63 word pieces."""
        plain = text.lstrip()[:_MOST_CHARACTERS].translate(_NO_PUNCTUATION).encode(errors="ignore").decode()
        pieces = self._tokenizer.encode(plain, add_special_tokens=False).ids[: _LENGTH - 1]
        return np.asarray(self._embeddings[pieces + [_END] * (_LENGTH - len(pieces))], np.float32)[None]
