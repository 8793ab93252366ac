"""Processes that search by a vector or an indexed example, since one Python process can use little more than one core.

Such a search needs no model, so a process costs little memory: it maps the same files as the server.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from starlette.responses import Response

from mimsi_index import Index
from mimsi_index.server.routes import OPERATIONS
from mimsi_index.server.served import Served

_QUERY = OPERATIONS["query"]
_NEEDING_NO_MODEL = {"like", "k", "where", "offset", "min_score", "unjudged", "group_by", "per_group"}
_CROWD = 4  # the processes start once this many searches are pending
_LENGTH_BYTES = 8
_PROGRAM = f"from {__name__} import answer_searches; answer_searches()"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Searchers:
    """Only the event loop's thread may use this."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._running: list[asyncio.Task[None]] = []
        self._ready: dict[asyncio.StreamWriter, deque[asyncio.Future[Response | None]]] = {}

    async def answer(self, served: Served, method: str, given: Mapping[str, Any], pending: int) -> Response | None:
        """None if the call is not for these processes, or none is ready. The server then makes it itself."""
        is_plain = given.keys() <= _NEEDING_NO_MODEL and isinstance(given.get("like"), np.ndarray | str | int)
        if method != _QUERY.path or not is_plain:
            return None
        if not self._running and pending >= _CROWD:
            self._running = [asyncio.create_task(self._run_process()) for _ in range(self._count)]
        if not self._ready:
            return None
        pipe, waiting = min(self._ready.items(), key=lambda item: len(item[1]))
        waiting.append(reply := asyncio.get_running_loop().create_future())
        pipe.write(_framed((served.name, os.fspath(served.index.path), given)))
        return await reply

    async def close(self) -> None:
        self._count = 0
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _run_process(self) -> None:
        """A process that dies is not replaced, and the server answers the searches that it held."""
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        variables = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
        process = await asyncio.create_subprocess_exec(sys.executable, "-P", "-c", _PROGRAM, env=variables, **pipes)  # type: ignore[arg-type]
        assert process.stdin and process.stdout
        waiting: deque[asyncio.Future[Response | None]] = deque()
        try:
            await _read(process.stdout)
            self._ready[process.stdin] = waiting
            while True:
                status, body = await _read(process.stdout)
                is_good = status == 200  # the server meets any error again, and can tell it better
                _settle(waiting.popleft(), Response(body, media_type="application/json") if is_good else None)
        except asyncio.IncompleteReadError:
            pass
        finally:
            self._ready.pop(process.stdin, None)
            for reply in waiting:
                _settle(reply, None)
            process.stdin.close()
            with suppress(OSError):
                await process.communicate()


def answer_searches() -> None:
    """The program of one process. It ends with its input, and so with the server, even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    indexes: dict[str, Served] = {}
    with suppress(BrokenPipeError):
        _write(replies, "ready")
        while length := int.from_bytes(requests.read(_LENGTH_BYTES)):
            name, path, given = pickle.loads(requests.read(length))
            if name not in indexes:
                indexes[name] = Served(name, Index.open(path, readonly=True))
            response = _QUERY.run(indexes[name], given)
            _write(replies, (response.status_code, response.body))


def _settle(reply: asyncio.Future[Response | None], response: Response | None) -> None:
    if not reply.cancelled():
        reply.set_result(response)


def _framed(message: object) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(content).to_bytes(_LENGTH_BYTES) + content


def _write(pipe: BinaryIO, message: object) -> None:
    pipe.write(_framed(message))
    pipe.flush()


async def _read(pipe: asyncio.StreamReader) -> Any:
    return pickle.loads(await pipe.readexactly(int.from_bytes(await pipe.readexactly(_LENGTH_BYTES))))
