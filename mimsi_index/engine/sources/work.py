"""Decoding and encoding on a pool, with a bounded number of pictures under way, and committing in batches."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from mimsi_index import images
from mimsi_index.arrays import Features, Matrix
from mimsi_index.encoders import Encoder
from mimsi_index.engine.catalog.features import from_encodings
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.errors import InvalidInput, MimsiError, UnreadableImage
from mimsi_index.results import Progress

if TYPE_CHECKING:
    from mimsi_index.images import Source

T = TypeVar("T")

BATCH = 512
COMMIT_SECONDS = 2.0
_UPKEEP_SECONDS = 300.0
_TASKS_A_THREAD = 8  # results are taken in order, so one slow picture must not leave the other threads idle
_TASKS_ON_AN_EXECUTOR = 64
_BYTES_IN_FLIGHT = 512 << 20


@dataclass(frozen=True)
class Task:
    """One picture to read. With `describe`, its metadata is wanted; with `encode`, its vectors."""

    source: Source
    encode: bool = True
    describe: bool = False
    gps: bool = False


@dataclass(frozen=True)
class Result:
    """What a task asked for."""

    features: Features | None
    boxes: Matrix | None
    fingerprint: bytes | None
    metadata: dict[str, Any]


Outcome = Result | str | None  # text says why a picture cannot be used; None, that it needed no task


class Workers:
    """Runs tasks on this process's threads, or on the host's executor, whose workers are sent the files' bytes."""

    def __init__(
        self,
        engine: Engine,
        executor: Executor | None = None,
        threads: int | None = None,
        in_flight: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        engine.require_writable()
        for name, value in ("threads", threads), ("in_flight", in_flight):
            if value is not None and not (isinstance(value, int) and value >= 1):
                raise InvalidInput(f"{name} must be a whole number from 1 up, not {value!r}.")
        if not isinstance(executor, Executor | None):
            raise InvalidInput("executor must be a concurrent.futures.Executor; for dask, pass client.get_executor().")
        self._engine, self._executor, self._progress = engine, executor, progress
        self._threads = threads or engine.threads
        self._in_flight = in_flight or (_TASKS_ON_AN_EXECUTOR if executor else _TASKS_A_THREAD * self._threads)
        self._done = self._total = 0
        self._kept_up = time.monotonic()

    def advance(self, done: int = 0, expected: int = 0) -> None:
        """Count work for the progress callback."""
        self._done, self._total = self._done + done, self._total + expected
        if self._progress is not None:
            self._progress(self._done, max(self._done, self._total))

    def expect(self, more: int) -> None:
        """Count work that has turned up, without calling the host."""
        self._total += more

    def run(
        self,
        encoder: Encoder,
        items: Iterable[tuple[T, Task | str | None]],
        commit: Callable[[list[tuple[T, Outcome]]], None],
    ) -> None:
        """Commit every item with its outcome, in order. What has finished is kept if the rest is interrupted."""
        batch: list[tuple[T, Outcome]] = []
        committed = time.monotonic()
        try:
            with closing(self._outcomes(encoder, items)) as outcomes:
                for outcome in outcomes:
                    batch.append(outcome)
                    self.advance(1)
                    if len(batch) >= BATCH or time.monotonic() - committed >= COMMIT_SECONDS:
                        full, batch = batch, []
                        commit(full)
                        self._keep_up()
                        committed = time.monotonic()
        except InvalidInput:  # such as ids and pictures that turn out not to pair up
            batch = []
            raise
        except BrokenExecutor as error:
            raise MimsiError("A worker of the executor died. Finished work is kept; repeat the call.") from error
        finally:
            if batch:
                commit(batch)

    def _keep_up(self) -> None:
        """During a long call, or others would search ever more images by brute force."""
        if time.monotonic() - self._kept_up > _UPKEEP_SECONDS:
            upkeep.after_write(self._engine)
            self._kept_up = time.monotonic()

    def _outcomes(
        self, encoder: Encoder, items: Iterable[tuple[T, Task | str | None]]
    ) -> Generator[tuple[T, Outcome], None, None]:
        waiting: deque[tuple[T, Future[Result | str] | str | None, int]] = deque()
        tasks = weight = 0
        waiters = getattr(encoder, "batch_size", 1) - 1  # threads that only wait for a GPU, and so fill its batch

        def oldest() -> tuple[T, Outcome]:
            nonlocal tasks, weight
            item, work, size = waiting.popleft()
            tasks, weight = tasks - isinstance(work, Future), weight - size
            return item, work.result() if isinstance(work, Future) else work

        def must_take() -> bool:
            first = waiting[0][1]
            full = tasks >= self._in_flight or weight > _BYTES_IN_FLIGHT or len(waiting) > self._in_flight + BATCH
            return full or not isinstance(first, Future) or first.done()

        threads = self._threads + waiters
        with nullcontext(self._executor) if self._executor else ThreadPoolExecutor(threads, "mimsi") as pool:
            try:
                for item, task in items:
                    if self._executor and isinstance(task, Task):
                        task = _portable(task)
                    if isinstance(task, Task):
                        waiting.append((item, pool.submit(perform, encoder, task), _weight(task.source)))
                        tasks, weight = tasks + 1, weight + waiting[-1][2]
                    else:
                        waiting.append((item, task, 0))
                    while waiting and must_take():
                        yield oldest()
                while waiting:
                    yield oldest()
            finally:
                for _, work, _ in waiting:
                    if isinstance(work, Future):
                        work.cancel()


def perform(encoder: Encoder, task: Task) -> Result | str:
    """Runs on a worker. A fault of the picture comes back as text; a fault of the encoder is raised."""
    from mimsi_index.images.fingerprint import fingerprint

    try:
        picture = images.read(task.source, encoder.size, gps=task.gps, name="It")
    except UnreadableImage as error:
        return str(error)
    own_fingerprint = fingerprint(picture.image, picture.metadata if task.describe else None)
    features = boxes = None
    if task.encode:
        encoding = encoder.encode(picture.image)
        try:
            features, boxes = from_encodings([encoding], encoder.metric)
        except InvalidInput as error:
            return f"The encoder's output for it is unusable. {error}"
    return Result(features, boxes, own_fingerprint, picture.metadata if task.describe else {})


def joined(results: Sequence[Result]) -> tuple[Features, Matrix | None]:
    """The vectors of one or more results as one batch."""
    parts = [result.features for result in results if result.features is not None]
    shapes = {(part.vectors.shape[1], part.bags and part.bags.regions.shape[1]) for part in parts}
    widths = {part.middle.shape[1] for part in parts if part.middle is not None}
    if len(shapes) > 1 or len(widths) > 1:
        raise InvalidInput("The encoder gives vectors or bags of changing dimensions. They must not vary.")
    boxes = [result.boxes for result in results if result.boxes is not None]
    return Features.join(parts), np.concatenate(boxes) if len(boxes) == len(parts) else None


def task_for(source: Any, *, describe: bool = False, gps: bool = False) -> Task | str:
    """The task of encoding a host's picture, or why it cannot be read. The host may reuse or close it afterwards.

    Only a picture that comes from a file can be described.
    """
    from PIL.Image import Image

    from mimsi_index.images.formats import bytes_of, check_size
    from mimsi_index.images.quiet import reading

    if isinstance(source, str | os.PathLike):
        return Task(Path(source), describe=describe, gps=gps)
    try:
        with reading("It"):
            if isinstance(source, Image):
                check_size(*source.size)
                return Task(source.copy(), describe=describe and source.format is not None, gps=gps)
            if isinstance(source, np.ndarray):
                return Task(source.copy())
            return Task(bytes_of(source), describe=describe, gps=gps)
    except UnreadableImage as error:
        return str(error)


def _portable(task: Task) -> Task | str:
    from mimsi_index.images.formats import stream_of
    from mimsi_index.images.quiet import reading

    if not isinstance(task.source, Path):
        return task
    try:
        with reading("It"), stream_of(task.source) as stream:
            return Task(stream.read(), task.encode, task.describe, task.gps)
    except UnreadableImage as error:
        return str(error)


def _weight(source: Source) -> int:
    """Roughly the bytes that a picture takes while it waits."""
    if isinstance(source, bytes | np.ndarray):
        return len(source) if isinstance(source, bytes) else source.nbytes
    return 4 * getattr(source, "width", 0) * getattr(source, "height", 0)
