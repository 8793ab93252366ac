"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mimsi_index.errors import InvalidInput, NotFound, StorageError
from mimsi_index.paths import expanded

PREFIX = ".mimsi-"  # of a draft's name


def named(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InvalidInput(f"A file is named by its path, not by {path!r}.")
    return expanded(path)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise NotFound(f"There is no file {path}.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


@contextmanager
def writing(path: Path, *, overwrite: bool, sync: bool = True) -> Iterator[BinaryIO]:
    """A draft that takes the place of `path`, and its permissions, if the block ends well."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f"{PREFIX}{os.urandom(6).hex()}")
    try:
        exists = target.exists()
        if exists and not target.is_file():
            raise InvalidInput(f"{path} is not a file. Name the file to write.")
        if exists and not overwrite:
            raise InvalidInput(f"{path} exists. Name a new file, or pass overwrite=True (--overwrite).")
        if exists and not os.access(target, os.W_OK):  # the rename would get round its protection
            raise StorageError(f"{path} is write-protected.")
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
        try:
            with file:
                yield file
                file.flush()
                if sync:
                    os.fsync(file.fileno())
            if exists:
                shutil.copymode(target, draft)
            draft.replace(target)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}.") from None


@contextmanager
def folder(path: Path) -> Iterator[Path]:
    """A draft folder that becomes `path`, which must be new or empty, if the block ends well."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not (target.is_dir() and not any(target.iterdir())):
            raise InvalidInput(f"{path} exists. Name a new or empty folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PREFIX, dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            draft.mkdir()
            yield draft
            if target.exists():
                target.rmdir()
            draft.rename(target)
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}.") from None
