"""The key space: one prefix a table, all in LMDB's main database, because opening a named one waits for writers."""

from __future__ import annotations

import enum
from typing import NamedTuple

Key = int | bytes | tuple[int | bytes, ...]


class Prefix(enum.Enum):
    """The comment on each table gives its key and value. Upper-case prefixes hold facts, lower-case learned state."""

    HEADER = b"H"  # () -> Header
    LIVE = b"A"  # piece -> a bit a row: set while the image is in the index
    JUDGED = b"J"  # piece -> a bit a row: set once the log has an answer about the image
    IDS = b"I"  # id -> row
    DIGESTS = b"D"  # content hash -> row
    FOLDERS = b"F"  # hash of a folder's path -> the files seen in it
    SCENES = b"T"  # scene -> its tiles; film -> its frames
    LOG = b"L"  # receipt -> LogRecord
    UNDONE = b"U"  # receipt -> the receipt that undid it
    SUBJECTS = b"S"  # subject -> Subject
    NAMES = b"N"  # hash of a subject's kind and name -> subject
    ENTRIES = b"E"  # (subject, receipt) -> Entry
    KEYED = b"K"  # hash of a caller's key -> KeyedWrite
    AUDITS = b"Q"  # subject -> Audit
    VECTOR_CHANGES = b"C"  # generation -> rows whose vectors changed
    ENCODINGS = b"P"  # generation -> rows that were given vectors
    RECORD_CHANGES = b"M"  # generation -> rows whose records changed

    TEXTS = b"t"  # subject -> its prompts' vectors
    DERIVED = b"d"  # name -> a derived value, or its version; cleared by a refresh and an erasure
    FROZEN = b"e"  # name, then (name, piece) -> statistics frozen by the last refresh, a page at a time

    def __init__(self, prefix: bytes) -> None:
        self.prefix = prefix

    def key(self, key: Key) -> bytes:
        if isinstance(key, bytes):
            return self.prefix + key
        parts = key if isinstance(key, tuple) else (key,)
        return self.prefix + b"".join([part if isinstance(part, bytes) else int(part).to_bytes(8) for part in parts])


class Column(NamedTuple):
    """One value a row, in blocks of `rows` consecutive rows.

    A block should fill its pages, and have few: py-lmdb touches every page of a value that it returns.
    """

    prefix: bytes
    rows: int


RECORDS = Column(b"R", 64)
# Pairs: one is live, and a refresh or a change of encoder fills the other before it switches the header.
VECTORS = (b"V0", b"V1")  # the rows in a block depend on the vectors' size
BAGS = (b"B0", b"B1")
MIDDLES = (b"W0", b"W1")
LINKS = (Column(b"g0", 30), Column(b"g1", 30))
FIRST_LEARNED = b"a"  # every key of learned state sorts after this, and every key of a fact before it
