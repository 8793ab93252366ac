"""The one cache: values that are computed from a snapshot, and declare what they depend on.

    @derived(depends_on=[RECORDS])
    def albums(view: View, owner: str) -> list[str]: ...

A *dependency* is a function of the view and the value's arguments. It returns a number that changes whenever the
thing it stands for does. A value is only ever handed to a snapshot in which all its dependencies have the numbers
that they had when it was computed, so no thread can be given the result of another's newer snapshot.
"""

from __future__ import annotations

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from xxhash import xxh3_128_hexdigest

from mimsi_index.store import Change, Header, Subject, Transaction

P = ParamSpec("P")
V = TypeVar("V")
Dependency = Callable[..., int]


class Cache:
    """A handle's memory. For each derived function it holds the most recently used values, each with its version."""

    def __init__(self, owner: Hashable) -> None:
        self.owner = owner
        self._lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        """Let go of mapped files now, even if a traceback still holds a view. Takes no lock, so a forked child may."""
        self._values: dict[object, OrderedDict[Hashable, tuple[Version, Any]]] = defaultdict(OrderedDict)

    def get(self, function: object, key: Hashable) -> tuple[Version | None, Any]:
        with self._lock:
            values = self._values[function]
            if key not in values:
                return None, None
            values.move_to_end(key)
            return values[key]

    def put(self, function: object, key: Hashable, version: Version, value: Any, room: int) -> None:
        with self._lock:
            values = self._values[function]
            values[key] = version, value
            values.move_to_end(key)
            if len(values) > room:
                values.popitem(last=False)


class Snapshot(Protocol):
    """What the cache needs of a `View`."""

    txn: Transaction
    header: Header
    cache: Cache
    writing: bool
    to_store: dict[Hashable, Callable[[Transaction], None]]


S = TypeVar("S", bound=Snapshot)


def _last(change: Change) -> Dependency:
    return lambda view, *_: view.header.last(change)


VECTORS, RECORDS, SUBJECTS, REWRITES, ERASURES = map(_last, Change)
REFRESHES: Dependency = lambda view, *_: view.header.epoch  # noqa: E731
LINKS: Dependency = lambda view, *_: view.header.linked_at  # noqa: E731
SUBJECT: Dependency = lambda _, subject, *__: subject.changed_at  # noqa: E731 (of the value's first argument)


@dataclass(frozen=True)
class Version:
    """The snapshot that a value was computed in: its generation, and its numbers for the value's dependencies."""

    generation: int
    depended_on: list[int]
    followed: list[int]

    def equals(self, other: Version) -> bool:
        return self.depended_on == other.depended_on and self.followed == other.followed

    def precedes(self, other: Version) -> bool:
        no_later = all(own <= later for own, later in zip(self.followed, other.followed, strict=False))
        return self.depended_on == other.depended_on and self.generation <= other.generation and no_later


@dataclass(frozen=True)
class Earlier(Generic[V]):
    """A value as it was in an earlier generation."""

    value: V
    generation: int


class Derived(Generic[S, P, V]):
    """A function of a snapshot whose results are remembered. Made by `derived`. Treat its results as read-only."""

    def __init__(
        self,
        compute: Callable[Concatenate[S, P], V],
        depends_on: Sequence[Dependency],
        follows: Sequence[Dependency],
        stored: type | None,
        room: int,
    ) -> None:
        self._compute, self._follows = compute, follows
        self._depends_on = [*depends_on, ERASURES] if stored else depends_on  # or erased data could be stored again
        self._stored, self._room = stored, room
        self.__doc__ = compute.__doc__

    def __call__(self, view: S, *arguments: P.args, **options: P.kwargs) -> V:
        value = self.known(view, *arguments, **options)
        if value is None:
            value = self.put(view, self._compute(view, *arguments, **options), *arguments, **options)
        return value

    def known(self, view: S, *arguments: P.args, **_: P.kwargs) -> V | None:
        """The value for this snapshot, if it needs no computing."""
        key, wanted = _key(arguments), self._version(view, arguments)
        version, value = view.cache.get(self, key)
        if version is not None and version.equals(wanted):
            return value
        version = self._stored_version(view, key)
        return self._load(view, key, version) if version is not None and version.equals(wanted) else None

    def earlier(self, view: S, *arguments: P.args, **_: P.kwargs) -> Earlier[V] | None:
        """The latest value that is no newer than the snapshot, and differs from it only in what it `follows`."""
        key, now = _key(arguments), self._version(view, arguments)
        version, value = view.cache.get(self, key)
        found = Earlier(value, version.generation) if version is not None and version.precedes(now) else None
        version = self._stored_version(view, key)
        is_later = version is not None and (found is None or version.generation > found.generation)
        if version is not None and is_later and version.precedes(now):
            value = self._load(view, key, version)
            found = found if value is None else Earlier(value, version.generation)
        return found

    def put(self, view: S, value: V, *arguments: P.args, **_: P.kwargs) -> V:
        """Make a value that was computed from this snapshot the one to use. For callers that compute many at once."""
        key, version = _key(arguments), self._version(view, arguments)
        if self._stored is not None and value is not None and value is not view.cache.get(self, key)[1]:
            name = self._name(key)

            def store(txn: Transaction) -> None:
                txn.derived.put(name, value)
                txn.derived.put(name + " version", version)

            view.to_store[self, key] = store
        self._remember(view, key, version, value)
        return value

    def _version(self, view: S, arguments: tuple[Any, ...]) -> Version:
        return Version(
            view.header.generation,
            [dependency(view, *arguments) for dependency in self._depends_on],
            [dependency(view, *arguments) for dependency in self._follows],
        )

    def _remember(self, view: S, key: Hashable, version: Version, value: V) -> None:
        if not view.writing:  # a write may still fail, and its generation then goes to another
            view.cache.put(self, key, version, value, self._room)

    def _stored_version(self, view: S, key: Hashable) -> Version | None:
        return None if self._stored is None else view.txn.derived.get(Version, self._name(key) + " version")

    def _load(self, view: S, key: Hashable, version: Version) -> V | None:
        assert self._stored is not None
        value: V | None = view.txn.derived.get(self._stored, self._name(key))
        if value is not None:
            self._remember(view, key, version, value)
        return value

    def _name(self, key: Hashable) -> str:
        assert self._stored is not None
        return f"{self._stored.__name__} {xxh3_128_hexdigest(repr(key).encode())}"


def derived(
    depends_on: Sequence[Dependency] = (),
    follows: Sequence[Dependency] = (),
    stored: type | None = None,
    room: int = 1024,
) -> Callable[[Callable[Concatenate[S, P], V]], Derived[S, P, V]]:
    """Remember the results of `function(view, *arguments)`. Arguments are positional, and hashable or a `Subject`.

    A change in `depends_on` makes a value useless. A change in `follows` makes it stale too, but the function may
    then start from its own `earlier` value, or return that very object if it still holds. The numbers of such a
    dependency must only grow. `stored` is the dataclass of a value that other processes should find in the store;
    a refresh or an erasure drops it. A handle remembers `room` values of one function. None is never remembered.
    """
    return lambda function: Derived(function, depends_on, follows, stored, room)


def _key(arguments: tuple[Any, ...]) -> Hashable:
    return tuple([value.number if isinstance(value, Subject) else value for value in arguments])
