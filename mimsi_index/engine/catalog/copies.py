"""Which path to show for an image that has several, because its file has copies."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import fields, identity
from mimsi_index.images import kinds
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import as_folder


def without_companions(record: ImageRecord) -> list[bytes]:
    """The paths of a picture and of its copies. Its RAW file or live clip is no copy of it."""
    if not record.companions:
        return record.paths
    return [path for path in record.paths if not kinds.is_companion(path)] or record.paths[:1]


def path_chooser(where: Any) -> Callable[[ImageRecord], bytes | None]:
    """A function that gives a record's path: the one that a checked filter names, or else its first, or else None."""
    paths_of = paths_chooser(where)
    return lambda record: next(iter(paths_of(record)), None)


def paths_chooser(where: Any) -> Callable[[ImageRecord], list[bytes]]:
    """A function that gives those of a record's paths that a checked filter names, or else all of them."""
    conditions = list(_named_paths(where or {}, negated=False))

    def conditions_met(path: bytes) -> int:
        return sum(as_folder(identity.composed(path)).startswith(prefixes) for prefixes in conditions)

    def choose(record: ImageRecord) -> list[bytes]:
        if len(record.paths) < 2 or not conditions:
            return record.paths
        most = max(map(conditions_met, record.paths))
        return [path for path in record.paths if conditions_met(path) == most]

    return choose


def _named_paths(where: Mapping[str, Any], *, negated: bool) -> Iterator[tuple[bytes, ...]]:
    """For each condition that asks for files or folders, their paths, each ending in a separator."""
    for key, value in where.items():
        if key in ("$and", "$or"):
            for part in value:
                yield from _named_paths(part, negated=negated)
        elif key == "$not":
            yield from _named_paths(value, negated=not negated)
        elif key in (fields.FOLDER, fields.SCENE, fields.FILM, "$id") and not negated:
            paths = [item for item in checks.several(value) if key != "$id" or isinstance(item, os.PathLike)]
            yield tuple(map(as_folder, fields.comparable_paths(paths, key)))
