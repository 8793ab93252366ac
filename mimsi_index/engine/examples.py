"""What `like=` names: an indexed image, an outside picture or a vector, whole or cut to a box."""

from __future__ import annotations

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Bags, Features, Matrix
from mimsi_index.engine import catalog, checks, ingest, refs
from mimsi_index.engine.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.results import Box


@dataclass(frozen=True)
class Example:
    """One image's features. `row` is set if it is an indexed image, whole."""

    features: Features
    row: int | None = None
    boxes: Matrix | None = None


def listed(like: Any) -> list[Any]:
    """One example or several, as a list. A flat sequence of floats is one vector."""
    if like is None:
        return []
    if isinstance(like, list | tuple) and not (like and any(isinstance(v, float | np.floating) for v in like)):
        return list(like)
    return [like]


def resolve(view: View, like: Any, box: Box | None = None) -> Example:
    is_ref = isinstance(like, str | numbers.Integral | os.PathLike)
    row = refs.find(view, like) if isinstance(like, os.PathLike) else refs.row(view, like) if is_ref else None  # type: ignore[arg-type]
    if row is not None:
        return _indexed(view, row, box)
    if isinstance(like, os.PathLike):
        like = Path(like).expanduser()
        if not like.exists():
            raise NotFound(f"{like} is not in {view.engine.path.name}, and there is no such file.")
    elif isinstance(like, list | tuple) or (isinstance(like, np.ndarray) and _is_vector(view, like)):
        if box is not None:
            raise InvalidInput("A vector has no box. Pass a picture or an indexed image with box=.")
        return _vector(view, like)
    return _encoded(view, like, box)


def whole(view: View, examples: Sequence[Example]) -> Features:
    """The examples in the shape of the index's images: a bare vector stands in for its own bag."""
    return Features.join(
        [catalog.fit_to(view.header.encoder, example.features, view.engine.path) for example in examples]
    )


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

    record = view.header.encoder
    encoder = view.engine.encoder(record)
    picture = images.decode(source, encoder.size, box=box)
    features, boxes = ingest.from_encodings([encoder.encode(picture)], record.metric)
    return Example(features if record.region_dimension else Features(features.vectors), None, boxes)


def _indexed(view: View, row: int, box: Box | None) -> Example:
    """With a box: the crop encoded afresh if the picture can be had, else the stored region that overlaps it most."""
    rows = np.array([row])
    features = view.features(rows)
    if box is None:
        return Example(features, row)
    from mimsi_index.engine.files import pictures

    try:
        view.engine.encoder(view.header.encoder)
        return _encoded(view, pictures.picture(view.engine, view.records(rows)[0]), box)
    except (InvalidInput, NotFound):
        if features.bags is None or not (outlines := view.txn.boxes(rows)[0]).any():
            raise
    region = features.bags.regions[[overlaps(outlines, box).argmax()]]
    fits = region.shape == features.vectors.shape
    return Example(Features(region if fits else features.vectors, Bags.of([region])))


def overlaps(outlines: Matrix, box: Box) -> Matrix:
    """The intersection over union of (n, 4) boxes with one box."""
    sides = np.minimum(outlines[:, 2:], box[2:]) - np.maximum(outlines[:, :2], box[:2])
    shared = sides.clip(0).prod(1)
    areas = (outlines[:, 2:] - outlines[:, :2]).prod(1) + (box[2] - box[0]) * (box[3] - box[1])
    return shared / (areas - shared)
