"""The ASGI application: it finds a request's token, index and operation, and hands the call to a worker."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from mimsi_index import Index, InvalidInput, MimsiError, NotFound
from mimsi_index.server import arguments, openapi, overview, replies
from mimsi_index.server.access import LOOPBACK, BrowserGuard, Token, Tokens
from mimsi_index.server.jobs import Jobs
from mimsi_index.server.limits import Limits
from mimsi_index.server.operations import Lane, Operation
from mimsi_index.server.routes import NOT_SERVED, OPERATIONS
from mimsi_index.server.searchers import Searchers
from mimsi_index.server.served import Served
from mimsi_index.server.workers import Workers


def create_app(
    indexes: Index | Iterable[Index] | Mapping[str, Index],
    tokens: Token | str | Iterable[Token | str] | None,
    *,
    hosts: Collection[str] | None = None,
    limits: Limits | None = None,
    routes: Sequence[BaseRoute] = (),
    processes: int = 0,
) -> Starlette:
    """The API over some open indexes, as an ASGI application to run or to mount in another.

    An index is named after its folder, without the suffix, unless a mapping names it. `tokens=None` admits everyone.
    `hosts` are the names that the server answers at: by default any, but without tokens only the loopback's.
    `routes` are served beside the API's own, and need no token. Under load, up to `processes` more processes
    open the indexes, to search by vectors and indexed examples on other cores.
    """
    named = _named(indexes)
    tokens = [tokens] if isinstance(tokens, Token | str) else tokens
    api = _Api(named, Tokens(tokens, named), limits or Limits(), Searchers(processes))
    own = [
        Route("/v1/{index}/{method:path}", api.call, methods=["POST"]),
        Route("/v1/{index}/jobs/{job}", api.job, methods=["GET", "DELETE"]),
        Route("/v1/{index}/jobs/{job}/result", api.job_result),
        Route("/v1/{index}/films/{ticket}", api.film),
        Route("/v1", api.overview),
        Route("/openapi.json", api.document),
    ]
    hosts = [hosts] if isinstance(hosts, str) else LOOPBACK if hosts is None and tokens is None else hosts
    return Starlette(
        routes=[*own, *routes],
        middleware=[Middleware(BrowserGuard, hosts)],
        exception_handlers={HTTPException: _refuse, MimsiError: _refuse, Exception: _refuse, ClientDisconnect: _ignore},
        lifespan=api.lifespan,
    )


class _Api:
    def __init__(self, indexes: Mapping[str, Index], tokens: Tokens, limits: Limits, searchers: Searchers) -> None:
        self._served = {name: Served(name, index) for name, index in indexes.items()}
        self._tokens, self._limits, self._searchers = tokens, limits, searchers
        self._workers, self._jobs = Workers(limits), Jobs(limits)

    async def call(self, request: Request) -> Response:
        token, served = self._admit(request)
        method = request.path_params["method"]
        operation = _operation(method.removesuffix("/job"))
        if operation.writes and (token.readonly or served.index.readonly):
            raise HTTPException(
                403, f"{served.name} is read-only for this token, and {operation.path} would change it."
            )
        async with self._workers.admitted(request) as body:
            given = arguments.parse(operation.request, body)
            run = functools.partial(operation.run, served, given)
            if method == operation.path:
                response = await self._searchers.answer(served, method, given, self._workers.pending)
                return response or await self._workers.run(operation.lane or Lane.READ, run)
            job = self._jobs.start(
                (token, served.name),
                operation.path,
                len(body),
                lambda progress: self._workers.submit(Lane.LONG, lambda: run(progress)),
            )
            return replies.as_json(job, 202)

    async def job(self, request: Request) -> Response:
        token, served = self._admit(request)
        if request.method != "DELETE":
            return replies.as_json(self._jobs.status((token, served.name), request.path_params["job"]))
        self._jobs.cancel((token, served.name), request.path_params["job"])
        return Response(status_code=204)

    async def job_result(self, request: Request) -> Response:
        token, served = self._admit(request)
        return self._jobs.take_result((token, served.name), request.path_params["job"])

    def film(self, request: Request) -> Response:
        if (served := self._served.get(request.path_params["index"])) is None:
            raise NotFound("This link to a film has expired. Ask for a new one.")
        return served.films.response(request.path_params["ticket"])

    def document(self, request: Request) -> Response:
        """It needs no token. With one, it offers that token's indexes as examples."""
        token = self._tokens.find(request.headers)
        names = [name for name in self._served if token is not None and token.admits(name)]
        return replies.as_json(openapi.document(names, request.scope.get("root_path", "")))

    async def overview(self, request: Request) -> Response:
        return replies.as_json(overview.of(self._served.values(), self._tokens.require(request.headers), self._limits))

    @asynccontextmanager
    async def lifespan(self, _app: Starlette) -> AsyncIterator[None]:
        """Once the server has stopped, no call is running, so the indexes can be closed."""
        yield
        self._jobs.cancel_all()
        await self._searchers.close()
        await asyncio.to_thread(self._workers.close)

    def _admit(self, request: Request) -> tuple[Token, Served]:
        token, name = self._tokens.require(request.headers), request.path_params["index"]
        if name not in self._served or not token.admits(name):  # a token does not learn what other indexes there are
            raise HTTPException(404, f"There is no index called {name!r:.60} for this token. GET /v1 lists them.")
        served = self._served[name]
        if request.headers.get("mimsi-index", "") not in ("", served.identity):
            raise HTTPException(409, f"{name} is now another index. Serve the earlier one, or start over with this.")
        return token, served


def _operation(path: str) -> Operation:
    if path not in OPERATIONS:
        raise HTTPException(404, f"{path!r:.60} has no route. {NOT_SERVED.get(path, 'See /openapi.json.')}")
    return OPERATIONS[path]


def _named(indexes: Index | Iterable[Index] | Mapping[str, Index]) -> dict[str, Index]:
    listed = [indexes] if isinstance(indexes, Index) else indexes
    pairs = listed.items() if isinstance(listed, Mapping) else [(index.path.stem, index) for index in listed]
    named: dict[str, Index] = {}
    for name, index in pairs:
        if name in ("", ".", "..") or "/" in name:
            raise InvalidInput(f"{name!r} cannot stand in an address. Give {index.path} another name.")
        if named.setdefault(name, index) is not index:
            raise InvalidInput(f"{named[name].path} and {index.path} would both be called {name!r}. Rename one.")
    return named


async def _refuse(_request: Request, error: Exception) -> Response:
    return replies.of_error(error)


async def _ignore(_request: Request, _error: Exception) -> Response:
    return Response(status_code=400)
