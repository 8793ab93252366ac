"""Serving the page and the API that it uses, on loopback."""

from __future__ import annotations

from mimsi_index import Index, InvalidInput
from mimsi_index.review import page
from mimsi_index.server import Server, Token, create_app
from mimsi_index.server.access import LOOPBACK

USUAL_PORT = 7455


class ReviewServer(Server):
    """Serves the review page of an open index on 127.0.0.1, from its creation until `close`.

    Without a `port` it takes the usual one if that is free, and else any; 0 means any. `user` signs the answers.
    """

    def __init__(
        self, index: Index, port: int | None = None, *, user: str | None = None, readonly: bool = False
    ) -> None:
        index.history(user=user, limit=0)  # refuses a bad name now, not at the first answer
        self._link = page.Link()
        token = Token(self._link.token, readonly=bool(readonly), user=None if user is None else str(user))
        app = create_app(index, token, hosts=LOOPBACK, routes=page.routes(self._link))
        try:
            # The browser keeps thumbnails and unsaved answers for each port, so the same port is worth having again.
            super().__init__(app, USUAL_PORT if port is None else port)
        except InvalidInput:
            if port is not None:
                raise
            super().__init__(app, 0)

    @property
    def url(self) -> str:
        """The link to the page. Whoever has it, and can reach the port, can see the pictures and answer."""
        return f"{self.address}/#token={self._link.token}"

    def one_time_url(self) -> str:
        """A link that works once, within a minute: for a browser's command line, which other users can read."""
        return f"{self.address}/#token={self._link.new_ticket()}"
