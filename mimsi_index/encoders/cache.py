"""Built models: one copy a machine in the user's cache folder, and one loaded copy a process."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mimsi_index.errors import MimsiError, ModelUnavailable

TOWER, POOL = "tower.onnx", "pool.onnx"

T = TypeVar("T")

_loaded: dict[Hashable, Any] = {}
_loading: dict[Hashable, threading.Lock] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loading.clear)  # the thread that holds a lock does not exist in the child


def shared(key: Hashable, load: Callable[[], T]) -> T:
    """What `load` returned the first time that this process asked for the key."""
    if key not in _loaded:
        with _loading.setdefault(key, threading.Lock()):
            if key not in _loaded:
                _loaded[key] = load()
    return _loaded[key]


def opened(name: str, build: Callable[[Path], None], load: Callable[[Path], T]) -> T:
    """`load` the named folder of the cache, after `build` has filled it if it is missing or does not load."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("MIMSI_CACHE") or user_cache_path("mimsi-index")).expanduser() / "models" / name
    with suppress(Exception):
        return load(folder)
    try:
        return _rebuilt(folder, build, load)
    except MimsiError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise ModelUnavailable(
            f"The model cannot be prepared in {folder.parent} ({reason}); "
            "if that folder is full or read-only, set MIMSI_CACHE to another."
        ) from error


def _rebuilt(folder: Path, build: Callable[[Path], None], load: Callable[[Path], T]) -> T:
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        try:
            return load(folder)  # another process may have built it while this one waited
        except ModelUnavailable:
            raise
        except Exception:
            pass
        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            build(partial)
            for path in partial.iterdir():
                path.chmod(partial.stat().st_mode & 0o666)  # onnx writes weights for their owner alone
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return load(folder)
