"""Who may talk to the server, and what a browser may do with its replies."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mimsi_index import InvalidInput
from mimsi_index.server import replies

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

_SECRET = re.compile(r"[!-~]+")
_PORT = re.compile(r":\d+$")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # under no-referrer, some browsers send "Origin: null" with the page's own POSTs
    "x-content-type-options": "nosniff",
}
_RAW_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]


@dataclass(frozen=True)
class Token:
    """A secret that admits its bearer: to every index or to one `index`, and with `readonly` only to read.

    `user` is a name for the bearer's client to sign answers with. The server reports it, and does not enforce it.
    """

    secret: str = field(repr=False)
    index: str | None = None
    readonly: bool = False
    user: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.secret, str) and _SECRET.fullmatch(self.secret)):
            raise InvalidInput("A token's secret is made of ASCII letters, digits and punctuation, without spaces.")
        if not isinstance(self.readonly, bool):
            raise InvalidInput(f"A token's readonly is true or false, not {self.readonly!r}.")

    def admits(self, index: str) -> bool:
        return self.index in (None, index)


class Tokens:
    """The tokens of one server. Given None, it admits everyone."""

    def __init__(self, tokens: Iterable[Token | str] | None, indexes: Collection[str]) -> None:
        self._anyone = Token("anyone") if tokens is None else None
        self._by_digest: dict[bytes, Token] = {}  # the time that a look-up takes tells nothing about a secret
        for given in tokens or ():
            token = given if isinstance(given, Token) else Token(given)
            if token.index is not None and token.index not in indexes:
                raise InvalidInput(f"A token is for the index {token.index!r}, but those served are {list(indexes)}.")
            if self._by_digest.setdefault(_digest(token.secret), token) != token:
                raise InvalidInput("Two tokens have the same secret and different rights. Give each its own.")

    def find(self, headers: Headers) -> Token | None:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        return self._anyone or (self._by_digest.get(_digest(secret.strip())) if scheme.lower() == "bearer" else None)

    def require(self, headers: Headers) -> Token:
        if (token := self.find(headers)) is None:
            message = 'This request needs a valid token. Send it in the header "Authorization: Bearer TOKEN".'
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        return token


class BrowserGuard:
    """Refuses requests that another site has made a browser send, and restricts what it does with the replies.

    `hosts` are the names that the server answers at, on any port, since an SSH tunnel may change that. None means any.
    A name that an attacker points at 127.0.0.1 is refused.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str] | None) -> None:
        self._app, self._hosts = app, hosts and [host.lower() for host in hosts]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_restricted(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = [*message["headers"], *_RAW_HEADERS]
                if b"cache-control" not in dict(headers):
                    headers.append((b"cache-control", b"no-store"))
                message["headers"] = headers
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        app = self._app if refusal is None else replies.of_error(HTTPException(403, refusal))
        await app(scope, receive, send_restricted)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "")
        if self._hosts is not None and _PORT.sub("", host).lower() not in self._hosts:
            return f"This server answers only at {' or '.join(self._hosts)}."
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return "This server does not answer the pages of other sites."
        return None


def _digest(secret: str) -> bytes:
    return hashlib.blake2b(secret.encode(errors="replace")).digest()
