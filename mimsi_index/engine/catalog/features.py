"""Vectors, bags, boxes and middle layers from a host or an encoder, checked and put in one batch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Bags, Features, Matrix, Metric, offsets_of
from mimsi_index.encoders import Encoding
from mimsi_index.engine import checks
from mimsi_index.errors import InvalidInput
from mimsi_index.store import EncoderRecord, layout


def from_encodings(encodings: Sequence[Encoding], metric: Metric) -> tuple[Features, Matrix | None]:
    """An encoder's output as one checked batch, with its regions' boxes."""
    bags, boxes = [item.bag for item in encodings], [item.boxes for item in encodings]
    middle = [item.middle for item in encodings]
    return checked_features(
        [item.vector for item in encodings],
        None if all(bag is None for bag in bags) else bags,
        None if any(box is None for box in boxes) else boxes,
        metric,
        middle=None if all(layer is None for layer in middle) else middle,
    )


def checked_features(
    vectors: Any, bags: Any, boxes: Any, metric: Metric, first_row: int = 0, *, middle: Any = None
) -> tuple[Features, Matrix | None]:
    cosine = metric == "cosine"
    checked = checks.matrix(vectors, '"vectors"', normalize=cosine, first_row=first_row)
    if middle is not None:
        middle = checks.matrix(middle, '"middle"', first_row=first_row)
    if bags is None:
        if boxes is not None:
            raise InvalidInput("boxes outline the regions of bags. Pass bags too.")
        return Features(checked, None, middle), None
    shapes = [_shape(bag) for bag in bags]
    for row, shape in enumerate(shapes):
        if len(shape) != 2 or not 0 < shape[0] <= checks.MAX_REGIONS or shape[1] != shapes[0][1]:
            raise InvalidInput(
                f"Bag {first_row + row} has shape {shape}. Each must be (regions, d), "
                f"with 1 to {checks.MAX_REGIONS} regions and the same d."
            )
    offsets = offsets_of([shape[0] for shape in shapes])
    try:
        regions = checks.matrix(np.concatenate(bags), '"bags"', normalize=cosine)
    except InvalidInput:
        for row, bag in enumerate(bags):  # again, to name the bag
            checks.matrix(bag, f"bag {first_row + row}", normalize=cosine)
        raise
    outlines = None
    if boxes is not None:
        if any(_shape(own) != (shape[0], 4) for own, shape in zip(boxes, shapes, strict=True)):
            raise InvalidInput("boxes must hold one (regions, 4) array for each bag.")
        outlines = checks.matrix(np.concatenate(boxes), '"boxes"')
        if outlines.min() < -1e-3 or outlines.max() > 1.001:
            raise InvalidInput("boxes are fractions of the image, from 0 to 1.")
    return Features(checked, Bags(regions, offsets), middle), outlines


def fit_to(encoder: EncoderRecord, features: Features, path: Path) -> Features:
    """Check features against the shape of an index's vectors, which the first ones fix.

    An image may come without a middle layer, and an index that has none leaves it out.
    """
    vectors, bags = features.vectors, features.bags
    dimension, region_dimension = vectors.shape[1], 0 if bags is None else bags.regions.shape[1]
    if not encoder.dimension:
        encoder.dimension, encoder.region_dimension = dimension, region_dimension
        encoder.middle_dimension = 0 if features.middle is None else features.middle.shape[1]
        if not layout.can_quantize(encoder):
            encoder.region_bits = 0
    if dimension != encoder.dimension:
        raise InvalidInput(
            f"{path.name} holds {encoder.dimension}-d vectors, but these have {dimension} dimensions. "
            "Use the encoder the index was built with."
        )
    if bags is None and encoder.region_dimension == dimension:
        bags = Bags(vectors, np.arange(len(vectors) + 1))  # the whole image as its one region
    elif region_dimension != encoder.region_dimension:
        held, given = (
            f"bags of {d}-d regions" if d else "no bags" for d in (encoder.region_dimension, region_dimension)
        )
        raise InvalidInput(f"{path.name} holds {held}, but these images have {given}. Pass the same kind for all.")
    middle = features.middle_or_zeros(encoder.middle_dimension) if encoder.middle_dimension else None
    if middle is not None and middle.shape[1] != encoder.middle_dimension:
        raise InvalidInput(
            f"{path.name} holds a {encoder.middle_dimension}-d middle layer, but this one has {middle.shape[1]} "
            "dimensions. Use the encoder the index was built with."
        )
    return Features(vectors, bags, middle)


def _shape(value: Any) -> tuple[int, ...]:
    try:
        return np.shape(value)
    except ValueError:  # ragged
        return ()
