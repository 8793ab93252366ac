"""What `like=` names: an indexed image, an outside picture or a vector, whole or cut to a box."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Bags, Features, Matrix, overlaps
from mimsi_index.encoders import Encoding
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.catalog.features import fit_to, from_encodings
from mimsi_index.engine.methods.protocol import ConceptModel
from mimsi_index.engine.retrieval import nearby
from mimsi_index.engine.snapshots.view import NEIGHBORS, View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.paths import expanded
from mimsi_index.results import Box

MOST_EXAMPLES = 4096


@dataclasses.dataclass(frozen=True)
class Example:
    """One image's features. `row` is set if it is an indexed image, whole."""

    features: Features
    row: int | None = None
    boxes: Matrix | None = None
    is_region: bool = False  # one stored region stands in for a crop

    def region_for(self, model: ConceptModel) -> Box | None:
        """The box of the region that decides an outside picture's score."""
        places = None if self.boxes is None else model.best_regions(self.features)
        if places is None or self.boxes is None:
            return None
        left, top, right, bottom = self.boxes[places[0]].astype(float).round(3).tolist()
        return left, top, right, bottom


def listed(like: Any) -> list[Any]:
    """One example or several, as a list. A flat sequence of floats is one vector."""
    if like is None:
        return []
    if isinstance(like, list | tuple) and not (like and any(isinstance(v, float | np.floating) for v in like)):
        if len(like) > MOST_EXAMPLES:
            raise InvalidInput(
                f"like= and unlike= take {MOST_EXAMPLES:,} examples at most, not {len(like):,}. "
                "Teach a concept with them instead, and search for that."
            )
        return list(like)
    return [like]


def resolve(view: View, like: Any, box: Box | None = None) -> Example:
    row = row_of(view, like)
    return _outside(view, like, box) if row is None else _indexed(view, row, box)


def row_of(view: View, image: Any) -> int | None:
    """None for an image from outside the index. An id must be in it."""
    if checks.is_id(image):
        return refs.row(view, image)
    return refs.find(view, Path(image)) if isinstance(image, os.PathLike) else None


def from_outside(view: View, images: Sequence[Any]) -> list[Example]:
    """Pictures and vectors that are not in the index. The threads that encode them read only the view's header."""
    with ThreadPoolExecutor(view.engine.threads) as pool:
        return list(pool.map(lambda image: _outside(view, image, None), images))


def _outside(view: View, like: Any, box: Box | None) -> Example:
    if isinstance(like, os.PathLike):
        like = expanded(like)
        if not like.exists():
            raise NotFound(f"{like} is not in {view.engine.path.name}, and there is no such file.")
    elif isinstance(like, list | tuple | Encoding) or (isinstance(like, np.ndarray) and _is_vector(view, like)):
        if box is not None:
            raise InvalidInput("A vector has no box. Pass a picture or an indexed image with box=.")
        return _given(view, like) if isinstance(like, Encoding) else _vector(view, like)
    return _encoded(view, like, box)


def whole(view: View, examples: Sequence[Example]) -> Features:
    """The examples in the shape of the index's images."""
    has_bags = view.header.encoder.region_dimension
    parts = (example.features for example in examples)
    return Features.join([_completed(view, own) if has_bags and own.bags is None else own for own in parts])


def _completed(view: View, bare: Features) -> Features:
    """A bare vector borrows the rest from the image nearest to it. Far from all, it is its own only region."""
    nearest, closeness = nearby.nearest(view, bare.vectors[0], 1)
    if not len(nearest):
        return bare
    is_far = closeness[0] < view.txn.links(nearest, NEIGHBORS)[1].min()
    if is_far and view.header.encoder.region_dimension == view.header.encoder.dimension:
        return Features(bare.vectors, Bags.of([bare.vectors]))
    return dataclasses.replace(view.features(nearest), vectors=bare.vectors)


def _is_vector(view: View, array: np.ndarray) -> bool:
    return array.ndim < 2 or array.shape == (1, view.header.encoder.dimension)


def _vector(view: View, values: Any) -> Example:
    encoder = view.header.encoder
    row = values.reshape(1, -1) if isinstance(values, np.ndarray) else [values]
    vectors = checks.matrix(row, '"like"', normalize=encoder.metric == "cosine")
    if encoder.dimension and vectors.shape[1] != encoder.dimension:
        raise InvalidInput(
            f'{view.engine.path.name} holds {encoder.dimension}-d vectors, but "like" has {vectors.shape[1]} '
            "dimensions. Use the encoder the index was built with."
        )
    return Example(Features(vectors))


def _encoded(view: View, source: Any, box: Box | None) -> Example:
    from mimsi_index import images

    encoder = view.engine.encoder(view.header.encoder)
    picture = images.decode(source, encoder.size, box=box)
    return _given(view, encoder.encode(picture))


def _given(view: View, encoding: Encoding) -> Example:
    record = dataclasses.replace(view.header.encoder)  # the first vectors fix the shape, and these are not stored
    features, boxes = from_encodings([encoding], record.metric)
    if features.bags is None or not record.region_dimension:
        return _vector(view, features.vectors)
    return Example(fit_to(record, features, view.engine.path), None, boxes)


def _indexed(view: View, row: int, box: Box | None) -> Example:
    """With a box: the crop encoded afresh if the picture can be had, else the stored region that overlaps it most."""
    rows = np.array([row])
    features = view.features(rows)
    if box is None:
        return Example(features, row)
    from mimsi_index.engine.catalog import pixels

    try:
        if view.header.encoder.name == "vectors":
            raise InvalidInput("That image has no region outlines to cut a box from. Add it with bags= and boxes=.")
        view.engine.encoder(view.header.encoder)
        return _encoded(view, pixels.source(view.engine, view.records(rows)[0]), box)
    except (InvalidInput, NotFound):
        if features.bags is None or not (outlines := view.txn.boxes(rows)[0]).any():
            raise
    region = features.bags.regions[[overlaps(outlines, box).argmax()]]
    fits = region.shape == features.vectors.shape
    return Example(Features(region if fits else features.vectors, Bags.of([region])), is_region=True)
