"""`key=`: a write that is sent again stores nothing twice, because its key is committed with it.

The index keeps a hash of the key, a hash of the arguments, and the result.
"""

from __future__ import annotations

import dataclasses
import hashlib
import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgpack
import numpy as np

from mimsi_index import results
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import log, subjects
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import Busy, InvalidInput, NotFound
from mimsi_index.results import Receipt
from mimsi_index.store import Change
from mimsi_index.store.records import KeyedWrite
from mimsi_index.store.tables import hashed

P = ParamSpec("P")
T = TypeVar("T")


class Attempt:
    """One try at a write that may have been tried before. Without a key, it finds nothing and records nothing."""

    def __init__(self, key: str | None, action: str, *arguments: Any) -> None:
        self._key, self._action = key, action
        self._seen: KeyedWrite | None = None
        if key is not None:
            self._hash, self._digest = _hash(key), _digest([key, action, arguments])

    def was_stored(self, view: View) -> bool:
        """Whether an earlier try has committed anything. Refuses a key that another write has used."""
        self._seen = None if self._key is None else view.txn.keyed.get(self._hash)
        if self._seen is None:
            return False
        if self._seen.digest is None:
            raise InvalidInput(
                f"The write with the key {self._key!r} reached the index, and an erasure has followed. It is not "
                "repeated, since that might bring back what was erased. Give a new write a new key."
            )
        if self._seen.digest != (self._erasure_digest() if self._seen.erased_something else self._digest):
            raise self.misuse()
        return True

    @property
    def has_key(self) -> bool:
        return self._key is not None

    @property
    def erased_something(self) -> bool:
        return self._seen is not None and self._seen.erased_something

    def result(self, view: View) -> Any:
        """What the earlier try recorded."""
        return None if self._seen is None else _restored(view, self._seen.result)

    def record(self, view: View, result: Any, *, logged: bool = False) -> None:
        """Commit a result with the view's write. `logged` says that the write added the latest receipt."""
        if self._key is None:
            return
        latest = view.txn.keyed.get(self._hash)
        if self._seen is not None and latest == KeyedWrite(None):  # an erasure came between two commits of this try
            return
        if latest != self._seen:
            raise Busy(f"A write with the key {self._key!r} was running already. Repeat this one to get its result.")
        erases = view.header.last(Change.ERASURE) == view.header.generation
        digest = self._erasure_digest() if erases else self._digest
        self._seen = KeyedWrite(digest, _stored(result), view.header.receipts if logged else None, erases)
        view.txn.keyed.put(self._hash, self._seen)

    def misuse(self) -> InvalidInput:
        return InvalidInput(f"The key {self._key!r} belongs to a write with other arguments. Give each its own key.")

    def _erasure_digest(self) -> bytes:
        """A hash of an erasure's arguments would confirm a guess at what was erased."""
        return _digest([self._key, self._action])


class _Repeated(Exception):
    """Rolls the transaction back, so that a retry does not even raise the generation."""


def once(use_case: Callable[Concatenate[Engine, P], T], key: str | None) -> Callable[Concatenate[Engine, P], T]:
    """A use case that is marked `@writes`, done only once for a key."""
    if key is None:
        return use_case
    on_view = inspect.unwrap(use_case)
    action = f"{on_view.__module__.rpartition('.')[2]}.{on_view.__name__}"

    def run(engine: Engine, /, *given: P.args, **named: P.kwargs) -> T:
        arguments, options = [listed(value) for value in given], listed(named)
        attempt = Attempt(key, action, arguments, options)
        try:
            with engine.write() as view:
                if attempt.was_stored(view):
                    result = attempt.result(view)
                    if attempt.erased_something and _finds_anything(lambda: on_view(view, *arguments, **options)):
                        raise attempt.misuse()
                    raise _Repeated
                receipts = view.header.receipts
                result = on_view(view, *arguments, **options)
                attempt.record(view, result, logged=view.header.receipts > receipts)
        except _Repeated:
            pass
        return result

    return run


def once_finished(engine: Engine, attempt: Attempt, job: Callable[[], T]) -> T:
    """For a job of many commits that resumes by itself: its key is committed at its end."""
    with engine.read() as view:
        if attempt.was_stored(view):
            return attempt.result(view)
    result = job()
    if attempt.has_key:
        with engine.write() as view:
            attempt.record(view, result)
    return result


def receipt_number(view: View, key: str) -> int | None:
    """The receipt of the write with a key, if it has one."""
    record = view.txn.keyed.get(_hash(key))
    return None if record is None else record.receipt


def cluster_set_of(view: View, key: str) -> int | None:
    """The cluster set that the write with a key changed, if any."""
    record = view.txn.log.get(receipt_number(view, key) or 0)
    changed = filter(None, map(view.txn.subjects.get, record.subjects if record else ()))
    return next((subject.number for subject in changed if subject.kind == subjects.CLUSTER_SET), None)


def erase(view: View, receipts: Collection[int], *, of_images: bool = False) -> None:
    """Leave only the key of each write that may have named what is being erased, so that no retry brings that back.

    Those are the writes of some receipts, those that returned a report, and for images the writes without a receipt.
    """
    for key, record in list(view.txn.keyed.items()):
        if record.receipt is None:
            names_it = of_images and not record.erased_something
        else:
            names_it = record.receipt in receipts or _is_report(record.result)
        if names_it and record.digest is not None:
            view.txn.keyed.put(key, KeyedWrite(None))


def _finds_anything(erasure: Callable[[], object]) -> bool:
    """An erasure that is tried again finds nothing to erase. Otherwise it has other arguments."""
    try:
        erasure()
    except NotFound:
        return False
    return True


def _hash(key: str) -> bytes:
    if not 0 < len(checks.text(key, "A key")) <= checks.MAX_NAME_LENGTH:
        raise InvalidInput(f"A key takes 1 to {checks.MAX_NAME_LENGTH} characters, not {len(key)}.")
    return hashed(key)


def listed(value: Any, depth: int = 2) -> Any:
    """An argument that can be read twice: once for its hash, and once by the write."""
    if isinstance(value, Mapping) and depth:
        return {name: listed(item, depth - 1) for name, item in value.items()}
    return list(value) if isinstance(value, Iterator) else value


def _digest(value: Any) -> bytes:
    try:
        return hashlib.blake2b(_packed(value), digest_size=16).digest()
    except (RecursionError, ValueError):
        raise InvalidInput("An argument nests too deeply.") from None


def _packed(value: Any) -> bytes:
    return msgpack.packb(_canonical(value), default=_canonical, unicode_errors="surrogatepass")


def _canonical(value: Any) -> Any:
    """One form for equal arguments. A stream is not read, so only its place counts."""
    if isinstance(value, Receipt):
        return value.id
    if value is None or isinstance(value, str | bytes | float) or (isinstance(value, int) and abs(value) < 1 << 63):
        return value
    if isinstance(value, Mapping):
        return ["mapping", sorted(_packed(name) + _packed(item) for name, item in value.items())]
    if isinstance(value, Set):
        return ["set", sorted(map(_packed, value))]
    if isinstance(value, list | tuple):
        return value if value and isinstance(value[0], float) else [_canonical(item) for item in value]
    if isinstance(value, np.generic):
        return _canonical(value.item())
    if isinstance(value, os.PathLike):
        return ["path", os.fspath(value)]
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):  # PIL images too
        array = np.ascontiguousarray(value)
        if array.dtype.kind not in "biuf":
            return _canonical(array.tolist())
        return [array.dtype.str, array.shape, hashlib.blake2b(array.reshape(-1).data).digest()]
    if isinstance(value, Iterator) or hasattr(value, "read"):
        return ["stream"]
    return _canonical(list(value)) if isinstance(value, Iterable) else ["other", str(value)]


def _stored(result: Any) -> Any:
    """A result as plain values. Of a receipt it keeps only the number, since the log has the rest."""
    if isinstance(result, Receipt):
        return {"receipt": result.id}
    if dataclasses.is_dataclass(result):
        return {"report": type(result).__name__, "fields": [_stored(value) for value in vars(result).values()]}
    if isinstance(result, Path):
        return {"path": os.fsencode(result)}
    if isinstance(result, str):
        return {"text": result.encode(errors="surrogatepass")} if not result.isascii() else result
    if isinstance(result, tuple):
        return {"tuple": [_stored(item) for item in result]}
    return [_stored(item) for item in result] if isinstance(result, list) else result


def _restored(view: View, stored: Any) -> Any:
    match stored:
        case {"receipt": number} if record := view.txn.log.get(number):
            return log.receipt(view, number, record)
        case {"report": name, "fields": fields}:
            return getattr(results, name)(*_restored(view, fields))
        case {"path": path}:
            return Path(os.fsdecode(path))
        case {"text": text}:
            return text.decode(errors="surrogatepass")
        case {"tuple": items}:
            return tuple(_restored(view, items))
        case list():
            return [_restored(view, item) for item in stored]
    return stored


def _is_report(stored: Any) -> bool:
    return isinstance(stored, dict) and "report" in stored
