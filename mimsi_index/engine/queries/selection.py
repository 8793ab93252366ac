"""The images that a call is about, where refs may be mixed with pictures and vectors from outside the index."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from mimsi_index.arrays import Mask, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.queries import examples, images
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Where

T = TypeVar("T")

_PICTURES_A_PASS = 64


@dataclass(frozen=True)
class Selection:
    """`is_indexed` has a place for each image, in the caller's order. It sorts them into `rows` and `outside`."""

    is_indexed: Mask
    rows: Rows
    outside: list[Any]

    def batches(self, view: View) -> Iterator[list[examples.Example]]:
        """The outside images, encoded a few at a time."""
        for start in range(0, len(self.outside), _PICTURES_A_PASS):
            yield examples.from_outside(view, self.outside[start : start + _PICTURES_A_PASS])

    def in_order(self, of_rows: list[T], of_outside: list[T]) -> list[T]:
        """The results for both kinds, in the caller's order."""
        if not self.outside:
            return of_rows
        indexed, outside = iter(of_rows), iter(of_outside)
        return [next(indexed if is_indexed else outside) for is_indexed in self.is_indexed.tolist()]


def of(view: View, given: Any, where: Where | None = None) -> Selection:
    """Of the images given or, without any, of those that pass a filter."""
    if given is None or where is not None:
        rows = images.selected(view, given, where)
        return Selection(np.ones(len(rows), bool), rows, [])
    listed = checks.several_images(given)
    found = [examples.row_of(view, image) for image in listed]
    return Selection(
        np.array([row is not None for row in found], bool),
        np.array([row for row in found if row is not None], np.int64),
        [image for image, row in zip(listed, found, strict=True) if row is None],
    )


def require_images(view: View) -> None:
    """An image from outside is scored against the collection."""
    if not view.header.count:
        raise InvalidInput(f"{view.engine.path.name} holds no images to compare a picture with. Add some first.")
