"""A first add and a rescan, through Python and the command line: python -m tools.benchmarks.adding_speed [--files N...]

The files are small PNGs and the encoder costs next to nothing, so the figures are those of everything but the model.
The command runs in a process of its own, which is given that encoder in place of the default one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from mimsi_index import Index
from tools import report
from tools.benchmarks.rescan_speed import Pixels, written

COMMAND = """
from mimsi_index import Index, cli
from tools.benchmarks.rescan_speed import Pixels

def with_pixels(method):
    return lambda path, **options: method(path, **options | {"encoder": Pixels()})

Index.open, Index.create = with_pixels(Index.open), with_pixels(Index.create)
cli.main()
"""


def seconds(call: Callable[[], object]) -> str:
    """The wall time, and in brackets the CPU time of this process and its children."""
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    call()
    return f"{time.perf_counter() - wall:.2f} ({sum(os.times()[:4]) - cpu:.2f})"


def row(count: int) -> list[str]:
    folder = written(count) / "tree"
    with tempfile.TemporaryDirectory() as scratch:
        with Index.create(Path(scratch, "python.mimsi"), Pixels()) as index:
            in_python = [seconds(lambda: index.add(folder)) for _ in range(2)]
        words = [sys.executable, "-c", COMMAND, "add", str(Path(scratch, "command.mimsi")), str(folder)]
        as_command = [seconds(lambda: subprocess.run(words, check=True, capture_output=True)) for _ in range(2)]
    return [f"{count:,}", *in_python, *as_command]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 100_000])
    report.table(
        "Seconds, with CPU seconds in brackets",
        ["files", "first add, Python", "rescan, Python", "first add, command", "rescan, command"],
        list(map(row, parser.parse_args().files)),
    )


if __name__ == "__main__":
    main()
