"""Playing the film of a frame. A browser's video element cannot send a token, so it gets an address of its own."""

from __future__ import annotations

import secrets
import threading
import time
from pathlib import Path

from starlette.responses import FileResponse

from mimsi_index import Index, InvalidInput, NotFound
from mimsi_index.results import Ref

_LINK_SECONDS = 6 * 3600  # a player asks for more of the film for as long as it plays
_MOST_LINKS = 10_000
_MEDIA_TYPES = {
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".3gp"), "video/mp4"),
    **dict.fromkeys((".webm", ".mkv"), "video/webm"),
    ".ogv": "video/ogg",
}


class FilmLinks:
    """A ticket stands for a frame, so it ends when that leaves the index."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._tickets: dict[str, tuple[Ref, float]] = {}
        self._lock = threading.Lock()

    def new_ticket(self, frame: Ref) -> str:
        self._film_of(frame)
        ticket = secrets.token_urlsafe(24)
        with self._lock:
            self._tickets[ticket] = frame, time.monotonic() + _LINK_SECONDS
            if len(self._tickets) > _MOST_LINKS:
                del self._tickets[next(iter(self._tickets))]
        return ticket

    def response(self, ticket: str) -> FileResponse:
        """The film's own file. The response honours `Range`."""
        frame, expiry = self._tickets.get(ticket, ("", -1))
        if expiry < time.monotonic():
            raise NotFound("This link to a film has expired. Ask for a new one.")
        path = self._film_of(frame)
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix.lower()])

    def _film_of(self, frame: Ref) -> Path:
        image = self._index.get(frame)
        films = [path for path in image.paths if path.suffix.lower() in _MEDIA_TYPES]
        if "frame.time" not in image.metadata or not films:
            raise InvalidInput(f"{image.id!r} is not a frame of a film that browsers play: {' '.join(_MEDIA_TYPES)}.")
        for path in films:
            if path.is_file():
                return path
        raise NotFound(f"{films[0]} is missing. Add its folder again.")
