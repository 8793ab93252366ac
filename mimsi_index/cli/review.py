"""`mimsi review`."""

from __future__ import annotations

import threading
import time
import webbrowser
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index


@main.command()
@with_index
@click.option("--port", type=int, help="The port on 127.0.0.1. By default 7455 if that is free, else any.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--readonly", is_flag=True, help="Search and look, but take no answers.")
@arguments.user_option
def review(index: Index, out: Output, port: int | None, no_browser: bool, readonly: bool, user: str | None) -> None:
    """Search and answer in a web browser."""
    from mimsi_index.review import ReviewServer

    with ReviewServer(index, port, user=user, readonly=readonly) as server, suppress(KeyboardInterrupt):
        out.result({"url": server.url, "port": server.port}, f"Reviewing {index.path.name} at {server.url}")
        out.remark("Answers are saved as they are given. Stop with Ctrl-C.")
        if not no_browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[server.one_time_url()], daemon=True).start()
        while True:
            time.sleep(3600)
