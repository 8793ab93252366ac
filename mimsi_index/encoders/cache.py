"""Built models: one copy a machine in the user's cache folder, and one loaded copy a process."""

from __future__ import annotations

import mmap
import os
import shutil
import zipfile
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from platformdirs import user_cache_path
from xxhash import xxh3_128

from mimsi_index.arrays import Matrix
from mimsi_index.errors import ModelUnavailable
from mimsi_index.paths import expanded

TOWER, POOL, PROBE = "tower.onnx", "pool.onnx", "probe.onnx"
CHECKED_BY_READER = ".rows"  # the suffix of a large file, of which the checksum covers only the size and the start
_CHECKSUM = "checksum"

T = TypeVar("T")
Builder = Callable[[Path], None]

_loaded: dict[Hashable, Any] = {}
_loading: dict[Hashable, Future[Any]] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loading.clear)  # the thread that is loading does not exist in the child


def shared(key: Hashable, load: Callable[[], T]) -> T:
    """What `load` returned the first time that this process asked for the key.

    Threads that wait for a load share its failure too, or each would sit through a download of its own.
    """
    if key in _loaded:
        return _loaded[key]
    mine: Future[T] = Future()
    attempt = _loading.setdefault(key, mine)
    if attempt is mine:
        try:
            if key not in _loaded:
                _loaded[key] = load()
            mine.set_result(_loaded[key])
        except BaseException as error:
            mine.set_exception(error)
        finally:
            del _loading[key]
    return attempt.result()


def models_folder() -> Path:
    return expanded(os.environ.get("MIMSI_CACHE") or user_cache_path("mimsi-index")) / "models"


def built(model: str, part: str, builders: Mapping[str, Builder]) -> Path:
    """The sound folder of one part of a model. If that needs building, so are all the parts that do."""
    folder = models_folder() / model
    if _is_sound(folder / part):
        return folder / part
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            for name, builder in builders.items():
                if not _is_sound(folder / name):  # another process may have built it while this one waited
                    _build(folder / name, builder)
    except OSError as error:
        raise ModelUnavailable(
            f"The model cannot be written to {folder.parent} ({error.strerror or error}); "
            "make room there, or set MIMSI_CACHE to another folder."
        ) from error
    return folder / part


def remembered(folder: Path, key: str, compute: Callable[[], Matrix]) -> Matrix:
    """An array that is computed once for a built part, and kept in its folder if that can be written."""
    path = folder / f".{xxh3_128(key.encode()).hexdigest()}.npz"
    with suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile), np.load(path) as stored:
        return stored["values"]  # the archive's checksum shows a file that is damaged or half written
    values = compute()
    with suppress(OSError):
        np.savez(path, values=values)
    return values


def discarded(folder: Path) -> ModelUnavailable:
    """Have a part that was found damaged built again at its next use. Returns the error to raise."""
    with suppress(OSError):
        (folder / _CHECKSUM).unlink()
    _loaded.clear()
    return ModelUnavailable(f"The built model in {folder} is damaged; try again, which builds it anew.")


def _build(folder: Path, builder: Builder) -> None:
    """Nothing is synced: after a power cut the checksum fails, and the part is built again."""
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        builder(partial)
        (partial / _CHECKSUM).write_bytes(_checksum(partial))
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_sound(folder: Path) -> bool:
    """onnxruntime would load damaged weights without complaint, and their vectors would stay in an index."""
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except (OSError, ValueError):  # an empty file cannot be mapped
        return False


def _checksum(folder: Path) -> bytes:
    digest = xxh3_128()
    for path in sorted(folder.glob("[!.]*.*")):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            digest.update(b"%d %b" % (len(content), content[:4096]) if path.suffix == CHECKED_BY_READER else content)
    return digest.hexdigest().encode()
