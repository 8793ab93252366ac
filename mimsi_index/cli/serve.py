"""`mimsi serve`."""

from __future__ import annotations

import os
import secrets
import signal
import time
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mimsi_index
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_output
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from mimsi_index.server import Token

_LOOPBACK_ADDRESSES = ("127.0.0.1", "localhost", "::1")


@main.command()
@click.argument("paths", metavar="INDEX...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--port", type=int, default=7456, show_default=True, help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other address needs a token of your own.")
@click.option("--tokens", type=Path, metavar="FILE", help="A TOML file of tokens, each for one index or for reading.")
@click.option("--no-token", is_flag=True, help="Admit every program on this machine.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that a proxy passes as Host. Repeatable.")
@click.option("--readonly", is_flag=True, help="Refuse every write.")
@click.option(
    "--processes", type=click.IntRange(0), help="For searches by vector under load.  [default: one a core, up to 4]"
)
@click.option("--timeout", type=float, default=60, metavar="SECONDS", help="How long to wait for another writer.")
@click.option("--frozen", is_flag=True, help="Read without locks, from read-only media.")
@with_output
def serve(
    paths: tuple[Path, ...],
    out: Output,
    port: int,
    host: str,
    tokens: Path | None,
    no_token: bool,
    allow_host: tuple[str, ...],
    readonly: bool,
    processes: int | None,
    timeout: float,
    frozen: bool,
) -> None:
    """Serve indexes over HTTP, to programs in any language.

    Requests carry the token in MIMSI_TOKEN, or one of --tokens. Without either, a token is made and printed.
    """
    from mimsi_index.server import Server, Token, create_app
    from mimsi_index.server.access import LOOPBACK

    is_local, given = host in _LOOPBACK_ADDRESSES, _given_tokens(tokens)
    if not is_local and not given:
        raise InvalidInput(f"Other machines can reach {host}, so it needs a token. Set MIMSI_TOKEN, or pass --tokens.")
    if no_token and (given or allow_host):
        raise InvalidInput("--no-token goes with neither MIMSI_TOKEN, --tokens nor --allow-host. Leave one side out.")
    made = None if given or no_token else secrets.token_urlsafe(24)
    admitted = [Token(made)] if made else given or None
    hosts = [*LOOPBACK, *allow_host] if is_local or allow_host else None
    processes = 0 if frozen else _usual_processes() if processes is None else processes
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        options: dict[str, Any] = {"readonly": readonly, "frozen": frozen, "timeout": timeout}
        indexes = [stack.enter_context(mimsi_index.Index.open(path, **options)) for path in paths]
        server = stack.enter_context(
            Server(create_app(indexes, admitted, hosts=hosts, processes=processes), port, host)
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        names = [index.path.stem for index in indexes]
        lines = [f"Serving {server.address}/v1/{name}" for name in names] + ([f"Token: {made}"] if made else [])
        out.result({"url": server.address, "port": server.port, "indexes": names, "token": made}, "\n".join(lines))
        out.remark(f"The routes are described at {server.address}/openapi.json. Stop with Ctrl-C.")
        while True:
            time.sleep(3600)


def _usual_processes() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 4) if cores > 1 else 0


def _given_tokens(path: Path | None) -> list[Token]:
    from mimsi_index.server import Token

    tokens = [Token(secret)] if (secret := os.environ.get("MIMSI_TOKEN", "").strip()) else []
    if path is None:
        return tokens
    try:
        return tokens + [Token(**table) for table in tomllib.loads(path.read_text("utf-8-sig"))["token"]]
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{path} is not TOML: {error}.") from None
    except (KeyError, TypeError):
        raise InvalidInput(
            f"{path} needs a [[token]] table for each token, with its secret and, if wanted, index, readonly and user."
        ) from None
