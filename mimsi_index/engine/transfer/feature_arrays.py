"""An encoder's record and images' vectors as an archive holds them: in their stored form, so that nothing is lost."""

from __future__ import annotations

from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Bags, Features, Matrix, Metric, Rows, offsets_of
from mimsi_index.engine import checks
from mimsi_index.engine.snapshots.view import View
from mimsi_index.formats import archive
from mimsi_index.formats.archive import bounded, require
from mimsi_index.store import EncoderRecord, layout, quantization

_ENCODER_FIELDS = ("name", "identity", "metric", "options", "text", "dimension", "region_dimension")
_LATER_ENCODER_FIELDS = ("middle_dimension", "region_bits")  # an export of version 1 lacks them


def described(encoder: EncoderRecord) -> dict[str, Any]:
    return {name: getattr(encoder, name) for name in _ENCODER_FIELDS + _LATER_ENCODER_FIELDS}


def read_encoder(description: dict[str, Any]) -> EncoderRecord:
    later = {name: description.get(name, 0) for name in _LATER_ENCODER_FIELDS}
    encoder = EncoderRecord(**{name: description[name] for name in _ENCODER_FIELDS}, **later)
    require(encoder.metric in get_args(Metric), "its metric is unknown")
    for size in encoder.dimension, encoder.region_dimension, encoder.middle_dimension:
        bounded(size, checks.MAX_DIMENSION, "a dimension")
    if bounded(encoder.region_bits, 8, "region_bits"):
        require(encoder.region_bits in quantization.BITS and layout.can_quantize(encoder), "its codes are unknown")
    if not Path(encoder.options.get("model_dir", ".")).is_dir():  # a folder of the machine that exported
        del encoder.options["model_dir"]
    return encoder


def write(view: View, out: archive.Writer, folder: str, rows: Rows) -> list[int]:
    """Returns the size of each row's bag."""
    if not len(rows):
        return []
    stored = view.txn.stored_features(rows)
    out.array(f"{folder}/vectors.npy", stored.vectors)
    if stored.middle is not None:
        out.array(f"{folder}/middle.npy", stored.middle)
    if stored.bags is None:
        return [0] * len(rows)
    out.array(f"{folder}/regions.npy", stored.bags.regions)
    out.array(f"{folder}/boxes.npy", np.concatenate(view.txn.boxes(rows)).astype(np.float32))
    return list(stored.bags.sizes.tolist())


def read(
    export: archive.Reader, folder: str, encoder: EncoderRecord, sizes: list[int]
) -> tuple[Features, Matrix | None]:
    """The checked features of images with bags of these sizes, and their regions' boxes."""
    vectors = _stored_array(export, f"{folder}/vectors.npy", layout.vectors(encoder), len(sizes))
    bags = boxes = middle = None
    if encoder.region_dimension:
        regions = _stored_array(export, f"{folder}/regions.npy", layout.regions(encoder), sum(sizes))
        boxes = checks.matrix(export.array(f"{folder}/boxes.npy"), "boxes.npy")
        require(all(sizes) and boxes.shape == (len(regions), 4), "the regions do not match the images")
        if encoder.region_bits:
            checks.matrix(quantization.region_factors(regions), "regions.npy")
        bags = Bags(regions, offsets_of(sizes))
    if encoder.middle_dimension:
        middle = _stored_array(export, f"{folder}/middle.npy", layout.middle(encoder), len(sizes))
        with np.errstate(all="ignore"):
            checks.matrix(layout.decoded_middle(encoder, middle), "middle.npy")
    return Features(vectors, bags, middle), boxes


def _stored_array(export: archive.Reader, name: str, part: layout.Part, rows: int) -> NDArray[Any]:
    """Codes are taken as they are, since quantising their values again would lose more."""
    array = export.array(name)
    require(array.shape == (rows, part.width), f"the {Path(name).stem} do not match the images")
    if part.dtype != np.uint8:
        return checks.matrix(array, Path(name).name)
    require(array.dtype == np.uint8, f"{Path(name).name} does not hold codes")
    return array
