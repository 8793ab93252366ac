"""The page's own files, and the link that admits a browser to the API."""

from __future__ import annotations

import hmac
import secrets
import time
import zlib
from pathlib import Path
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

TICKET_SECONDS = 60

_STATIC = Path(__file__).with_name("static")
_KEPT_FOR_GOOD = {"Cache-Control": f"public, max-age={365 * 24 * 3600}"}
_MAX_FORM_BYTES = 1 << 10


class Link:
    """`token` admits the page. A ticket can be traded for it once."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self._expiries: dict[str, float] = {}

    def new_ticket(self) -> str:
        ticket = secrets.token_urlsafe(24)
        self._expiries[ticket] = time.monotonic() + TICKET_SECONDS
        return ticket

    async def redeem(self, request: Request) -> Response:
        """The token, for a form that holds it or a ticket."""
        if not 0 < int(request.headers.get("content-length", 0)) <= _MAX_FORM_BYTES:
            raise HTTPException(400, "Send a short form with the field `token`.")
        code = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0]
        if (
            not hmac.compare_digest(code.encode(), self.token.encode())
            and self._expiries.pop(code, 0) < time.monotonic()
        ):
            raise HTTPException(401, "This link is used or has expired.")
        return JSONResponse({"token": self.token})


def routes(link: Link) -> list[Route]:
    files = {path.relative_to(_STATIC).as_posix(): path for path in sorted(_STATIC.rglob("*.*"))}
    # The files' address changes whenever one of them does, so a browser may keep them for good.
    folder = f"static-{zlib.crc32(b''.join(path.read_bytes() for path in files.values())):08x}"
    page = files["index.html"].read_text("utf-8").replace('"static/', f'"{folder}/')

    async def asset(request: Request) -> Response:
        if (path := files.get(request.path_params["name"])) is None:
            raise HTTPException(404)
        # Windows may register .js as text/plain, which a browser refuses to run as a module.
        return FileResponse(
            path, headers=_KEPT_FOR_GOOD, media_type="text/javascript" if path.suffix == ".js" else None
        )

    return [
        Route("/", lambda _: HTMLResponse(page)),
        Route(f"/{folder}/{{name:path}}", asset),
        Route("/token", link.redeem, methods=["POST"]),
    ]
