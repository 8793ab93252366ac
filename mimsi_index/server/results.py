"""From a method's return type to the JSON that its route sends."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
import typing
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any

from pydantic import BaseModel, create_model

import mimsi_index
from mimsi_index import ClusterSet, ClusterSettings, Hit, Hits

_Vector = list[float]

# What the names in the library's annotations mean in a response.
_TYPES = {name: getattr(mimsi_index, name) for name in dir(mimsi_index)}
_TYPES |= {"Vector": _Vector, "Matrix": list[_Vector], "Path": Path}


def returned_type(function: Callable[..., Any]) -> Any:
    return eval(inspect.signature(function).return_annotation, inspect.unwrap(function).__globals__, _TYPES)


def field_for(kind: Any) -> str | None:
    """A response is always an object. This names the field for a result that is not an object of its own."""
    if kind is Hits:
        return "hits"
    return None if dataclasses.is_dataclass(kind) or kind is ClusterSet else "result"


def model(name: str, kind: Any) -> type[BaseModel]:
    """Describes the response in the OpenAPI document. The response itself is written by `serialising`."""
    field = field_for(kind)
    return _described(kind) if field is None else create_model(name, **_fields({field: kind}))


def _described(kind: Any) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        return functools.reduce(operator.or_, map(_described, parts))
    if origin in (list, dict, tuple):
        return origin[tuple(map(_described, parts))]
    if kind is Hits:
        return list[_record(Hit)]  # type: ignore[misc]
    if dataclasses.is_dataclass(kind) or kind is ClusterSet:
        return _record(kind)  # type: ignore[arg-type]
    return str if kind is Path else kind


@functools.cache
def _record(kind: type) -> type[BaseModel]:
    if kind is ClusterSet:
        hints = {"name": str, **typing.get_type_hints(ClusterSettings), "classes": list[str]}
        return create_model("ClusterSet", __doc__="Classes that exclude each other.", **_fields(hints))
    return create_model(kind.__name__, __doc__=kind.__doc__, **_fields(typing.get_type_hints(kind, localns=_TYPES)))


def _fields(hints: dict[str, Any]) -> dict[str, Any]:
    return {name: (_described(kind), ...) for name, kind in hints.items()}
