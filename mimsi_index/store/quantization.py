"""Regions and the middle layer as a few bytes each. `docs/export-format.md` specifies both codes.

A region is stored as its residual: what is left of it once the part along its image's global vector is taken off.
A rotation makes the residual's coordinates about equally large, and each is rounded to one of a few levels.
"""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Bags, Matrix, unit

Codes = NDArray[np.uint8]

# For each number of bits, the positive levels with the least squared error for a standard normal (Lloyd and Max).
_LEVELS = {
    1: (0.7979,),
    2: (0.4528, 1.510),
    4: (0.1284, 0.3881, 0.6568, 0.9424, 1.256, 1.618, 2.069, 2.733),
}
BITS = tuple(_LEVELS)
GROUP = 32  # coordinates that are rotated together; rotating all 768 would cost 24 times as much and gain 0.003
_FACTOR_BYTES = 4  # two float16 for a region, one float32 for a middle layer
_BAGS_A_PASS = 8  # few enough to stay in the processor's cache


def region_bytes(dimension: int, bits: int) -> int:
    return _FACTOR_BYTES + dimension * bits // 8


def middle_bytes(dimension: int) -> int:
    return _FACTOR_BYTES + dimension


def encode_regions(bags: Bags, vectors: Matrix, bits: int) -> Codes:
    """(regions, `region_bytes`) codes of n bags, given their (n, d) global vectors. d is a multiple of `GROUP`.

    The two factors are chosen so that a decoded region keeps its length and its cosine to the global vector.
    """
    codes = np.empty((len(bags.regions), region_bytes(vectors.shape[1], bits)), np.uint8)
    levels, lengths = _levels(bits), np.linalg.norm(vectors, axis=1)
    for images, span, owners in _passes(bags):
        directions, regions = unit(vectors[images])[owners], bags.regions[span]
        along = np.vecdot(regions, directions)
        residuals = regions - along[:, None] * directions
        standard = _rotated(unit(residuals)) * np.float32(vectors.shape[1] ** 0.5)
        digits = np.zeros(standard.shape, np.uint8)
        for edge in (levels[1:] + levels[:-1]) / 2:
            digits += standard > edge
        packed = _packed(digits, bits)
        rounded = _rotated(_looked_up(packed, bits))
        leak = np.vecdot(rounded, directions)
        scale = np.linalg.norm(residuals, axis=1) / np.sqrt(np.maximum(np.vecdot(rounded, rounded) - leak**2, 1e-6))
        factors = np.stack([(along - scale * leak) / lengths[images][owners], scale], axis=1)
        codes[span] = np.hstack([factors.astype("<f2").view(np.uint8), packed])
    return codes


def decode_regions(coded: Bags, vectors: Matrix, bits: int) -> Matrix:
    """The (regions, d) vectors of n bags whose regions are codes. Costs O(regions * d * GROUP)."""
    codes = coded.regions.view(np.uint8)
    factors = region_factors(codes).astype(np.float32)
    regions = np.empty((len(codes), vectors.shape[1]), np.float32)
    for images, span, owners in _passes(coded):
        own = regions[span]
        np.matmul(_looked_up(codes[span, _FACTOR_BYTES:], bits).reshape(-1, GROUP), _rotation(), own.reshape(-1, GROUP))
        own *= factors[span, 1:]
        shares = factors[span, :1] * (owners[:, None] == np.arange(owners[-1] + 1))
        own += shares @ vectors[images]
    return regions


def region_factors(codes: Codes) -> Matrix:
    """(regions, 2): the weight of the global vector and of the residual."""
    return np.ascontiguousarray(codes[:, :_FACTOR_BYTES]).view("<f2")


def encode_middle(middle: Matrix) -> Codes:
    """(n, `middle_bytes`) codes: a step, and each of the e values as a signed number of steps."""
    steps = (np.abs(middle).max(axis=1, keepdims=True) / 127).astype("<f4")
    counts = np.rint(middle / np.maximum(steps, np.float32(1e-37))).astype(np.int8)
    return np.hstack([steps.view(np.uint8), counts.view(np.uint8)])


def decode_middle(codes: Codes) -> Matrix:
    return np.ascontiguousarray(codes[:, :_FACTOR_BYTES]).view("<f4") * codes[:, _FACTOR_BYTES:].view(np.int8)


def _passes(bags: Bags) -> list[tuple[slice, slice, NDArray[np.intp]]]:
    """A few images at a time: the images, their regions, and each region's place among those images."""
    places = np.repeat(np.arange(len(bags)) % _BAGS_A_PASS, bags.sizes)
    passes = []
    for start in range(0, len(bags), _BAGS_A_PASS):
        end = min(start + _BAGS_A_PASS, len(bags))
        span = slice(bags.offsets[start], bags.offsets[end])
        passes.append((slice(start, end), span, places[span]))
    return passes


def _packed(digits: Codes, bits: int) -> Codes:
    """The first digit takes the lowest bits of a byte."""
    packed = np.zeros((len(digits), digits.shape[1] * bits // 8), np.uint8)
    for place, shift in enumerate(range(0, 8, bits)):
        packed |= digits[:, place :: 8 // bits] << shift
    return packed


def _looked_up(packed: Codes, bits: int) -> Matrix:
    return _levels_of_bytes(bits).take(packed, axis=0, mode="clip").reshape(len(packed), -1)


def _rotated(vectors: Matrix) -> Matrix:
    return (vectors.reshape(-1, GROUP) @ _rotation()).reshape(vectors.shape)


def _levels(bits: int) -> Matrix:
    positive = np.array(_LEVELS[bits], np.float32)
    return np.concatenate([-positive[::-1], positive])


@functools.cache
def _levels_of_bytes(bits: int) -> Matrix:
    return _levels(bits)[np.arange(256)[:, None] >> np.arange(0, 8, bits) & 2**bits - 1]


@functools.cache
def _rotation() -> Matrix:
    """Sylvester's Hadamard matrix, which is its own inverse. scipy has it too, but is slow to import."""
    numbers = np.arange(GROUP)
    return ((-1.0) ** np.bitwise_count(numbers[:, None] & numbers) / GROUP**0.5).astype(np.float32)
