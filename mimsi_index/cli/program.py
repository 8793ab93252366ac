"""The root command, and what every command shares: the INDEX argument, its options, and errors as one sentence."""

from __future__ import annotations

import errno
import functools
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import mimsi_index
from mimsi_index.cli.output import Output, printable
from mimsi_index.errors import MimsiError

Callback = Callable[..., None]


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MimsiError as error:
            raise click.ClickException(printable(str(error))) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory. Finished work is safe.") from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            raise click.ClickException(printable(f"{error.filename or 'A file'}: {error.strerror or error}.")) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. The index is intact, and finished work is kept.", err=True)
            ctx.exit(130)


class _Remarks(logging.Handler):
    """Shows each of the library's log messages once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := printable(record.getMessage())) not in self._shown:
            self._shown.add(message)
            print(message, file=sys.stderr)  # looked up now, so that it lands above a progress bar


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="mimsi-index")
def main() -> None:
    """Search and tag pictures, and teach the search with yes/no answers that it never forgets.

    Start with `mimsi add photos.mimsi FOLDER`, then `mimsi query photos.mimsi "some words"`.
    """
    logger, remarks = logging.getLogger("mimsi_index"), _Remarks()
    logger.setLevel(logging.INFO)
    logger.addHandler(remarks)
    click.get_current_context().call_on_close(lambda: logger.removeHandler(remarks))


def with_output(callback: Callback) -> Callback:
    """Add --json, and pass `out`."""

    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @functools.wraps(callback)
    def run(*arguments: Any, as_json: bool, **options: Any) -> None:
        callback(*arguments, out=Output(as_json), **options)

    return run


def with_index(callback: Callback) -> Callback:
    """Add INDEX and the options that open it, and pass the open `index` and `out`. Put it above other arguments."""

    @click.argument("path", metavar="INDEX", type=click.Path(path_type=Path))
    @click.option("--timeout", type=float, default=60, metavar="SECONDS", help="How long to wait for another writer.")
    @click.option("--frozen", is_flag=True, help="Read without locks, from read-only media.")
    @with_output
    @functools.wraps(callback)
    def run(path: Path, timeout: float, frozen: bool, **options: Any) -> None:
        with mimsi_index.Index.open(path, timeout=timeout, frozen=frozen) as index:
            callback(index=index, **options)

    return run
