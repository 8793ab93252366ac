"""The public `Index`: how one is created, opened and closed. Its other methods are in `interface`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from mimsi_index.arrays import Metric
from mimsi_index.encoders import Encoder
from mimsi_index.engine import checks
from mimsi_index.engine.snapshots import opening
from mimsi_index.engine.snapshots.engine import Options
from mimsi_index.interface.adding import Adding
from mimsi_index.interface.clustering import Clustering
from mimsi_index.interface.estimating import Estimating
from mimsi_index.interface.exchanging import Exchanging
from mimsi_index.interface.images import Images
from mimsi_index.interface.maintenance import Maintenance
from mimsi_index.interface.overview import Overview
from mimsi_index.interface.predicting import Predicting
from mimsi_index.interface.reviewing import Reviewing
from mimsi_index.interface.searching import Searching
from mimsi_index.interface.teaching import Teaching


class Index(
    Adding,
    Images,
    Searching,
    Overview,
    Teaching,
    Predicting,
    Estimating,
    Clustering,
    Reviewing,
    Exchanging,
    Maintenance,
):
    """A collection of images and what people have taught about them. Get one from `create` or `open`.

    Threads may share a handle, and processes an index. A call that returned is on disk.
    """

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        encoder: str | os.PathLike[str] | Encoder | None = None,
        *,
        metric: Metric | None = None,
        exist_ok: bool = False,
        threads: int | None = None,
        timeout: float = Options.timeout,
        loader: Callable[[str], Any] | None = None,
        encoder_options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Make an index in a new or empty folder; with `exist_ok`, open the one that is there.

        `encoder` is "siglip2" (the default), "siglip", "dinov2", "classic", "vectors", a checkpoint's hub name or
        folder, or an `Encoder`. `metric` is for "vectors". An existing index must match whichever of the two are
        given. The rest is as for `open`.
        """
        options = Options(False, False, threads, timeout, loader, checks.encoder_options(encoder_options))
        return cls(opening.create(path, options, encoder, metric, exist_ok))

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        encoder: str | os.PathLike[str] | Encoder | None = None,
        readonly: bool = False,
        frozen: bool = False,
        threads: int | None = None,
        timeout: float = Options.timeout,
        loader: Callable[[str], Any] | None = None,
        encoder_options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Open an index. Loads no model and recomputes nothing.

        Pass `encoder` if the index was built with your own. `frozen` reads without locks, from read-only media;
        nothing may write meanwhile. `threads` caps the cores that encoding uses. `timeout` is how many seconds a
        write waits for the lock before it raises `Busy`. `loader` gives the picture of an id that has no path.
        `encoder_options` are `model_dir`, `providers`, `precision`, `revision`, `detail` and `features`.
        """
        options = Options(readonly, frozen, threads, timeout, loader, checks.encoder_options(encoder_options))
        return cls(opening.connect(path, options, encoder))

    @property
    def path(self) -> Path:
        """The index's folder."""
        return self._engine.path

    @property
    def readonly(self) -> bool:
        """Whether this handle refuses to write."""
        return self._engine.readonly

    def close(self) -> None:
        """Release the handle. Everything is on disk already."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return True  # or `index or default` would pass over an empty one

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r})"
