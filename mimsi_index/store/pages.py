"""LMDB's pages, as its verifier sees them: it reads the file without mapping it, so damage cannot crash it."""

from __future__ import annotations

import re
from pathlib import Path

import lmdb

from mimsi_index.store.codec import Buffer

_OVERSIZED = re.compile(r"mp_pages (\d+) != OVPAGES\(\d+\)=(\d+)")


def put(txn: lmdb.Transaction, key: bytes, value: Buffer) -> None:
    """A value that shrinks in the transaction that wrote it would keep all its pages."""
    if len(txn.get(key) or b"") > len(value):
        txn.delete(key)
    txn.put(key, value)


def flaws(directory: Path) -> list[str]:
    """LMDB may shrink its own lists of free pages in place. That is sound, but the verifier calls it a leak."""
    from lmdb.verify import VerifyError, verify

    try:
        found = verify(str(directory))
    except VerifyError as error:
        return [str(error)]
    spare = sum(int(match[1]) - int(match[2]) for match in map(_OVERSIZED.search, found) if match)
    leak = f"{spare} page(s) are neither reachable"
    if not any(flaw.startswith(leak) for flaw in found):
        return found
    consequences = leak, "overflow pages, record says"
    return [flaw for flaw in found if not _OVERSIZED.search(flaw) and not any(own in flaw for own in consequences)]
