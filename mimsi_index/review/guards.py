"""Who may talk to the server, and what a browser may do with its replies."""

from __future__ import annotations

import hmac
import re
import time

from flask import Blueprint, Response, abort, request

from mimsi_index.review.session import session

guards = Blueprint("guards", __name__)

# Any port, since an SSH tunnel may change it. A name that an attacker points at 127.0.0.1 is refused.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_PUBLIC = ("page", "asset", "guards.redeem")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, some browsers send "Origin: null" with the page's own POSTs
    "X-Content-Type-Options": "nosniff",
}


@guards.before_app_request
def admit() -> None:
    host = request.headers.get("Host", "")
    if not _LOOPBACK.fullmatch(host):
        abort(403, "This server answers only at 127.0.0.1 or localhost.")
    if request.origin not in (None, f"http://{host}"):
        abort(403, "This server answers only its own page.")
    if request.endpoint in _PUBLIC:
        return
    if not _is_token(request.headers.get("Authorization", "").removeprefix("Bearer ")):
        abort(401, "Open the link that mimsi review printed. It holds a token, which is new at each start.")
    if request.headers.get("Mimsi-Index", "") not in ("", session().key):
        abort(409, "This address now serves another index. Start the server on the earlier one, or reload the page.")


@guards.post("/token")
def redeem() -> Response:
    """The token, for a link that holds it or a ticket."""
    request.max_content_length = 1 << 10
    code = request.form["token"]
    if not _is_token(code) and session().tickets.pop(code, 0) < time.monotonic():
        abort(401, "This link is used or has expired.")
    return Response(session().token, mimetype="text/plain")


@guards.after_app_request
def restrict(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _is_token(code: str) -> bool:
    return hmac.compare_digest(code.encode(errors="replace"), session().token.encode())
