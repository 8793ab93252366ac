"""Clients that each send one request after another over one connection, and cost the shared cores little."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import httptools


class Exchange(NamedTuple):
    label: Any
    status: int
    body: bytes
    seconds: float


@dataclass(frozen=True)
class Request:
    """Encoded ahead of time. `label` comes back with the reply."""

    label: Any
    content: bytes

    @classmethod
    def post(cls, label: Any, path: str, body: Any, token: str) -> Request:
        text = json.dumps(body, separators=(",", ":"))
        headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
        return cls(label, f"POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())


class _Client(asyncio.Protocol):
    def __init__(self, requests: Iterator[Request], deadline: float, exchanges: list[Exchange]) -> None:
        self._requests, self._deadline, self._exchanges = requests, deadline, exchanges
        self._parser = httptools.HttpResponseParser(self)
        self._waiting = False
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._send()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self._note(self._parser.get_status_code())
        self._send()

    def connection_lost(self, _error: Exception | None) -> None:
        if self._waiting:
            self._note(0)
        self.finished.set_result(None)

    def _note(self, status: int) -> None:
        self._waiting = False
        self._exchanges.append(Exchange(self._label, status, self._body, time.perf_counter() - self._sent))

    def _send(self) -> None:
        request = next(self._requests, None) if time.perf_counter() < self._deadline else None
        if request is None:
            return self._transport.close()
        self._label, self._body, self._sent, self._waiting = request.label, b"", time.perf_counter(), True
        self._transport.write(request.content)


def run(port: int, requests: Iterator[Request], clients: int, seconds: float) -> list[Exchange]:
    """Until the time or the requests run out. A dropped connection counts as a reply with the status 0."""
    exchanges: list[Exchange] = []

    async def one(deadline: float) -> None:
        loop = asyncio.get_running_loop()
        _, client = await loop.create_connection(lambda: _Client(requests, deadline, exchanges), "127.0.0.1", port)
        await client.finished

    async def every() -> None:
        deadline = time.perf_counter() + seconds
        await asyncio.gather(*(one(deadline) for _ in range(clients)))

    asyncio.run(every())
    return exchanges
