"""Paths as users write them."""

from __future__ import annotations

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` or `~user` as that home folder. A name such as `~old.jpg`, which is no user's, stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises RuntimeError for such a name)
