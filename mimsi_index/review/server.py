"""Serving the page on loopback, from a thread."""

from __future__ import annotations

import errno
import secrets
import socket
import threading
import time
from contextlib import suppress
from typing import Any, Self

import waitress
from waitress import wasyncore

from mimsi_index import Index, InvalidInput
from mimsi_index.review.app import MAX_REQUEST, create_app
from mimsi_index.review.session import Session

USUAL_PORT = 7455

_HOST = "127.0.0.1"
_THREADS = 8
_TICKET_SECONDS = 60


class ReviewServer:
    """Serves the review page of an open index on 127.0.0.1, from its creation until `close`.

    Without a `port` it takes the usual one if that is free, and else any; 0 means any. `user` signs the answers.
    """

    def __init__(
        self, index: Index, port: int | None = None, *, user: str | None = None, readonly: bool = False
    ) -> None:
        index.history(user=user, limit=0)  # refuses a bad name now, not at the first answer
        self._session = Session(index, user, readonly or index.readonly)
        listener = _listen(port)
        self.port: int = listener.getsockname()[1]
        self._channels: dict[int, Any] = {}
        self._server = waitress.create_server(
            create_app(self._session),
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=MAX_REQUEST,
            ident="mimsi",
        )
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="mimsi-review", daemon=True)
        self._thread.start()

    @property
    def url(self) -> str:
        """The link to the page. Whoever has it, and can reach the port, can see the pictures and answer."""
        return f"http://{_HOST}:{self.port}/#token={self._session.token}"

    def one_time_url(self) -> str:
        """A link that works once, within a minute: for a browser's command line, which other users can read."""
        ticket = secrets.token_urlsafe(24)
        self._session.tickets[ticket] = time.monotonic() + _TICKET_SECONDS
        return f"http://{_HOST}:{self.port}/#token={ticket}"

    def close(self) -> None:
        """Finish the requests in hand and stop. The index stays open."""
        if not self._closing.is_set():
            self._closing.set()
            self._server.pull_trigger()
            self._thread.join()
            self._server.task_dispatcher.shutdown(timeout=60)
            wasyncore.close_all(self._channels)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            # select() would fail in a host that has over 1,024 files open.
            wasyncore.loop(timeout=1, use_poll=True, map=self._channels, count=1)


def _listen(port: int | None) -> socket.socket:
    if port is None:
        # The browser keeps thumbnails and unsaved answers for each port, so the same port is worth having again.
        with suppress(OSError):
            return socket.create_server((_HOST, USUAL_PORT))
    elif not isinstance(port, int) or not 0 <= port <= 65535:
        raise InvalidInput(f"A port is a number from 0 to 65535, not {port!r}.")
    try:
        return socket.create_server((_HOST, port or 0))
    except OSError as error:
        problem = "is in use by another program" if error.errno == errno.EADDRINUSE else "may not be used by this user"
        raise InvalidInput(f"Port {port} {problem}. Choose another, or name none to get a free one.") from None
