"""How a file is known again: by its stamp, by the hash of its bytes, and by its looks."""

# pathlib takes no bytes.
# ruff: noqa: PTH100, PTH109, PTH111, PTH112, PTH116, PTH117, PTH118, PTH119, PTH120, PTH123

from __future__ import annotations

import functools
import hashlib
import os
import stat
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from mimsi_index.errors import InvalidInput, UnreadableImage
from mimsi_index.images.folders import split_stamp, stamp_of
from mimsi_index.store import ImageRecord, Transaction

_DIGEST_BYTES = 16
_ID_LETTERS = "bcdfghjkmnpqrstvwxz"  # no digit or vowel: an id never reads as a number, a date or a word
_ID_LENGTH = 10
_LOOK_SIZE = 128


def canonical(path: object) -> bytes:
    """The path that a named file or folder is stored under. A link to a file keeps its own name."""
    absolute = _absolute(path)
    if os.path.isdir(absolute) or not os.path.lexists(absolute):
        return os.path.realpath(absolute)
    return os.path.join(os.path.realpath(os.path.dirname(absolute)), os.path.basename(absolute))


def spellings(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """The paths that a file may be stored under: a scan resolves the links above its root, and none below."""
    if isinstance(path, PurePath) and not isinstance(path, Path) and path.is_absolute():
        yield os.path.normpath(os.fsencode(path))  # a pure path is taken as written, and the disk is not asked
        return
    absolute = _absolute(path)
    yield os.path.abspath(absolute)
    if os.path.realpath(absolute) != absolute:
        whole = Path(os.fsdecode(absolute))
        for root in (*whole.parents, whole):
            yield os.fsencode(Path(os.path.realpath(root), whole.relative_to(root)))
    for other in _unicode_forms(absolute):
        if other != absolute and stamp_at(other) == stamp_at(absolute):  # the same file, or both are gone
            yield os.path.abspath(other)


def composed(path: bytes) -> bytes:
    """A path in Unicode's composed form, to compare. macOS stores an accent apart from its letter."""
    return path if path.isascii() else _unicode_forms(path)[0]


def as_path(stored: bytes) -> Path:
    return Path(os.fsdecode(stored))


def printable(stored: bytes) -> str:
    """A path for a message: bytes that are not UTF-8 become escapes."""
    return stored.decode(errors="backslashreplace")


def stamp_at(path: bytes) -> bytes | None:
    """None if there is no file to read."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return stamp_of(status)
    return None


def has_stamp(path: bytes, listed: bytes) -> bool:
    """Whether a file is as it was when a scan listed it with this stamp. Its sidecars may have changed."""
    return stamp_at(path) == split_stamp(listed)[0]


def digest_of(path: bytes) -> bytes:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.digest()[:_DIGEST_BYTES]


def digest_at(path: bytes) -> bytes | None:
    """`digest_of`, remembered while the file stays as it is. None if it cannot be read."""
    with suppress(OSError):
        if stamp := stamp_at(path):
            return _remembered_digest(path, stamp)
    return None


def drop_digest(txn: Transaction, record: ImageRecord, row: int) -> None:
    """An edited image no longer answers to its old bytes."""
    if record.digest is not None and txn.digests.get(record.digest) == row:
        txn.digests.delete(record.digest)


def derived(digest: bytes, *parts: int) -> bytes:
    return hashlib.sha256(digest + repr(parts).encode()).digest()[:_DIGEST_BYTES]


def fresh_id(digest: bytes, taken: Callable[[str], bool]) -> str:
    """An id that follows from the content, so that two indexes of the same files agree."""
    number, base = int.from_bytes(digest), len(_ID_LETTERS)
    name = "".join(_ID_LETTERS[number // base**place % base] for place in range(_ID_LENGTH))
    return fresh_id(derived(digest), taken) if taken(name) else name


def shows(path: bytes, known: bytes | None) -> bool:
    """Whether a file recognisably shows the picture with this fingerprint."""
    from mimsi_index.images import read
    from mimsi_index.images.fingerprint import fingerprint, same_picture

    try:
        picture = read(os.fsdecode(path), _LOOK_SIZE)
    except UnreadableImage:
        return False
    return known is not None and same_picture(known, fingerprint(picture.image, picture.metadata))


@functools.lru_cache(maxsize=256)
def _remembered_digest(path: bytes, _stamp: bytes) -> bytes:
    return digest_of(path)


def _unicode_forms(path: bytes) -> list[bytes]:
    return [os.fsencode(unicodedata.normalize(form, os.fsdecode(path))) for form in ("NFC", "NFD")]


def _as_on_disk(path: bytes) -> bytes:
    """The path with each of its names in the Unicode form that exists."""
    if path.isascii() or os.path.lexists(path):
        return path
    found = b""
    for part in map(os.fsencode, as_path(path).parts):
        forms = [os.path.join(found, name) for name in (part, *_unicode_forms(part))]
        found = next(filter(os.path.lexists, forms), forms[0])
    return found


def _absolute(path: object) -> bytes:
    if isinstance(path, str | os.PathLike):
        with suppress(ValueError):
            if (given := os.fsencode(path)) and b"\0" not in given:
                expanded = os.path.expanduser(given)
                return _as_on_disk(expanded if os.path.isabs(expanded) else os.path.join(os.getcwdb(), expanded))
    raise InvalidInput(f"A file or folder is named by its path, not by {path!r:.60}.")
