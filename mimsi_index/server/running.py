"""Serving an application from a thread."""

from __future__ import annotations

import errno
import socket
import threading
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from mimsi_index import InvalidInput

_BACKLOG = 2048
_IDLE_SECONDS = 75  # longer than clients and proxies keep a connection, so that they are the ones to close it
_CLOSING_SECONDS = 60


class Server:
    """Serves an application from its creation until `close`. The port 0 means any free one."""

    def __init__(self, app: ASGIApp, port: int = 0, host: str = "127.0.0.1") -> None:
        self._listener = listener = _listen(host, port)
        self.port: int = listener.getsockname()[1]
        self.address = f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
        config = uvicorn.Config(
            app,
            loop="asyncio",
            ws="none",
            log_config=None,  # the host's logging stays as it is
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_CLOSING_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="mimsi-server", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Finish the requests in hand and stop. The indexes stay open."""
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listen(host: str, port: int) -> socket.socket:
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise InvalidInput(f"A port is a number from 0 to 65535, not {port!r}.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise InvalidInput(f"{host} is not an address of this machine.") from None
        problem = "is in use by another program" if error.errno == errno.EADDRINUSE else "may not be used by this user"
        raise InvalidInput(f"Port {port} {problem}. Choose another, or 0 to get a free one.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    return listener
