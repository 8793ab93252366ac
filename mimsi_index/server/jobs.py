"""Calls that go on after their request has been answered, and report their progress."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal

from starlette.exceptions import HTTPException
from starlette.responses import Response

from mimsi_index import MimsiError
from mimsi_index.results import Progress
from mimsi_index.server.access import Token
from mimsi_index.server.limits import Limits


@dataclass
class Job:
    """A call in the background. `done` of `total` steps are made; `total` is None until the call tells it."""

    id: str
    method: str
    state: Literal["running", "succeeded", "failed"] = "running"
    done: int = 0
    total: int | None = None


class Cancelled(MimsiError):
    """Ends a job at its next report of progress."""


@dataclass
class _Entry:
    job: Job
    owner: tuple[Token, str]
    size: int
    future: Future[Response] | None = None
    expiry: asyncio.TimerHandle | None = None
    cancelled: bool = False


class Jobs:
    """A job belongs to the token and the index that it was started with. Only the event loop's thread may use this."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._entries: dict[str, _Entry] = {}

    def start(
        self, owner: tuple[Token, str], method: str, size: int, submit: Callable[[Progress], Future[Response]]
    ) -> Job:
        """`size` is that of the request's body, which the job holds until it ends."""
        if len(self._entries) >= self._limits.jobs:
            raise HTTPException(429, f"The server holds {self._limits.jobs} jobs at most. Fetch or delete some first.")
        if size + sum(own.size for own in self._entries.values()) > self._limits.pending_bytes:
            raise HTTPException(429, "The server is busy with other large jobs. Send this one again.")
        entry = _Entry(Job(secrets.token_urlsafe(12), method), owner, size)

        def report(done: int, total: int) -> None:
            if entry.cancelled:
                raise Cancelled("The job was cancelled.")
            entry.job.done, entry.job.total = done, total

        self._entries[entry.job.id], entry.future = entry, submit(report)
        asyncio.wrap_future(entry.future).add_done_callback(lambda future: self._finish(entry, future))
        return entry.job

    def status(self, owner: tuple[Token, str], job_id: str) -> Job:
        return self._entry(owner, job_id).job

    def take_result(self, owner: tuple[Token, str], job_id: str) -> Response:
        entry = self._entry(owner, job_id)
        if entry.job.state == "running" or entry.future is None:
            raise HTTPException(409, "The job is still running. Ask for its result once its state has changed.")
        self._drop(entry)
        return entry.future.result()

    def cancel(self, owner: tuple[Token, str], job_id: str) -> None:
        """What the job has committed stays."""
        self._cancel(self._entry(owner, job_id))

    def cancel_all(self) -> None:
        for entry in list(self._entries.values()):
            self._cancel(entry)

    def _entry(self, owner: tuple[Token, str], job_id: str) -> _Entry:
        entry = self._entries.get(job_id)
        if entry is None or entry.owner != owner or entry.cancelled:
            raise HTTPException(404, "There is no such job. A result is kept for a while, and can be fetched once.")
        return entry

    def _cancel(self, entry: _Entry) -> None:
        entry.cancelled = True
        if entry.job.state != "running" or (entry.future is not None and entry.future.cancel()):
            self._drop(entry)

    def _finish(self, entry: _Entry, future: asyncio.Future[Response]) -> None:
        if entry.cancelled or future.cancelled():
            return self._drop(entry)
        entry.job.state, entry.size = "succeeded" if future.result().status_code == 200 else "failed", 0
        entry.expiry = asyncio.get_running_loop().call_later(self._limits.job_seconds, self._drop, entry)

    def _drop(self, entry: _Entry) -> None:
        self._entries.pop(entry.job.id, None)
        if entry.expiry is not None:
            entry.expiry.cancel()
