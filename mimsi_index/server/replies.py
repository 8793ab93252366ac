"""Results and errors as HTTP responses."""

from __future__ import annotations

import logging
import os
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from mimsi_index import Busy, InvalidInput, MimsiError, ModelUnavailable, NotFound, StorageError
from mimsi_index.serialising import to_json

_STATUS = {NotFound: 404, InvalidInput: 400, Busy: 503, ModelUnavailable: 503, StorageError: 507}
_RETRY_STATUSES = (429, 503)


@dataclass(frozen=True)
class Error:
    """`error` is the name of the library's exception or, if the server itself refuses, of the HTTP status."""

    error: str
    message: str


def as_json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def of_error(error: Exception, private: Iterable[Path] = ()) -> Response:
    """The message names each of the `private` files and folders without the folders above it."""
    headers: dict[str, str] = {}
    if isinstance(error, MimsiError):
        status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
        body = Error(type(error).__name__, without_folders(str(error), private))
    elif isinstance(error, HTTPException):
        status, headers = error.status_code, dict(error.headers or {})
        body = Error(HTTPStatus(status).name.title().replace("_", ""), error.detail)
    else:
        logging.getLogger(__name__).error("A request failed. %s", "".join(traceback.format_exception(error)))
        status, body = 500, Error("InternalServerError", "The server met an unexpected error. Its log has the details.")
    if status in _RETRY_STATUSES:
        headers["Retry-After"] = "1"
    return as_json(body, status, headers)


def without_folders(message: str, private: Iterable[Path]) -> str:
    for path in private:
        message = message.replace(os.fspath(path), path.name)
    return message
