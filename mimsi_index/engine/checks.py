"""Arguments from outside, checked and put in one form before anything is stored."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np

from mimsi_index.arrays import Matrix, unit
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Box
from mimsi_index.store import codec

MAX_ID_BYTES = 500
MAX_NAME_LENGTH = 1000
MAX_METADATA_BYTES = 64 << 10
MAX_METADATA_DEPTH = 16
MAX_DIMENSION = 8192
MAX_REGIONS = 256
_MISSING_IN_PANDAS = "NaTType", "NAType"  # by name, so that pandas need not be imported
_MAX_SQUARED_LENGTH = 1e30  # sums of squared distances must stay finite in float32


def several(values: Any) -> list[Any]:
    """A bare value where several are expected is one value."""
    if values is None:
        return []
    if isinstance(values, np.ndarray):
        return values.reshape(-1).tolist()
    if hasattr(values, "to_pylist"):  # an Arrow column, whose items are Arrow's own types
        return list(values.to_pylist())
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | bytes) else [values]


def several_images(values: Any) -> list[Any]:
    """As `several`, where a value may itself be an array: a picture, or a vector of floats."""
    if isinstance(values, np.ndarray):
        if values.ndim == 4 or (values.ndim == 2 and values.dtype.kind == "f"):
            return list(values)
        if values.ndim == 3 or (values.ndim == 2 and values.dtype == np.uint8):
            return [values]
    if isinstance(values, bytearray | memoryview) or hasattr(values, "read"):
        return [values]
    listed = several(values)
    return [listed] if listed and all(isinstance(value, float | np.floating) for value in listed) else listed


def is_id(value: object) -> bool:
    """Whether a value has a type that `image_id` reads."""
    return isinstance(value, str | numbers.Integral | UUID)


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be text, not {type(value).__name__}.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"{what} {value[:50]!r} is not valid Unicode.") from None
    return str(value)


def image_id(value: object) -> str:
    if type(value) is str and value.isascii() and 0 < len(value) <= MAX_ID_BYTES:
        return value
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        if abs(int(value)) >= 10 ** (MAX_ID_BYTES - 1):
            raise InvalidInput(f"An id takes 1 to {MAX_ID_BYTES} bytes, but this number has more digits.")
        return str(value)
    checked = text(str(value) if isinstance(value, UUID) else value, "An id")
    if not 0 < len(checked.encode()) <= MAX_ID_BYTES:
        raise InvalidInput(f"An id takes 1 to {MAX_ID_BYTES} bytes, but {checked[:50]!r} does not.")
    return checked


def name(value: object, what: str = "A concept's name") -> str:
    checked = text(value, what).strip()
    if not 0 < len(checked) <= MAX_NAME_LENGTH:
        raise InvalidInput(f"{what} takes 1 to {MAX_NAME_LENGTH} characters, not {len(checked)}.")
    return checked


def user(value: object) -> str | None:
    if value is None:
        return None
    return image_id(value) if isinstance(value, int | UUID) else name(value, "A user's name")


def count(value: object, what: str = "k") -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or int(value) < 0:
        raise InvalidInput(f"{what} must be a whole number from 0 up, not {value!r}.")
    return min(int(value), sys.maxsize)  # the most that slices and arrays take


def number(value: object, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not low <= float(value) <= high:
        bounds = "" if math.isinf(high) else f" from {low:g} to {high:g}"
        raise InvalidInput(f"{what} must be a number{bounds}, not {value!r}.")
    return float(value)


def encoder_options(value: object) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InvalidInput(f"encoder_options maps the names of options to values, but is a {type(value).__name__}.")
    return dict(value or {})


def labels(value: Any) -> Mapping[Any, Any]:
    """The argument of `label`: a mapping, or a pandas Series whose index names the images."""
    if isinstance(value, Mapping):
        return value
    if not (hasattr(value, "dropna") and getattr(value, "ndim", 0) == 1):
        raise InvalidInput(
            f"label takes a mapping from images to concepts, not {type(value).__name__}. "
            "Pass a data frame to import_labels."
        )
    by_image: dict[Any, dict[Any, Any]] = {}
    for image, names in value.dropna().items():  # an image may stand in the index several times
        if isinstance(names, bool | np.bool_):
            names = {name(value.name, "The name of a Series of yes and no"): names}
        answers = names.items() if isinstance(names, Mapping) else [(own, True) for own in several(names)]
        known = by_image.setdefault(image, {})
        if both := [concept for concept, answer in answers if known.setdefault(concept, answer) != answer]:
            raise InvalidInput(f"The image {image!r} has both a yes and a no for {both[0]!r}. Give one answer for it.")
    return by_image


def box(value: Any) -> Box:
    sides = [number(side, "A side of a box", 0, 1) for side in several(value)]
    if len(sides) != 4 or sides[0] >= sides[2] or sides[1] >= sides[3]:
        raise InvalidInput(f"A box is (left, top, right, bottom) with left < right and top < bottom, not {value!r}.")
    return sides[0], sides[1], sides[2], sides[3]


def matrix(values: Any, what: str, *, normalize: bool = False, first_row: int = 0) -> Matrix:
    """An (n, d) float32 array of finite numbers, scaled to unit rows if asked."""
    try:
        array = np.asarray(values)
    except ValueError:
        sizes = [np.size(row) for row in values]
        odd = next((row for row, size in enumerate(sizes) if size != sizes[0]), 0)
        raise InvalidInput(
            f"Row {first_row + odd} of {what} has {sizes[odd]} values, but others have {sizes[0]}."
        ) from None
    if array.dtype.kind not in "biuf" or array.ndim != 2:
        raise InvalidInput(f"{what} must be an (n, d) array of numbers, not {array.dtype} of shape {array.shape}.")
    if not 0 < array.shape[1] <= MAX_DIMENSION:
        raise InvalidInput(f"{what} has {array.shape[1]} dimensions; an index takes 1 to {MAX_DIMENSION}.")
    with np.errstate(all="ignore"):
        array = array.astype(np.float32, copy=False)
        squares = np.einsum("nd,nd->n", array, array)
    for bad, problem in (
        (~(squares < _MAX_SQUARED_LENGTH), "holds NaN, infinity or a value past 1e15"),
        (normalize & (squares < 1e-36), "is zero, which has no cosine to anything"),
    ):
        if bad.any():
            raise InvalidInput(f"Row {first_row + int(bad.argmax())} of {what} {problem}.")
    return unit(array) if normalize else array


def metadata(value: object) -> dict[str, Any]:
    """A mapping as JSON would hold it: dates become ISO 8601 text, NaN and NaT None, sets and tuples lists."""
    if type(value) is dict and _is_simple(value):
        return value.copy()
    if not isinstance(value, Mapping):
        raise InvalidInput(f"Metadata must be a mapping of names to values, not {type(value).__name__}.")
    checked = plain(value)
    if any(key.startswith("$") for key in checked):
        raise InvalidInput('A metadata name cannot start with "$", which marks the operators of filters.')
    if len(codec.pack(checked)) > MAX_METADATA_BYTES:
        raise InvalidInput(f"An image's metadata may take {MAX_METADATA_BYTES >> 10} KiB at most.")
    return checked


def _is_simple(value: dict[Any, Any]) -> bool:
    """Whether a mapping is, like most, too small and flat to need converting or measuring."""
    for key, item in value.items():
        if not (type(key) is str and key.isascii() and len(key) < 200 and key[:1] != "$"):
            return False
        if not (item.isascii() and len(item) < 800 if type(item) is str else type(item) is int and abs(item) < 1 << 63):
            return False
    return len(value) <= 64


def plain(value: Any, depth: int = 0) -> Any:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return value
    if type(value).__name__ in _MISSING_IN_PANDAS:
        return None
    if isinstance(value, str | PurePath | UUID):
        return text(value if isinstance(value, str) else str(value), "A metadata value")
    if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
        return int(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    if depth >= MAX_METADATA_DEPTH:
        raise InvalidInput(f"Metadata may nest {MAX_METADATA_DEPTH} deep at most.")
    if isinstance(value, Mapping):
        return {text(key, "A metadata name"): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    raise InvalidInput(
        f"Metadata holds text, 64-bit numbers, dates, lists and mappings, not this {type(value).__name__}."
    )


def metadata_each(value: object, images: int) -> list[dict[str, Any] | None]:
    """One mapping for all the images, or one for each."""
    if value is None or isinstance(value, Mapping):
        return [None if value is None else metadata(value)] * images
    each = several(value)
    if len(each) != images:
        raise InvalidInput(
            f"There are {images} images but metadata for {len(each)}. Pass one mapping, or one an image."
        )
    return [None if item is None else metadata(item) for item in each]
