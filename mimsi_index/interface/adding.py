"""Adding pictures from files and from memory, finding tiles and frames, and encoding everything anew."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import tiles
from mimsi_index.engine.judgments.retries import Attempt, listed, once_finished
from mimsi_index.interface.handle import Handle

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from mimsi_index.encoders import Encoder
    from mimsi_index.images import Source
    from mimsi_index.images.tiling import Tiling
    from mimsi_index.interface.images import Metadata, OnExisting
    from mimsi_index.results import AddReport, Id, Progress, ReencodeReport

FilePath = str | os.PathLike[str]


class Adding(Handle):
    def add(
        self,
        *paths: FilePath | Iterable[FilePath],
        metadata: Metadata = None,
        exclude: FilePath | Iterable[FilePath] | None = None,
        prune: bool = False,
        gps: bool = False,
        tiles: Tiling | int | None = None,
        value_range: tuple[float, float] | None = None,
        progress: Progress | None = None,
        threads: int | None = None,
        executor: Executor | None = None,
        in_flight: int | None = None,
        key: str | None = None,
    ) -> AddReport:
        """Add pictures, films and folders, or rescan known ones. Only new and changed files are encoded.

        A film gives its distinct frames. A picture and its RAW file or its live clip are one image. `exclude` takes
        patterns such as "Screenshots" or "*.gif", which are remembered for the named folders until others are given.

        A file that cannot be used is listed in the report's `skipped`. An interrupted call keeps what it finished.
        `metadata`, one mapping or one a path, is merged into that of every image found. `prune` removes the images
        whose files are gone. `gps` reads positions from EXIF. `tiles` cuts each file into tiles, and `value_range`
        gives the values that scenes of more than 8 bits show as black and as white.

        Pictures are encoded on `threads` threads, or else on `executor`, at most `in_flight` at a time.
        """
        from mimsi_index.engine.sources import adding, work

        workers = work.Workers(self._engine, executor, threads, in_flight, progress)
        paths, metadata, exclude = tuple(map(listed, paths)), listed(metadata), listed(exclude)
        return once_finished(
            self._engine,
            Attempt(key, "add", paths, metadata, exclude, prune, gps, tiles, value_range),
            lambda: adding.add(
                self._engine,
                workers,
                paths,
                metadata,
                exclude=exclude,
                prune=prune,
                gps=bool(gps),
                tiling=tiles,
                value_range=value_range,
            ),
        )

    def add_images(
        self,
        ids: Id | Iterable[Id],
        images: Source | Iterable[Source],
        metadata: Metadata = None,
        *,
        on_existing: OnExisting = "replace",
        gps: bool = False,
        progress: Progress | None = None,
        threads: int | None = None,
        executor: Executor | None = None,
        in_flight: int | None = None,
        key: str | None = None,
    ) -> AddReport:
        """Add pictures under your own ids: bytes, binary files, PIL images, arrays or paths, or a generator of them.

        No path is stored. A picture that comes from a file gets its `photo.` metadata, and `metadata` overrides that.
        A known id gets the new vectors and keeps its judgments. An unreadable picture is listed by id in the
        report's `skipped`; if all are unreadable, `UnreadableImage` is raised. The rest is as for `add`.
        """
        from mimsi_index.engine.sources import in_memory, work

        workers = work.Workers(self._engine, executor, threads, in_flight, progress)
        return in_memory.add_images(self._engine, workers, ids, images, metadata, on_existing, bool(gps), key)

    def reencode(
        self,
        encoder: str | os.PathLike[str] | Encoder,
        *,
        encoder_options: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        threads: int | None = None,
        executor: Executor | None = None,
        in_flight: int | None = None,
        key: str | None = None,
    ) -> ReencodeReport:
        """Move the index to another encoder, keeping every id and judgment.

        The old vectors serve until all new ones are stored, and an interrupted call resumes. An image whose picture
        is out of reach leaves the index, and returns with its judgments when it is added again.
        """
        from mimsi_index.engine.sources import reencoding, work

        workers = work.Workers(self._engine, executor, threads, in_flight, progress)
        return once_finished(
            self._engine,
            Attempt(key, "reencode", getattr(encoder, "identity", encoder), encoder_options),
            lambda: reencoding.reencode(self._engine, workers, encoder, checks.encoder_options(encoder_options)),
        )

    def frames(self, film: FilePath) -> list[str]:
        """The ids of a film's frames, in order. Each has its time in seconds as the metadata `frame.time`."""
        return tiles.frame_ids(self._engine, film)

    def scenes(self) -> list[Path]:
        """The files that are in the index as tiles."""
        return tiles.list_scenes(self._engine)

    def scene_size(self, scene: FilePath) -> tuple[int, int]:
        """A scene's width and height in pixels."""
        return tiles.scene_size(self._engine, scene)

    def tiles(self, scene: FilePath) -> list[str]:
        """The ids of a scene's tiles, row by row from the top left."""
        return tiles.ids(self._engine, scene)

    def tiles_at(self, scene: FilePath, x: float, y: float, *, on_map: bool = False) -> list[str]:
        """The ids of the tiles that hold a point, the one with the nearest centre first.

        The point is in pixels from the top left or, with `on_map`, in a GeoTIFF's own coordinates.
        """
        return tiles.ids_at(self._engine, scene, x, y, on_map)
