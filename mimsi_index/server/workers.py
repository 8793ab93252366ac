"""The threads that call the library, and the bounds on what may wait for them."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from mimsi_index.server.limits import Limits
from mimsi_index.server.operations import Lane

_THREADS = {Lane.READ: 8, Lane.PICTURE: 4, Lane.WRITE: 4, Lane.LONG: 4}


class Workers:
    """Only the event loop's thread may use this."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._pools = {lane: ThreadPoolExecutor(count, "mimsi-server") for lane, count in _THREADS.items()}
        self.pending = self._bytes = 0

    def submit(self, lane: Lane, call: Callable[[], Response]) -> Future[Response]:
        return self._pools[lane].submit(call)

    async def run(self, lane: Lane, call: Callable[[], Response]) -> Response:
        return await asyncio.wrap_future(self.submit(lane, call))

    def close(self) -> None:
        """Wait for the calls that have begun, and drop the others."""
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[bytes]:
        """The body of a request, which counts as pending until the block ends."""
        if self.pending >= self._limits.pending_requests:
            raise HTTPException(429, f"The server takes {self.pending:,} requests at a time. Send this one again.")
        self._check_size(int(request.headers.get("content-length", 0)))
        parts: list[bytes] = []
        size = 0
        self.pending += 1
        try:
            async for part in request.stream():
                parts.append(part)
                size += len(part)
                self._bytes += len(part)
                self._check_size(size)
                if self._bytes > self._limits.pending_bytes:
                    raise HTTPException(429, "The server is busy with other large requests. Send this one again.")
            body = b"".join(parts)
            parts.clear()
            yield body
        finally:
            self.pending -= 1
            self._bytes -= size

    def _check_size(self, size: int) -> None:
        if size > self._limits.request_bytes:
            raise HTTPException(413, f"A request may take {self._limits.request_bytes:,} bytes. Send less at a time.")
