"""LMDB's pages, as its verifier sees them: it reads the file without mapping it, so damage cannot crash it."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

import lmdb

from mimsi_index.store.codec import Buffer


def put(txn: lmdb.Transaction, key: bytes, value: Buffer) -> None:
    """A value that shrinks in the transaction that wrote it would keep all its pages."""
    if len(txn.get(key) or b"") > len(value):
        txn.delete(key)
    txn.put(key, value)


def flaws(directory: Path) -> list[str]:
    """What is wrong with the pages of a data file, in the verifier's words."""
    from lmdb import verify

    class Verifier(verify._Verifier):
        """LMDB shrinks large values in place, its own lists of free pages too, and they keep their spare pages.

        That is sound, but py-lmdb would call those pages a leak. So a value counts as filling the pages that it has.
        """

        def _bigdata(self, db: Any, page: int, node: int, leaf: bytes, at: int, size: int, want_bytes: bool) -> Any:
            first = self.read_page(struct.unpack_from("Q", leaf.ljust(at + 8), at)[0])
            room = self._pg_pages(first, 0) * self.psize - self.hdrsz if first else 0
            value = super()._bigdata(db, page, node, leaf, at, max(size, room), want_bytes)
            return value and value[:size]

    data = directory / "data.mdb"
    with data.open("rb") as file:
        try:
            return Verifier(file, data.stat().st_size).verify()
        except verify.VerifyError as error:
            return [str(error)]
