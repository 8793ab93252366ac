"""FAISS, with its thread count set for one call and safe after a fork."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def serial_faiss() -> Iterator[Any]:
    """The faiss module, held to the calling thread.

    Its OpenMP pool hangs in a forked child and fights numpy's BLAS pool, so callers bring their own threads.
    The setting belongs to the calling thread and is put back.
    """
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)
