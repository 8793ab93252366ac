"""The published checkpoints, rearranged into one description of a pre-norm transformer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import safe_open

from mimsi_index.arrays import Matrix, Vector

LAYERS = 12
HEAD_WIDTH = 64
DINOV2_GRID = 16
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Affine:
    """A layer norm's (d,) gain or a linear layer's (inputs, outputs) matrix, and the bias."""

    weight: Matrix
    bias: Vector


@dataclass(frozen=True)
class Block:
    """x += out(attention(qkv(norm1(x)))); x += down(gelu(up(norm2(x))) * hidden_gain)."""

    norm1: Affine
    qkv: Affine
    out: Affine
    norm2: Affine
    up: Affine
    down: Affine
    hidden_gain: Vector | None = None


@dataclass(frozen=True)
class Tower:
    """Takes one row a token, adds `positions`, and runs the blocks and the last norm.

    An image tower first multiplies its rows, which hold bytes of pixels, by `projection`. A checkpoint's blocks
    are read as they are asked for, and only once.
    """

    projection: Matrix | None
    positions: Matrix
    blocks: Iterable[Block]
    norm: Affine
    gelu: Literal["tanh", "erf"]


@dataclass(frozen=True)
class AttentionPool:
    """SigLIP's image head. Its one query is constant, so `keys` maps a token straight to its logit in each head."""

    keys: Matrix
    values: Affine
    out: Affine
    norm: Affine
    up: Affine
    down: Affine


class Checkpoint:
    """A safetensors file, read one tensor at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, name: str) -> Matrix:
        with safe_open(self._path, "np") as file:  # held open, every page read would count as this process's memory
            return file.get_tensor(name)

    def affine(self, *names: str, gain: Vector | float = 1.0) -> Affine:
        """The named layers side by side, their outputs multiplied by `gain`."""
        weight = np.concatenate([self[f"{name}.weight"] for name in names]).T
        return Affine(weight * gain, np.concatenate([self[f"{name}.bias"] for name in names]) * gain)


def siglip_image(checkpoint: Checkpoint) -> Tower:
    embeddings = "vision_model.embeddings"
    patches = _patch_layer(checkpoint, f"{embeddings}.patch_embedding", (0.5,) * 3, (0.5,) * 3)
    positions = checkpoint[f"{embeddings}.position_embedding.weight"] + patches.bias
    blocks = _siglip_blocks(checkpoint, "vision_model")
    return Tower(patches.weight, positions, blocks, checkpoint.affine("vision_model.post_layernorm"), "tanh")


def siglip_text(checkpoint: Checkpoint) -> Tower:
    positions = checkpoint["text_model.embeddings.position_embedding.weight"]
    blocks = _siglip_blocks(checkpoint, "text_model")
    return Tower(None, positions, blocks, checkpoint.affine("text_model.final_layer_norm"), "tanh")


def siglip_words(checkpoint: Checkpoint) -> Matrix:
    return checkpoint["text_model.embeddings.token_embedding.weight"]


def siglip_head(checkpoint: Checkpoint) -> Affine:
    return checkpoint.affine("text_model.head")


def siglip_pool(checkpoint: Checkpoint) -> AttentionPool:
    head = "vision_model.head"
    to_query, to_key, to_value = np.split(checkpoint[f"{head}.attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(checkpoint[f"{head}.attention.in_proj_bias"], 3)  # softmax ignores the keys'
    query = (to_query @ checkpoint[f"{head}.probe"].ravel() + query_bias) / HEAD_WIDTH**0.5
    keys = (query[:, None] * to_key).reshape(-1, HEAD_WIDTH, len(query)).sum(axis=1).T
    layers = (checkpoint.affine(f"{head}.{name}") for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2"))
    return AttentionPool(keys, Affine(to_value.T, value_bias), *layers)


def dinov2_image(checkpoint: Checkpoint) -> Tower:
    """The class token is row 0, and its input is all zeros."""
    patches = _patch_layer(checkpoint, "embeddings.patch_embeddings.projection", _IMAGENET_MEAN, _IMAGENET_DEVIATION)
    trained = checkpoint["embeddings.position_embeddings"][0]
    class_token = checkpoint["embeddings.cls_token"][0] + trained[0]
    positions = np.concatenate([class_token, _resampled(trained[1:], DINOV2_GRID) + patches.bias])
    blocks = (
        Block(
            checkpoint.affine(f"{layer}.norm1"),
            checkpoint.affine(*(f"{layer}.attention.attention.{part}" for part in ("query", "key", "value"))),
            checkpoint.affine(f"{layer}.attention.output.dense", gain=checkpoint[f"{layer}.layer_scale1.lambda1"]),
            checkpoint.affine(f"{layer}.norm2"),
            checkpoint.affine(f"{layer}.mlp.fc1"),
            checkpoint.affine(f"{layer}.mlp.fc2", gain=checkpoint[f"{layer}.layer_scale2.lambda1"]),
        )
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS))
    )
    return Tower(patches.weight, positions, blocks, checkpoint.affine("layernorm"), "erf")


def _siglip_blocks(checkpoint: Checkpoint, model: str) -> Iterator[Block]:
    return (
        Block(
            checkpoint.affine(f"{layer}.layer_norm1"),
            checkpoint.affine(*(f"{layer}.self_attn.{part}_proj" for part in "qkv")),
            checkpoint.affine(f"{layer}.self_attn.out_proj"),
            checkpoint.affine(f"{layer}.layer_norm2"),
            checkpoint.affine(f"{layer}.mlp.fc1"),
            checkpoint.affine(f"{layer}.mlp.fc2"),
        )
        for layer in (f"{model}.encoder.layers.{number}" for number in range(LAYERS))
    )


def _patch_layer(checkpoint: Checkpoint, name: str, mean: tuple[float, ...], deviation: tuple[float, ...]) -> Affine:
    """The patch convolution as a matrix over (row, column, channel) bytes, with the normalisation folded in."""
    kernel = np.divide(checkpoint[f"{name}.weight"].transpose(0, 2, 3, 1), np.array(deviation, np.float32))
    bias = checkpoint[f"{name}.bias"] - (kernel * np.array(mean, np.float32)).sum(axis=(1, 2, 3))
    return Affine(kernel.reshape(len(kernel), -1).T / 255, bias)


def _resampled(positions: Matrix, side: int) -> Matrix:
    """A square grid of (n, d) position vectors as (side * side, d), by the reference model's bicubic rule."""
    old = round(len(positions) ** 0.5)
    centres = (np.arange(side) + 0.5) * old / side - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    # Keys' kernel at a = -0.75 without antialiasing, which neither Pillow nor scipy offers.
    kernel = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    mix = np.zeros((side, old), np.float32)
    np.add.at(mix, (np.arange(side)[:, None], taps.astype(np.int64).clip(0, old - 1)), kernel)
    return np.kron(mix, mix) @ positions
