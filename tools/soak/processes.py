"""Forked children, which start in milliseconds because the parent has imported everything."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from multiprocessing.process import BaseProcess

FORK = multiprocessing.get_context("fork")
PATIENCE = 60  # seconds before a child counts as hung


def start(work: Callable[..., object], *arguments: object) -> BaseProcess:
    child = FORK.Process(target=work, args=arguments, daemon=True)
    child.start()
    return child


def finish(child: BaseProcess) -> int | None:
    """The child's exit code: negative if a signal ended it, None if it hung."""
    child.join(PATIENCE)
    code = child.exitcode
    child.kill()
    child.join()
    return code
