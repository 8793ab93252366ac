"""How much a request may ask for."""

from dataclasses import dataclass

MAX_K = 10_000
MAX_SIDE = 4096
MAX_NAMES = 100
MAX_FOLDS = 100
MAX_UPLOAD = 64 << 20


@dataclass(frozen=True)
class Limits:
    """What one server takes. Past a limit, a request is refused and nothing is stored.

    `request_bytes` bounds one body, in which an upload takes a third more than its file. `pending_requests` and
    `pending_bytes` bound all the requests that are running or waiting. `jobs` bounds the background jobs that are
    running or whose results have not been fetched, and a result is kept for `job_seconds`.
    """

    request_bytes: int = 96 << 20
    pending_requests: int = 256
    pending_bytes: int = 384 << 20
    jobs: int = 32
    job_seconds: float = 600
