"""Patterns that leave files and folders out of a scan."""

import os
import re
import unicodedata
from collections.abc import Iterable

_WILDCARDS = {"/**/": "/(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_WILDCARD = re.compile(r"(/\*\*/|\*\*|\*|\?)")


class Patterns:
    """Tests the paths at and under a `root`, in any letter case and either Unicode form.

    `*` and `?` stay within one name, and `**` spans folders. A pattern matches the last names of a path, from the
    root's own name down. One that begins with a slash matches a whole path, or all of it below the root.
    """

    def __init__(self, root: bytes, patterns: Iterable[str]) -> None:
        folder = _comparable(os.fsdecode(root)).rstrip("/")
        above, choices = re.escape(folder.rpartition("/")[0]), []
        for pattern in map(_comparable, patterns):
            pattern = re.sub(r"^(\*\*/)+|(/\*\*)*/*$", "", re.sub(r"^\./", "/", pattern))
            body = "".join(_WILDCARDS.get(part) or re.escape(part) for part in _WILDCARD.split(pattern))
            is_absolute = re.match(r"/|[a-z]:/", pattern)
            choices.append(f"(?:{re.escape(folder)})?{body}" if is_absolute else f"{above}/(?:.*/)?{body}")
        self._expression = re.compile(f"(?:{'|'.join(choices)})(?:/.*)?", re.DOTALL)

    def cover(self, path: bytes) -> bool:
        """Whether a pattern matches the path or a folder above it."""
        return self._expression.fullmatch(_comparable(os.fsdecode(path))) is not None


def _comparable(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace(os.sep, "/")
