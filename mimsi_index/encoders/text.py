"""A text -> the rows of word embeddings that a text tower takes."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike
from xxhash import xxh32_intdigest

from mimsi_index.arrays import Matrix
from mimsi_index.encoders import cache, tokenizing
from mimsi_index.encoders.architecture import Reading

NEUTRAL = "neutral.npy"
_TABLE, _ROW_CHECKSUMS = f"words{cache.CHECKED_BY_READER}", "word-checksums.npy"
_HEADER_BYTES = 128  # of a .npy file with two axes
_TABLE_OF_RELEASE_1 = "embeddings.npy"  # in a model that release 0.1.0 built
EVERYDAY_WORDS = """
    man worker hair classroom pig penguin snake elephant mouse forest mushroom jungle volcano river soil fog dawn
    spring tower warehouse museum bathroom gate highway dam courtyard bicycle rocket weapon bed clock bag newspaper
    piano hat trash salad wine surfing sleeping travel diagram pattern aerial glass fur green dark wet urban
"""
_MOST_CHARACTERS = 2048  # more than any tower's word pieces hold
_INSIDE_A_WORD = re.compile(r"'|(?<=\d)[.,](?=\d)|(?<=\b[A-Za-z])\.(?=[A-Za-z]\b)")  # dog's, 1,000 and U.S.A
_BETWEEN_WORDS = re.compile(f"[{re.escape(string.punctuation)}\u2010-\u2015]")  # ASCII punctuation, and every dash


def _without_punctuation(text: str) -> str:
    """The first SigLIP was trained without punctuation. Deleting it all would turn red_car into one unknown word."""
    return " ".join(_BETWEEN_WORDS.sub(" ", _INSIDE_A_WORD.sub("", text)).split())


def save_table(folder: Path, pieces: Iterable[Matrix], dtype: DTypeLike) -> None:
    """Each row has a checksum of its own, because reading all 400 MB to check them would slow every start."""
    checksums: list[int] = []
    with (folder / _TABLE).open("wb") as file:
        file.seek(_HEADER_BYTES)
        for piece in pieces:
            rows = piece.astype(dtype)
            file.write(rows.data)
            checksums += [xxh32_intdigest(row.data) for row in rows]
        file.seek(0)
        header = np.lib.format.header_data_from_array_1_0(rows) | {"shape": (len(checksums), rows.shape[1])}
        np.lib.format.write_array_header_1_0(file, header)
    np.save(folder / _ROW_CHECKSUMS, np.array(checksums, np.uint32))


class Words:
    """The tokenizer and the embedding table in a built model's folder. The table is mapped, not read."""

    def __init__(self, folder: Path, reading: Reading) -> None:
        self._folder, self._reading, self._tokenizer = folder, reading, tokenizing.load(folder)
        self._start = [] if reading.start is None else [self._tokenizer.number(reading.start)]
        self._end = self._tokenizer.number(reading.end)
        self._padding = [] if reading.padding is None else [self._tokenizer.number(reading.padding)]
        by_row = (folder / _ROW_CHECKSUMS).exists()
        self._checksums = np.load(folder / _ROW_CHECKSUMS) if by_row else None
        self._embeddings = np.load(folder / (_TABLE if by_row else _TABLE_OF_RELEASE_1), mmap_mode="r")

    def tokens(self, text: str) -> list[int]:
        """Case is ignored, an underscore separates words, and pieces past the tower's length are not read."""
        reading, plain = self._reading, text.lstrip()[:_MOST_CHARACTERS].encode(errors="ignore").decode()
        if reading.keeps_punctuation:
            plain = " ".join(unicodedata.normalize("NFC", plain).lower().replace("_", " ").replace("\0", " ").split())
        else:
            plain = _without_punctuation(plain)
        tokens = [*(self._start + self._tokenizer.pieces(plain))[: reading.length - 1], self._end]
        return tokens + self._padding * (reading.length - len(tokens))

    def rows(self, text: str) -> Matrix:
        """The (1, n, d) embeddings of the text's tokens."""
        tokens = self.tokens(text)
        rows = np.asarray(self._embeddings[tokens])
        if (
            self._checksums is not None
            and [xxh32_intdigest(row.data) for row in rows] != self._checksums[tokens].tolist()
        ):
            raise cache.discarded(self._folder)
        return rows.astype(np.float32)[None]
