"""Nested dataclasses of arrays as JSON and a list of arrays. The reader's own types decide what is built from them."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

_HALF_PRECISION_RANGE = (1e-2, 1e4)  # of a matrix's largest value
_SMALL = 1024  # values, below which a matrix is kept as it is

_type_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


class Flattener:
    """Collects each distinct array once. A large matrix loses its repeated rows and, if they fit, half of its bits."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._places: dict[Any, int] = {}

    def flattened(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(value)
        if dataclasses.is_dataclass(value):
            return {field.name: self.flattened(getattr(value, field.name)) for field in dataclasses.fields(value)}
        if isinstance(value, dict):
            return {name: self.flattened(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.flattened(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    def _array(self, array: NDArray[Any]) -> dict[str, int]:
        if array.ndim != 2 or array.dtype.kind != "f" or array.size < _SMALL:
            return {"array": self._place(array)}
        low, high = _HALF_PRECISION_RANGE
        array = np.ascontiguousarray(array, np.float16 if low < np.abs(array).max() < high else np.float32)
        whole_rows = array.view(f"V{array.shape[1] * array.itemsize}").ravel()
        _, firsts, rows = np.unique(whole_rows, return_index=True, return_inverse=True)
        return {"array": self._place(array[firsts]), "rows": self._place(rows.astype(np.int32))}

    def _place(self, array: NDArray[Any]) -> int:
        place = self._places.setdefault((array.dtype, array.shape, xxh3_128_digest(array.tobytes())), len(self.arrays))
        if place == len(self.arrays):
            self.arrays.append(array)
        return place


class Builder:
    """Undoes a `Flattener`. An array that was stored once is held once."""

    def __init__(self, read_array: Callable[[int], NDArray[Any]], most_bytes: int) -> None:
        self._read_array, self._bytes_left = read_array, most_bytes
        self._arrays: dict[tuple[int, int | None], NDArray[Any]] = {}

    def built(self, kind: Any, value: Any) -> Any:
        """Raises `TypeError`, `ValueError` or `LookupError` for a value that does not have the type."""
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin in (types.UnionType, typing.Union):
            if value is None and types.NoneType in arguments:
                return None
            return self.built(arguments[0], value)
        if dataclasses.is_dataclass(kind):
            hints = _type_hints(kind)
            return kind(**{name: self.built(hints[name], item) for name, item in value.items()})  # type: ignore[operator]
        if origin is dict:
            return {name: self.built(arguments[1], item) for name, item in value.items()}
        if origin is list or (origin is tuple and arguments[-1] is ...):
            return origin(self.built(arguments[0], item) for item in value)
        if origin is tuple:
            return tuple(self.built(own, item) for own, item in zip(arguments, value, strict=True))
        if origin is typing.Literal:
            return arguments[arguments.index(value)]
        if kind in (str, bool, int, float):
            if not isinstance(value, int | float if kind is float else kind):
                raise TypeError(f"a {type(value).__name__} stands for a {kind.__name__}")
            return value
        key = int(value["array"]), value.get("rows")
        if key not in self._arrays:
            self._arrays[key] = self._array(*key)
        return self._arrays[key]

    def _array(self, place: int, rows_place: int | None) -> NDArray[Any]:
        array = self._read_array(place)
        rows = None if rows_place is None else self._read_array(int(rows_place))
        self._bytes_left -= 4 * (array.size if rows is None else rows.size * array[0].size)
        if self._bytes_left < 0:
            raise ValueError("it unpacks to far more than such a file does")
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
            if not np.isfinite(array).all():
                raise ValueError("an array holds NaN or infinity")
        return array if rows is None else array[rows]
