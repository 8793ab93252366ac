"""From the names that people write for images to rows. A name that could mean two images means none."""

# Paths are bytes or text here, because pathlib would cost more than all the rest.
# ruff: noqa: PTH100, PTH111, PTH118

from __future__ import annotations

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mimsi_index.arrays import chunks
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import identity, paths
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.formats.headings import is_number
from mimsi_index.formats.statements import Match
from mimsi_index.store.ledger import PICTURES, SCENES, SEPARATOR, Ledger

REMOVED = "The image was removed from the index."
NOT_ADDED = "The file is not in the index. Add it first."
REPLACED = "Another picture has taken this path. Add the folder again first."
_UNKNOWN = "No image in the index has this id, path or file name."
_FEW = 1000  # up to this many paths are looked up one by one, and the index's other paths are not read
_ABSOLUTE = re.compile(r"(?:[A-Za-z]:)?[/\\]")
_NO_PATH = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_GROUPED = re.compile(r"\d{1,3}([,. \xa0'])\d{3}(?:\1\d{3})*")
_DIGITS_KEPT = 15  # by a spreadsheet


def holder(view: View, path: bytes, entry: Sequence[Any]) -> int | None:
    """The image now at a path, given its entry in the ledger."""
    return entry[1] if identity.stamp_at(path) in (None, entry[0]) else paths.row_of_path(view, identity.as_path(path))


def copy_of(view: View, path: bytes) -> int | None:
    """The image that has the same bytes as a file."""
    digest = identity.digest_at(path)
    return None if digest is None else view.txn.digests.get(digest)


class Names:
    """Tries a name as an id, as a path, as an id that became a number, and last as the ending of a path."""

    def __init__(self, view: View, *, find_files: bool = True) -> None:
        """Without `find_files`, a name is only compared with the stored paths, and never looked up on the disk."""
        self._view, self._find_files = view, find_files
        self._ledger = Ledger(view.txn, PICTURES)
        self._has_files = not (self._ledger.is_empty() and Ledger(view.txn, SCENES).is_empty())
        self._real_folder: Callable[[bytes], Any] = functools.cache(
            os.path.realpath if find_files else os.path.normpath
        )
        self._by_depth: dict[tuple[int, bool], dict[str, list[bytes]]] = {}

    def match(self, names: Sequence[str], base: Path) -> list[Match]:
        """A relative path starts from `base` or else from the working folder."""
        found: dict[str, Match] = {}
        pending = self._by_id({name: name for name in names}, found)
        pending = self._by_id({name: name.strip() for name in pending}, found)
        if self._has_files:
            bases = list(dict.fromkeys([os.path.abspath(base), os.path.abspath(os.curdir)]))
            bases = bases if self._find_files else [os.sep]
            many = len(pending) > _FEW
            found |= {name: own for name in pending if (own := self._by_path(_plain(name), bases, many)) is not None}
            pending = [name for name in pending if name not in found]
            root = _shared_depth([_plain(name) for name in pending])
            for name in pending:
                if (own := self._by_ending(_plain(name), root, bases)) is not None:
                    found[name] = own
        for name in pending:
            if name not in found:
                found[name] = self._by_number(name.strip()) if name.strip() else "The row names no image."
        live = self._view.live
        return [own if isinstance(own := found[name], str) or live[own] else REMOVED for name in names]

    def _by_id(self, spelled: dict[str, str], found: dict[str, Match]) -> list[str]:
        """Returns the names that are no id."""
        possible = {name: own for name, own in spelled.items() if _may_be_id(own)}
        rows = self._view.txn.ids.get_many(possible.values())
        found |= {name: row for name, row in zip(possible, rows, strict=True) if row is not None}
        return [name for name in spelled if name not in found]

    def _by_path(self, name: str, bases: list[str], many: bool) -> Match | None:
        for path in _places(name, bases):
            folder, _, file = path.rpartition(SEPARATOR)
            for stored in path, self._real_folder(folder + SEPARATOR) + SEPARATOR + file:
                if entry := self._files.get(stored) if many else self._ledger.get(stored):
                    return REPLACED if (row := holder(self._view, stored, entry)) is None else row
        return None

    def _by_ending(self, name: str, root: int, bases: list[str]) -> Match | None:
        """An absolute path is from another machine: what counts is the part below the root that all such share."""
        parts = [part for part in _folded(name).split("/") if part not in ("", ".", "..")]
        if _ABSOLUTE.match(name):
            parts = parts[max(min(root, len(parts) - 2), 0) :]
        if not parts:
            return None
        files, ending = self._endings(len(parts)), "/".join(parts)
        candidates = files.get(ending) or self._endings(len(parts), stems=True).get(ending) or []
        rows = {self._files[path][1]: path for path in candidates}
        if len(rows) > 1:
            first, second = map(os.fsdecode, list(rows.values())[:2])
            return f"It could be {first} or {second}. Give more of its path."
        here = next(filter(os.path.isfile, _places(name, bases)), None) if self._find_files else None
        if not rows:
            if parts[-1] in self._scene_names:
                return "It is a scene in tiles. Name each tile by its id."
            return None if here is None else NOT_ADDED
        ((row, path),) = rows.items()
        if here and copy_of(self._view, here) != row:
            return f"The file is not in the index, and differs from {os.fsdecode(path)}, which is."
        return row

    def _by_number(self, name: str) -> Match:
        """A spreadsheet makes 7 of "007", 1,234 or 1234.0 of "1234", and rounds what is longer than it can hold."""
        digits = re.sub(r"\D", "", name) if _GROUPED.fullmatch(name) else name
        readings = {Decimal(own.replace(",", ".")) for own in (name, digits) if _is_short_number(own)}
        if not readings:
            return _UNKNOWN
        rows = [row for number in readings for row in self._numbers.get(number, ())]
        if any(self._may_be_rounded(name, number) for number in readings):
            return "A spreadsheet has rounded this id. Format the column as text, and fill it in again."
        if len(rows) > 1:
            first, second = (record.id for record in self._view.records(rows[:2]))
            return f"As a number it could be {first!r} or {second!r}. Format the column as text, and fill it in again."
        return rows[0] if rows else _UNKNOWN

    def _may_be_rounded(self, name: str, number: Decimal) -> bool:
        """Whether a number shows fewer digits than ids of its size have."""
        shown = len(number.as_tuple().digits) if "e" in name.lower() else _DIGITS_KEPT
        return (
            shown <= number.adjusted()
            and number.adjusted() in self._magnitudes
            and not any(number.as_tuple().digits[shown:])
        )

    @functools.cached_property
    def _files(self) -> dict[bytes, Sequence[Any]]:
        return self._ledger.at_or_under(SEPARATOR)

    @functools.cached_property
    def _scene_names(self) -> set[str]:
        scenes = Ledger(self._view.txn, SCENES).at_or_under(SEPARATOR)
        return {_folded(os.fsdecode(path)).rpartition("/")[2] for path in scenes}

    def _endings(self, depth: int, *, stems: bool = False) -> dict[str, list[bytes]]:
        """The indexed files by their last `depth` parts, with or without the extension."""
        if (depth, stems) not in self._by_depth:
            files = self._by_depth[depth, stems] = defaultdict(list)
            for path in self._files:
                ending = "/".join(_folded(os.fsdecode(path)).rsplit("/", depth)[-depth:])
                files[ending.rpartition(".")[0] if stems else ending].append(path)
        return self._by_depth[depth, stems]

    @functools.cached_property
    def _numbers(self) -> dict[Decimal, list[int]]:
        """The images whose id, or else whose file's stem, is a number."""
        found: dict[Decimal, list[int]] = defaultdict(list)
        for rows in chunks(self._view.live_rows(), CHUNK):
            for row, record in zip(rows.tolist(), self._view.records(rows), strict=True):
                stem = identity.as_path(record.paths[0]).stem if record.paths and not record.window else ""
                if name := next(filter(_is_short_number, (record.id, stem)), None):
                    found[Decimal(name.strip().replace(",", "."))].append(row)
        return found

    @functools.cached_property
    def _magnitudes(self) -> set[int]:
        """Of the ids that are written out in full."""
        return {number.adjusted() for number in self._numbers if number.as_tuple().exponent == 0}


def _may_be_id(name: str) -> bool:
    return 0 < len(name.encode(errors="replace")) <= checks.MAX_ID_BYTES and not _SURROGATE.search(name)


def _is_short_number(text: str) -> bool:
    return is_number(text) and len(text.lower().partition("e")[2]) < 5


def _plain(name: str) -> str:
    name = name.strip()
    return unquote(name[7:]) if name.startswith("file://") else name


def _places(name: str, bases: list[str]) -> list[bytes]:
    """The absolute paths that a name may spell. A backslash is a separator, unless a file is really called so."""
    if not name or _NO_PATH.search(name):
        return []
    spellings = dict.fromkeys([os.path.expanduser(name), name.replace("\\", "/")])
    return [os.fsencode(os.path.normpath(os.path.join(base, own))) for own in spellings for base in bases]


def _folded(path: str) -> str:
    return (path if path.isascii() else unicodedata.normalize("NFC", path)).casefold().replace("\\", "/")


def _shared_depth(names: list[str]) -> int:
    """How many leading parts the absolute paths among some names have in common."""
    split = [list(filter(None, _folded(name).split("/"))) for name in names if _ABSOLUTE.match(name)]
    return len(os.path.commonprefix(split))  # noqa: RUF071 (of lists, so part by part)
