"""A text -> the rows of word embeddings that SigLIP's text tower takes."""

from __future__ import annotations

import re
import string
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
_INSIDE_A_WORD = re.compile(r"'|(?<=\d)[.,](?=\d)|(?<=\b[A-Za-z])\.(?=[A-Za-z]\b)")  # dog's, 1,000 and U.S.A
_BETWEEN_WORDS = re.compile(f"[{re.escape(string.punctuation)}\u2010-\u2015]")  # ASCII punctuation, and every dash


def _without_punctuation(text: str) -> str:
    """SigLIP was trained on texts without punctuation. Deleting it all would turn red_car into one unknown word."""
    return " ".join(_BETWEEN_WORDS.sub(" ", _INSIDE_A_WORD.sub("", text)).split())


class Words:
    """The tokenizer and the embedding table in a built model's folder. The table is mapped, not read."""

    def __init__(self, folder: Path) -> None:
        spec = Tokenizer.from_str((folder / TOKENIZER).read_text("utf-8"))
        # Both majors are in use: tokenizers 1 encodes only once compiled, and hosts with transformers must have 0.x.
        self._tokenizer: Any = getattr(spec, "compile", lambda: spec)()
        self._embeddings = np.load(folder / EMBEDDINGS, mmap_mode="r")

    def rows(self, text: str) -> Matrix:
        """(1, 64, d). Case is ignored, punctuation separates words, and only the first 63 word pieces are read."""
        plain = _without_punctuation(text.lstrip()[:_MOST_CHARACTERS]).encode(errors="ignore").decode()
        pieces = self._tokenizer.encode(plain, add_special_tokens=False).ids[: _LENGTH - 1]
        return np.asarray(self._embeddings[pieces + [_END] * (_LENGTH - len(pieces))], np.float32)[None]
