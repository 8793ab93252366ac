"""The one JSON form of everything that the public interface returns, shared by all its clients.

A result becomes an object with the names of its fields. Times are ISO 8601 text, paths are text, and arrays are lists.
"""

from __future__ import annotations

import dataclasses
import json
import os
from datetime import datetime
from typing import Any

import mimsi_index


def to_json(value: Any) -> str:
    """Takes a result, or any lists and dicts that hold results."""
    return json.dumps(value, default=plain)


def plain(value: Any) -> Any:
    """One step towards JSON for a value that `json` does not know. What the value holds is left as it is."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, mimsi_index.ClusterSet):
        return {"name": value.name, **plain(value.settings), "classes": value.names}
    if hasattr(value, "tolist"):  # a numpy array or number, recognised without importing numpy
        return value.tolist()
    raise TypeError(f"{type(value).__name__} has no JSON form.")
