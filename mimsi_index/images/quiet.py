"""Keeps the decoders' complaints off the host's console, and gives their errors one type."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from mimsi_index.errors import MimsiError, UnreadableImage

T = TypeVar("T")

_LOGGERS = ("tifffile", "imagecodecs", "PIL.TiffImagePlugin")


class _DecodingThread(threading.local):
    """Stands in for a warning filter's pattern and for a logging filter, and acts only on a thread that decodes."""

    depth = 0

    def match(self, _message: str) -> bool:
        return self.depth > 0

    def filter(self, _record: logging.LogRecord) -> bool:
        return self.depth == 0


_thread = _DecodingThread()


def each_reading(name: str, items: Iterator[T]) -> Iterator[T]:
    """Takes each item under `reading`, and leaves the code that uses it outside."""
    while True:
        with reading(name):
            item = next(items, None)
        if item is None:
            return
        yield item


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Silence this thread's warnings, and turn whatever a decoder raises into `UnreadableImage` naming `name`.

    `warnings.catch_warnings` would swap the filters of every thread, and leave them swapped when two calls overlap.
    """
    entries: list[tuple[Any, Any]] = [(warnings.filters, ("ignore", _thread, Warning, None, 0))]
    entries += [(logging.getLogger(logger).filters, _thread) for logger in _LOGGERS]
    for filters, entry in entries:
        filters.insert(0, entry)
    _thread.depth += 1
    try:
        yield
    except MimsiError:
        raise
    except Exception as error:  # damaged files raise OSError, SyntaxError, RuntimeError, struct.error and more
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise UnreadableImage(f"{name} cannot be read: {cause.splitlines()[0].rstrip('.')}.") from error
    finally:
        _thread.depth -= 1
        for filters, entry in entries:
            with suppress(ValueError):  # the host may have reset its filters meanwhile
                filters.remove(entry)
