"""The `exclude=` patterns of each folder, which hold for every later scan that reaches into it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import identity
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.errors import InvalidInput
from mimsi_index.images.patterns import Patterns
from mimsi_index.store.ledger import as_folder

MAX_PATTERNS, MAX_PATTERN_LENGTH, MAX_WILDCARDS = 200, 1000, 6

_SETTING = "exclude"  # in the header's settings: the patterns by folder, percent-encoded because paths are not text


class Exclusions:
    """Patterns that are `given` replace those of the `roots`. None leaves them as they are."""

    def __init__(self, engine: Engine, roots: Iterable[bytes], given: Any) -> None:
        self._engine = engine
        with engine.read() as view:
            self._stored = view.header.settings.get(_SETTING, {})
        encoded = [] if given is None else list(map(_encoded, _checked(given)))
        self._given = {} if given is None else dict.fromkeys(roots, encoded)
        patterns = {unquote_to_bytes(root): own for root, own in self._stored.items()} | self._given
        self._patterns = {
            as_folder(root): Patterns(root, (os.fsdecode(unquote_to_bytes(pattern)) for pattern in own))
            for root, own in patterns.items()
            if own
        }

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def cover(self, path: bytes) -> bool:
        folder = as_folder(path)
        while folder:
            if folder in self._patterns and self._patterns[folder].cover(path):
                return True
            folder = folder[: folder.rfind(folder[-1:], 0, -1) + 1]
        return False

    def remember(self) -> None:
        """Store the patterns given for folders. Writes only if they have changed."""
        given = {_encoded(root): own for root, own in self._given.items() if os.path.isdir(root)}  # noqa: PTH112
        if any(self._stored.get(root, []) != own for root, own in given.items()):
            with self._engine.write() as view:
                merged = view.header.settings.get(_SETTING, {}) | given
                view.header.settings = view.header.settings | {_SETTING: {k: own for k, own in merged.items() if own}}


def _encoded(text: str | bytes) -> str:
    return quote_from_bytes(os.fsencode(text), "/*? ")


def _checked(given: Any) -> list[str]:
    """A `Path`, and text that begins with `~/`, name one file or folder."""
    patterns = []
    for pattern in checks.several(given):
        if isinstance(pattern, os.PathLike) or (isinstance(pattern, str) and pattern.startswith("~/")):
            pattern = os.fsdecode(identity.canonical(pattern))
        if not isinstance(pattern, str) or not pattern.strip("/. "):
            raise InvalidInput(f'exclude takes patterns such as "Screenshots" or "*.gif", not {pattern!r:.60}.')
        if len(pattern) > MAX_PATTERN_LENGTH or pattern.replace("**", "*").count("*") > MAX_WILDCARDS:
            raise InvalidInput(f"A pattern has at most {MAX_PATTERN_LENGTH:,} characters and {MAX_WILDCARDS} stars.")
        patterns.append(pattern)
    if len(patterns) > MAX_PATTERNS:
        raise InvalidInput(f"exclude takes at most {MAX_PATTERNS} patterns, not {len(patterns):,}.")
    return patterns
