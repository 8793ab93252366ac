"""Columns: a block is a table of `rows + 1` uint32 offsets, then each row's bytes, sealed with the row's number.

Sealing rows rather than blocks lets a reader check only the bytes it uses. An absent row has no bytes.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Mapping

import lmdb

from mimsi_index.store import pages
from mimsi_index.store.codec import CHECKSUM_SIZE, Broken, Buffer, seal, unseal
from mimsi_index.store.keys import Column

_span = struct.Struct("<II").unpack_from
_OFFSET_SIZE = 4
_BLOCK_SIZE = 16384 - 16  # whole pages, less LMDB's header


def rows_fitting(row_size: int) -> int:
    """How many rows of one size make a block."""
    return max(1, (_BLOCK_SIZE - _OFFSET_SIZE) // (_OFFSET_SIZE + row_size + CHECKSUM_SIZE))


def read(txn: lmdb.Transaction, column: Column, rows: Iterable[int]) -> list[Buffer | None]:
    """The rows' bytes, as views that die with the transaction."""
    found: list[Buffer | None] = []
    get, prefix, size = txn.get, column.prefix, column.rows
    loaded, block = -1, None
    for row in rows:
        number, place = divmod(row, size)
        if number != loaded:
            loaded, block = number, get(prefix + number.to_bytes(4))
            if block is not None and len(block) <= _OFFSET_SIZE * size:
                raise Broken
        if block is None:
            found.append(None)
        else:
            start, end = _span(block, _OFFSET_SIZE * place)
            found.append(None if start == end else unseal(block[start:end], row))
    return found


def write(txn: lmdb.Transaction, column: Column, values: Mapping[int, bytes | None]) -> None:
    """Set the rows' bytes; None makes a row absent."""
    table = struct.Struct(f"<{column.rows + 1}I")
    for number, rows in itertools.groupby(sorted(values), lambda row: row // column.rows):
        key = column.prefix + number.to_bytes(4)
        old = txn.get(key)
        slots: list[Buffer] = [b""] * column.rows
        if old is not None and len(old) >= table.size:
            slots = [old[start:end] for start, end in itertools.pairwise(table.unpack_from(old))]
        for row in rows:
            value = values[row]
            slots[row % column.rows] = b"" if value is None else seal(value, row)
        if any(slots):
            offsets = table.pack(*itertools.accumulate(map(len, slots), initial=table.size))
            pages.put(txn, key, b"".join([offsets, *slots]))
        else:
            txn.delete(key)


def broken_rows(number: int, block: Buffer, rows: int) -> list[int]:
    """The rows of one block of a column that fail their checksums."""
    broken = []
    for place, row in enumerate(range(number * rows, (number + 1) * rows)):
        try:
            start, end = _span(block, _OFFSET_SIZE * place)
            if start != end:
                unseal(block[start:end], row)
        except (Broken, struct.error):
            broken.append(row)
    return broken
