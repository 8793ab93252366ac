"""The files of an index folder, each written so that a crash leaves the old version or the new one."""

from __future__ import annotations

import errno
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lmdb

from mimsi_index.errors import Damaged, MimsiError, NotFound, StorageError
from mimsi_index.store import records
from mimsi_index.store.codec import Broken

POINTER = "mimsi.json"
WRITE_LOCK = "write.lock"
UPKEEP_LOCK = "upkeep.lock"
DATA = "data-"
SEARCH = "search-"
TRASH = "trash-"

_LOW_SPACE = 1 << 20
_FRESH_NAME = re.compile(f"({DATA}|{SEARCH}|{TRASH})[0-9a-f]{{12}}")


def fresh_name(prefix: str) -> str:
    return prefix + os.urandom(6).hex()


def is_index(folder: Path) -> bool:
    return os.path.lexists(folder / POINTER)


def is_generated(name: str) -> bool:
    """Whether `fresh_name` made a name. Nothing else in the folder may be deleted."""
    return _FRESH_NAME.fullmatch(name) is not None


def is_ours(name: str) -> bool:
    return name in (POINTER, WRITE_LOCK, UPKEEP_LOCK) or is_generated(name)


def read_pointer(pointer: str) -> bytes:
    """The pointer file's bytes. Every call reads them, so this avoids the cost of a file object."""
    try:
        descriptor = os.open(pointer, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        raise NotFound(
            f"{Path(pointer).parent} is not an index. Create one with `mimsi add` or Index.create."
        ) from None
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)


def data_directory(folder: Path, pointer: bytes) -> Path:
    try:
        content = json.loads(pointer)
        if content["format"] > records.FORMAT:
            raise too_new(folder)
        return folder / Path(content["data"]).name
    except (ValueError, KeyError, TypeError):
        raise Damaged(f"{folder / POINTER} is damaged. Restore the index from a backup.") from None


def pointer_format(pointer: bytes) -> int:
    """The header has the last word: it is ahead of the pointer file while a migration is unfinished."""
    return json.loads(pointer)["format"]


def live_directory(folder: Path) -> Path:
    return data_directory(folder, read_pointer(os.fspath(folder / POINTER)))


def too_new(folder: Path) -> StorageError:
    return StorageError(f"{folder} was written by a newer release than this one. Upgrade mimsi-index.")


def point_to(data: Path) -> None:
    """Make an LMDB directory the live one. It must be in today's format."""
    sync_directory(data)
    write_file(data.parent / POINTER, json.dumps({"format": records.FORMAT, "data": data.name}).encode())


def write_file(path: Path, content: bytes | memoryview) -> None:
    draft = path.with_name(fresh_name(TRASH))
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_directory(path.parent)


def copy_file(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("r+b") as file:
        os.fsync(file.fileno())


def sync_directory(directory: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def discard(path: Path) -> None:
    """Delete a file or directory. A directory is renamed first, so that nobody opens half of it."""
    if path.is_dir():
        shutil.rmtree(path.rename(path.with_name(fresh_name(TRASH))))
    else:
        path.unlink(missing_ok=True)


def require_space(folder: Path) -> None:
    """LMDB dies of SIGBUS if it creates its lock file on a full disk."""
    if shutil.disk_usage(folder).free < _LOW_SPACE:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (lmdb.Error, OSError) as error:
        raise explain(folder, error) from error


def explain(folder: Path, error: Exception) -> MimsiError:
    """A failure of the disk or of LMDB as one sentence with a remedy."""
    if isinstance(error, Broken):
        return Damaged(f"{folder} is damaged: a stored value fails its checksum. Run `mimsi verify` to learn which.")
    if isinstance(error, lmdb.CorruptedError | lmdb.InvalidError | lmdb.PageNotFoundError | lmdb.VersionMismatchError):
        return Damaged(f"The data file of {folder} is damaged. Restore the index from a backup.")
    code = error.code if isinstance(error, lmdb.Error) else getattr(error, "errno", None)
    if code in (errno.EACCES, errno.EPERM, errno.EROFS):
        return StorageError(
            f"{folder} cannot be written. If nothing else writes to it, read it with frozen=True (--frozen)."
        )
    if isinstance(error, lmdb.LockError):
        return StorageError(f"{folder} cannot be locked. Share an index only within one host and one pid namespace.")
    full = code in (errno.ENOSPC, errno.EDQUOT)
    if full or (folder.is_dir() and shutil.disk_usage(folder).free < _LOW_SPACE):  # LMDB calls a short write EIO
        return StorageError(f"The disk that holds {folder} is full. Free some space and try again; nothing was lost.")
    return StorageError(f"{folder} could not be read or written ({error}). Nothing was lost.")
