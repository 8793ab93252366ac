"""Pictures that several threads encode at once, gathered into batches for a GPU. No thread is started for it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from mimsi_index.arrays import Matrix


class Batched:
    """Calls a model as if for one picture. Whichever caller finds it idle runs it for all those who wait.

    A short batch is padded. The device then always does the same sums, so company does not change a picture's vectors.
    """

    def __init__(self, model: Callable[..., list[Matrix]], size: int) -> None:
        self._model, self._size = model, size
        self._waiting: list[tuple[Matrix, Future[list[Matrix]]]] = []
        self._running = False
        self._changed = threading.Condition()

    def __call__(self, *, rows: Matrix) -> list[Matrix]:
        """From (1, n, bytes) rows, the model's outputs with a first axis of 1."""
        mine: Future[list[Matrix]] = Future()
        with self._changed:
            self._waiting.append((rows, mine))
        while True:
            with self._changed:
                self._changed.wait_for(lambda: mine.done() or not self._running)
                if mine.done():
                    return mine.result()
                batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
                self._running = True
            self._run(batch)

    def _run(self, batch: list[tuple[Matrix, Future[list[Matrix]]]]) -> None:
        try:
            inputs = [rows for rows, _ in batch]
            outputs = self._model(rows=np.concatenate(inputs + inputs[:1] * (self._size - len(batch))))
            for place, (_, result) in enumerate(batch):
                result.set_result([output[place : place + 1].copy() for output in outputs])
        except BaseException as error:
            for _, result in batch:
                if not result.done():
                    result.set_exception(error)
        finally:
            with self._changed:
                self._running = False
                self._changed.notify_all()
