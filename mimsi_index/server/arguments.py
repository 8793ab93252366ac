"""From a method's signature to the JSON that its route takes.

Whatever Python would read as a file has a narrower type here, so that no request can name a file of the server.
"""

from __future__ import annotations

import base64
import inspect
import typing
from collections.abc import Callable, Collection
from datetime import datetime
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    WithJsonSchema,
    create_model,
)
from pydantic_core import ErrorDetails

from mimsi_index import InvalidInput
from mimsi_index.interface.images import OnExisting
from mimsi_index.server.limits import MAX_FOLDS, MAX_K, MAX_NAMES, MAX_SIDE, MAX_UPLOAD

_CONFIG = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, protected_namespaces=(), defer_build=True)
_MAX_INTEGER = 2**53  # JavaScript counts no further


def _decoded(text: str) -> bytes:
    """Takes either alphabet, broken into lines or not, and a browser's data URL."""
    try:
        content = base64.b64decode(text.rpartition(",")[2] + "==", altchars="-_")
    except ValueError:
        raise ValueError("An upload is the bytes of a file in base64") from None
    if len(content) > MAX_UPLOAD:
        raise ValueError(f"An upload may take {MAX_UPLOAD >> 20} MB at most")
    return content


Upload = Annotated[
    bytes,
    GetPydanticSchema(lambda _, handler: handler(Annotated[str, AfterValidator(_decoded)])),
    WithJsonSchema({"type": "string", "contentEncoding": "base64", "description": "A file's bytes, in base64."}),
]


class Picture(BaseModel):
    """A picture that is not in the index."""

    model_config = _CONFIG
    picture: Upload


def _with_pure_paths(where: Any) -> Any:
    """The library compares a pure path with the stored ones as it is written, and does not look it up on the disk."""
    if isinstance(where, list):
        return [_with_pure_paths(part) for part in where]
    if not isinstance(where, dict):
        return where
    changed = dict(where)
    for name in where.keys() & {"$and", "$or", "$not"}:
        changed[name] = _with_pure_paths(where[name])
    for name in where.keys() & {"$folder", "$scene", "$film"}:
        paths = where[name] if isinstance(where[name], list) else [where[name]]
        if not all(isinstance(path, str) and PurePath(path).is_absolute() for path in paths):
            raise ValueError(f"{name} takes whole paths, as hits show them")
        changed[name] = list(map(PurePath, paths))
    return changed


Ref = str | int
Refs = Ref | list[Ref]
Box = tuple[float, float, float, float]
Where = Annotated[dict[str, Any], AfterValidator(_with_pure_paths), Field(description="A filter.")]
Metadata = dict[str, Any] | list[dict[str, Any] | None] | None
Scene = Annotated[str, Field(description="A path that `scenes` lists, or the id of one of the scene's tiles.")]
_Vector = Annotated[list[float], Field(min_length=1), AfterValidator(np.array)]
_Picture = Annotated[Picture, AfterValidator(lambda upload: upload.picture)]
_Example = Annotated[_Vector | Ref | _Picture, Field(union_mode="left_to_right")]
_Examples = Annotated[_Example | list[str | _Vector | _Picture] | None, Field(union_mode="left_to_right")]
_Names = str | Annotated[list[str], Field(max_length=MAX_NAMES)] | None
_Array = list[list[float]] | list[float]

# What the names in the library's annotations mean in a request.
_TYPES = {"Ref": Ref, "Refs": Refs, "Box": Box, "Where": Where, "Metadata": Metadata, "OnExisting": OnExisting}
_TYPES |= {"Iterable": list, "Sequence": list, "Mapping": dict, "datetime": datetime, "ArrayLike": _Array}
_TYPES["Id"] = Ref

# Parameters that take more in Python than an annotation can say.
_PARAMETERS: dict[tuple[str, str], Any] = {
    ("like", "Any"): _Examples,
    ("unlike", "Any"): _Examples,
    ("all_of", "str | Iterable[str] | None"): _Names,
    ("none_of", "str | Iterable[str] | None"): _Names,
    ("image", "Any"): _Example,
    ("refs", "Any"): Refs | _Picture | list[str | int | _Vector | _Picture] | None,
    ("images", "Source | Iterable[Source]"): Upload | list[Upload],
    ("labels", "Mapping[Any, str | Iterable[str] | Mapping[str, bool]]"): dict[str, str | list[str] | dict[str, bool]],
    ("regions", "Mapping[Ref, Box] | None"): dict[str, Box] | None,
    ("receipt", "int | Receipt | None"): int | None,
    ("scene", "FilePath"): Scene,
    ("scene", "str | os.PathLike[str] | None"): Scene | None,
}
_MAXIMA = {"k": MAX_K, "count": MAX_K, "side": MAX_SIDE, "folds": MAX_FOLDS}

# These are the server's to choose.
LOCAL_PARAMETERS = ("progress", "threads", "executor", "in_flight", "overwrite")


def model(name: str, function: Callable[..., Any], hidden: Collection[str], **more: Any) -> type[BaseModel]:
    """A field for each parameter after the first. Raises `TypeError` for one that has no safe form in JSON."""
    fields = dict(more)
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        if parameter.name not in (*LOCAL_PARAMETERS, *hidden):
            default = ... if parameter.default is parameter.empty else parameter.default
            kind = _type_of(function, parameter)
            if kind in (int, int | None):
                default = Field(default, ge=0, le=_MAXIMA.get(parameter.name, _MAX_INTEGER))
            fields[parameter.name] = kind, default
    return create_model(name, __config__=_CONFIG, **fields)


def parse(request: type[BaseModel], body: bytes) -> dict[str, Any]:
    """The arguments that a body gives, so that the method's own defaults hold for the others."""
    try:
        parsed = request.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise InvalidInput(_explained(error, request)) from None
    return {name: getattr(parsed, name) for name in parsed.model_fields_set}


def _type_of(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    if (parameter.name, parameter.annotation) in _PARAMETERS:
        return _PARAMETERS[parameter.name, parameter.annotation]
    kind = eval(parameter.annotation, inspect.unwrap(function).__globals__, _TYPES)
    if not _is_plain(kind):
        raise TypeError(f"{function.__qualname__} takes {parameter}, which needs a form in {__name__}.")
    return kind


def _is_plain(kind: Any) -> bool:
    origin = typing.get_origin(kind)
    if origin in (Annotated, Literal) or kind == dict[str, Any]:
        return True
    if origin in (list, dict, tuple, UnionType, typing.Union):
        return all(map(_is_plain, typing.get_args(kind)))
    return kind in (str, int, float, bool, datetime, NoneType)


def _explained(error: ValidationError, request: type[BaseModel]) -> str:
    """One sentence about the first argument at fault."""
    problems = error.errors(include_url=False, include_input=False)
    if not problems[0]["loc"]:
        return f"The body of a request is a JSON object. {problems[0]['msg']}."
    name = str(problems[0]["loc"][0])
    if name not in request.model_fields:
        return (
            f"There is no argument called {name!r:.60}. This route takes {', '.join(request.model_fields) or 'none'}."
        )
    if problems[0]["type"] == "missing" and len(problems[0]["loc"]) == 1:
        return f"The request lacks {name!r}."
    # A value that fits none of several types has a problem with each. Those that it came closest to tell the most.
    own = [problem for problem in problems if problem["loc"][0] == name]
    depth = max(len(problem["loc"]) for problem in own)
    messages = dict.fromkeys(_sentence(problem) for problem in own if len(problem["loc"]) == depth)
    return f"{name!r} cannot be used. {'. Or: '.join(messages)}."


def _sentence(problem: ErrorDetails) -> str:
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], str):
        return f"It lacks {problem['loc'][-1]!r}"
    return problem["msg"].removeprefix("Value error, ")
