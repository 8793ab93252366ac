"""Where an image's global vector, bag and middle layer are stored, and in what form."""

from __future__ import annotations

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Bags, Features, Matrix, as_float32
from mimsi_index.store import blocks, keys, quantization
from mimsi_index.store.keys import Column
from mimsi_index.store.records import EncoderRecord

_BYTE, _HALF, _SINGLE = np.dtype(np.uint8), np.dtype("<f2"), np.dtype("<f4")
_BAGS_A_BLOCK = 7
_QUANTIZED_BAGS_A_BLOCK = 5  # five bags of the default encoder fill four pages


class Part(NamedTuple):
    """A column, in which a vector or a region is `width` values of one type."""

    column: Column
    dtype: np.dtype[Any]
    width: int


def vectors(encoder: EncoderRecord) -> Part:
    return _of_fixed_size(keys.VECTORS[encoder.slot], _precision(encoder), encoder.dimension)


def regions(encoder: EncoderRecord) -> Part:
    prefix, dimension = keys.BAGS[encoder.slot], encoder.region_dimension
    if bits := encoder.region_bits:
        return Part(Column(prefix, _QUANTIZED_BAGS_A_BLOCK), _BYTE, quantization.region_bytes(dimension, bits))
    return Part(Column(prefix, _BAGS_A_BLOCK), _precision(encoder), dimension)


def middle(encoder: EncoderRecord) -> Part:
    prefix, dimension = keys.MIDDLES[encoder.slot], encoder.middle_dimension
    if encoder.region_bits:
        return _of_fixed_size(prefix, _BYTE, quantization.middle_bytes(dimension))
    return _of_fixed_size(prefix, _SINGLE, dimension)


def columns(encoder: EncoderRecord) -> list[Column]:
    return [part(encoder).column for part in (vectors, regions, middle)]


def can_quantize(encoder: EncoderRecord) -> bool:
    """Whether regions of this shape can be stored as residuals of their global vectors."""
    shares_a_space = encoder.metric == "cosine" and encoder.region_dimension == encoder.dimension
    return shares_a_space and encoder.dimension % quantization.GROUP == 0


def encoded(encoder: EncoderRecord, features: Features) -> Features:
    """Features of the encoder's shape in their stored form, in which quantised values are rows of bytes."""
    stored, bags, layer = features.vectors.astype(_precision(encoder), copy=False), features.bags, features.middle
    if bags is not None and encoder.region_bits:
        codes = quantization.encode_regions(bags, as_float32(stored), encoder.region_bits)
        bags = Bags(cast(Matrix, codes), bags.offsets)
    if layer is not None and encoder.region_bits:
        layer = cast(Matrix, quantization.encode_middle(layer))
    return Features(stored, bags, layer)


def decoded(encoder: EncoderRecord, stored: Features) -> Features:
    whole = as_float32(stored.vectors)
    return Features(whole, decoded_bags(encoder, stored.bags, whole), decoded_middle(encoder, stored.middle))


def decoded_bags(encoder: EncoderRecord, stored: Bags | None, global_vectors: Matrix | None) -> Bags | None:
    """Only quantised bags need their global vectors."""
    if stored is None:
        return None
    if not encoder.region_bits:
        return Bags(as_float32(stored.regions), stored.offsets)
    assert global_vectors is not None
    return Bags(quantization.decode_regions(stored, global_vectors, encoder.region_bits), stored.offsets)


def decoded_middle(encoder: EncoderRecord, stored: NDArray[Any] | None) -> Matrix | None:
    if stored is None:
        return None
    return quantization.decode_middle(stored) if encoder.region_bits else as_float32(stored)


def _precision(encoder: EncoderRecord) -> np.dtype[Any]:
    return _HALF if encoder.metric == "cosine" else _SINGLE


def _of_fixed_size(prefix: bytes, dtype: np.dtype[Any], width: int) -> Part:
    return Part(Column(prefix, blocks.rows_fitting(width * dtype.itemsize)), dtype, width)
