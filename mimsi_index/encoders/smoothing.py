"""Even out the channels that enter each linear layer, so that one int8 scale suits them all.

A few channels of a trained transformer are far larger than the rest and would take the whole int8 range. Each
channel is centred and shrunk, and the next layer's weights undo that (SmoothQuant, Xiao et al. 2023, with a shift).
The smoothed block computes the same function; only its rounding errors are smaller.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Matrix, Vector
from mimsi_index.encoders.weights import Affine, Block


@dataclass(frozen=True)
class Recipe:
    strength: float  # 1 evens out the activations, 0 the weights
    floor: float  # in median ranges: a channel that was quiet on the samples may be loud on a photograph
    precise_blocks: int  # how many of the first blocks take their inputs in 16 bits


# An image tower's first block has by far the most uneven inputs. Once it is precise, the others need less smoothing,
# which spares their weights.
IMAGES = Recipe(strength=0.55, floor=1.0, precise_blocks=1)
PLAIN = Recipe(strength=0.85, floor=1.5, precise_blocks=0)  # for text, and for version 1 of the encoders


def summary(activations: Matrix) -> Matrix:
    """The (3, channels) minimum, mean and maximum of one sample's (1, n, channels) activations."""
    return np.concatenate([activations.min(axis=1), activations.mean(axis=1), activations.max(axis=1)])


def smoothed(block: Block, samples: Sequence[Sequence[Matrix]], recipe: Recipe) -> Block:
    """An equivalent block. Each sample holds the `summary` of the inputs of its four linear layers."""
    seen = [np.stack(summaries) for summaries in zip(*samples, strict=True)]
    shift, scale, qkv = _absorbed(block.qkv, seen[0], recipe)
    norm1 = _emitting(block.norm1, shift, scale)
    # Attention averages the values, so their shift and scale pass through it.
    shift, scale, out = _absorbed(block.out, seen[1], recipe)
    queries_and_keys = (2 * len(shift), 0)
    qkv = _emitting(qkv, np.pad(shift, queries_and_keys), np.pad(scale, queries_and_keys, constant_values=1))
    shift, scale, up = _absorbed(block.up, seen[2], recipe)
    norm2 = _emitting(block.norm2, shift, scale)
    _, scale, down = _absorbed(block.down, seen[3], recipe, centre=False)
    return Block(norm1, qkv, out, norm2, up, down, hidden_gain=1 / scale)


def _absorbed(layer: Affine, seen: Matrix, recipe: Recipe, *, centre: bool = True) -> tuple[Vector, Vector, Affine]:
    """A shift and a scale for inputs with these (samples, 3, channels) summaries, and the layer that undoes them."""
    shift = seen[:, 1].mean(axis=0) * centre
    ranges = np.abs(seen - shift).max(axis=(0, 1))
    ranges = np.maximum(ranges, recipe.floor * np.median(ranges))
    scale = ranges**recipe.strength / (np.sqrt((layer.weight**2).mean(axis=1)) + 1e-6) ** (1 - recipe.strength)
    scale /= np.median(scale)
    return shift, scale, Affine(layer.weight * scale[:, None], layer.bias + shift @ layer.weight)


def _emitting(layer: Affine, shift: Vector, scale: Vector) -> Affine:
    """The layer that gives (y - shift) / scale where this one gives y."""
    return Affine(layer.weight / scale, (layer.bias - shift) / scale)
