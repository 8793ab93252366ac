"""What one run of the server knows, and the fields of the request in hand."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from dataclasses import dataclass, field
from typing import Any

from flask import abort, current_app, g, request

from mimsi_index import Index
from mimsi_index.results import Where

MAX_UPLOAD = 64 << 20
MAX_FIELDS = 4 << 20
MAX_PAGE = 200


@dataclass
class Session:
    """`token` admits the page. `tickets` maps codes that can be traded for it once to the time they expire."""

    index: Index
    user: str | None = None
    readonly: bool = False
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    tickets: dict[str, float] = field(default_factory=dict, repr=False)

    @property
    def key(self) -> str:
        """Tells this index from another that is served on the same port later."""
        return path_key(self.index.path.resolve())


def session() -> Session:
    found: Session = current_app.config["SESSION"]
    return found


def writable() -> Index:
    if session().readonly:
        abort(403, "This index is open read-only. Start mimsi review without --readonly to answer.")
    return session().index


def path_key(path: os.PathLike[str]) -> str:
    return hashlib.blake2b(os.fsencode(path), digest_size=8).hexdigest()


def required(name: str, kind: type) -> Any:
    if (value := optional(name, kind)) is None:
        abort(400, f'The request lacks "{name}".')
    return value


def optional(name: str, kind: type) -> Any:
    """A field of the request's JSON, or None. Since an id is always `str`, no field can name a file to read."""
    if "fields" not in g:
        g.fields = _fields()
    value = g.fields.get(name)
    if value is not None and not isinstance(value, kind):
        abort(400, f'"{name}" must be {kind.__name__}, not {type(value).__name__}.')
    return value


def page() -> tuple[int, Where | None]:
    """How many images the request wants, and a filter from its `where` and its lists of ids, `skip` and `only`."""
    if not 0 <= (count := required("count", int)) <= MAX_PAGE:
        abort(400, f'"count" is at most {MAX_PAGE}.')
    skip, only = optional("skip", list), optional("only", list)
    conditions = list(filter(None, [optional("where", dict), skip and {"$not": {"$id": skip}}, only and {"$id": only}]))
    return count, {"$and": conditions} if conditions else None


def _fields() -> dict[str, Any]:
    if request.is_json:
        request.max_content_length = MAX_FIELDS
    try:
        fields = json.loads(request.get_data() if request.is_json else request.form["fields"])
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        abort(400, "The request is not a JSON object.")
    return fields
