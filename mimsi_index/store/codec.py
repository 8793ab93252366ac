"""Values as bytes: msgpack with arrays, sealed by a checksum."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from typing import Any, TypeVar

import msgpack
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from mimsi_index.errors import Damaged

T = TypeVar("T")
Buffer = bytes | memoryview

CHECKSUM_SIZE = 8
_ARRAY = 1  # msgpack extension code


class Broken(Damaged):
    """A stored value is missing or fails its checksum. The store adds the name of the index."""

    def __init__(self) -> None:
        super().__init__("A stored value is missing or fails its checksum.")


class UnknownFields(TypeError):
    """A record passes its checksum but has another shape than this release knows, so a newer release wrote it."""


def seal(payload: bytes, place: int) -> bytes:
    """The checksum covers the value's place too, so that a damaged key cannot pass a value off as another."""
    return payload + xxh3_64_digest(payload, place)


def unseal(sealed: Buffer, place: int) -> Buffer:
    payload = sealed[:-CHECKSUM_SIZE]
    if xxh3_64_digest(payload, place) != sealed[-CHECKSUM_SIZE:]:
        raise Broken
    return payload


def encode(key: bytes, value: Any) -> bytes:
    return seal(pack(value), xxh3_64_intdigest(key))


def decode(key: Buffer, sealed: Buffer) -> Any:
    return unpack(unseal(sealed, xxh3_64_intdigest(key)))


def pack(value: Any) -> bytes:
    """Serialise plain values, numeric arrays and dataclasses of them. A dataclass becomes a map of its fields."""
    return msgpack.packb(value, default=_plain)


def unpack(payload: Buffer) -> Any:
    return msgpack.unpackb(payload, ext_hook=_array)


def restore(kind: type[T], value: Any) -> T:
    """Rebuild a dataclass, and those nested in it, from the maps that `unpack` gives.

    Raises `UnknownFields` for a value of another shape.
    """
    if not isinstance(value, dict):
        raise UnknownFields(kind)
    fields = _nested(kind)  # type: ignore[arg-type]
    nested: dict[str, Any] = {name: restore(own, value[name]) for name, own in fields if value.get(name) is not None}
    try:
        return kind(**value | nested)
    except TypeError as error:
        raise UnknownFields(kind) from error


@functools.cache
def _nested(kind: type) -> list[tuple[str, type]]:
    """The fields of a dataclass that hold a dataclass, or one or None."""
    found = []
    for name, hint in typing.get_type_hints(kind).items():
        options = typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
        found += [(name, option) for option in options if isinstance(option, type) and dataclasses.is_dataclass(option)]
    return found


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        little = value.astype(value.dtype.newbyteorder("<"), copy=False)
        return msgpack.ExtType(_ARRAY, msgpack.packb([little.dtype.str, little.shape, little.tobytes()]))
    if isinstance(value, np.generic):
        return value.item()
    return {name: getattr(value, name) for name in _field_names(type(value))}  # type: ignore[arg-type]


@functools.cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def _array(_code: int, data: bytes) -> NDArray[Any]:
    dtype, shape, content = msgpack.unpackb(data)
    return np.frombuffer(content, dtype).reshape(shape)
