"""The published checkpoints, rearranged into one description of a pre-norm transformer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401  (it teaches numpy bfloat16, in which fine-tuned weights are often saved)
import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open

from mimsi_index.arrays import Matrix, Vector
from mimsi_index.encoders.architecture import Architecture, Framing, Shape
from mimsi_index.errors import ModelUnavailable

_ROWS_A_PIECE = 8192
_PREFIXES = ("vision_model.", "dinov2.", "dinov2_with_registers.")  # a tower has one only inside a larger model


@dataclass(frozen=True)
class Affine:
    """A layer norm's (d,) gain or a linear layer's (inputs, outputs) matrix, and the bias."""

    weight: Matrix
    bias: Vector


@dataclass(frozen=True)
class Block:
    """x += out(attention(qkv(norm1(x)))); x += down(activation(up(norm2(x))) * hidden_gain)."""

    norm1: Affine
    qkv: Affine
    out: Affine
    norm2: Affine
    up: Affine
    down: Affine
    hidden_gain: Vector | None = None
    precise: bool = False  # see `Graph.linear`


@dataclass(frozen=True)
class Tower:
    """Takes one row a token, adds `positions`, and runs the blocks and the last norm.

    An image tower first multiplies its rows, which hold bytes of pixels, by `projection`. A checkpoint's blocks
    are read as they are asked for, and only once. In a `causal` tower, a token sees only those before it.
    """

    shape: Shape
    projection: Matrix | None
    positions: Matrix
    blocks: Iterable[Block]
    norm: Affine | None
    first_norm: Affine | None = None
    causal: bool = False


@dataclass(frozen=True)
class AttentionPool:
    """SigLIP's image head. Its one query is constant, so `keys` maps a token straight to its logit in each head."""

    keys: Matrix
    values: Affine
    out: Affine
    norm: Affine
    up: Affine
    down: Affine


@dataclass(frozen=True)
class ClassPool:
    """CLIP's image head, taken to begin at the last block, in which the class token attends to the others."""

    block: Block
    norm: Affine
    projection: Affine | None


class Checkpoint:
    """One or more safetensors files, read one tensor at a time. Names leave out the image tower's prefix."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._first = paths[0]
        self._places: dict[str, tuple[Path, str]] = {}
        for path in paths:
            try:
                with safe_open(path, "np") as file:
                    names = file.keys()
            except SafetensorError as error:
                raise ModelUnavailable(f"{path} is damaged ({error}); download or save it again.") from None
            for name in names:
                prefix = next((prefix for prefix in _PREFIXES if name.startswith(prefix)), "")
                self._places[name.removeprefix(prefix)] = path, name

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Matrix:
        path, stored_name = self._place(name)
        with safe_open(path, "np") as file:  # held open, every page read would count as this process's memory
            return file.get_tensor(stored_name).astype(np.float32, copy=False)

    def pieces(self, name: str) -> Iterator[Matrix]:
        """A tensor, some rows at a time."""
        path, stored_name = self._place(name)
        with safe_open(path, "np") as file:
            count = file.get_slice(stored_name).get_shape()[0]
        for start in range(0, count, _ROWS_A_PIECE):
            with safe_open(path, "np") as file:
                yield file.get_slice(stored_name)[start : min(start + _ROWS_A_PIECE, count)].astype(np.float32)

    def _place(self, name: str) -> tuple[Path, str]:
        if name not in self._places:
            raise ModelUnavailable(f"{self._first} has no tensor {name}, which its config.json calls for.")
        return self._places[name]

    def affine(self, *names: str, gain: Vector | float = 1.0) -> Affine:
        """The named layers side by side, their outputs multiplied by `gain`."""
        weight = np.concatenate([self[f"{name}.weight"] for name in names]).T
        if f"{names[0]}.bias" not in self:
            return Affine(weight * gain, np.zeros(weight.shape[-1], np.float32))
        return Affine(weight * gain, np.concatenate([self[f"{name}.bias"] for name in names]) * gain)


def image_tower(checkpoint: Checkpoint, model: Architecture) -> Tower:
    """A token that is no patch has a row of zeros as its input. CLIP's tower stops before its last block."""
    read = {"siglip": _siglip_image, "clip": _clip_image, "dinov2": _dinov2_image}[model.family]
    return read(checkpoint, model.image, model.framing)


def text_tower(checkpoint: Checkpoint, model: Architecture) -> Tower:
    assert model.text is not None
    positions = checkpoint["text_model.embeddings.position_embedding.weight"]
    blocks = _blocks(checkpoint, "text_model.", range(model.text.layers))
    norm = checkpoint.affine("text_model.final_layer_norm")
    return Tower(model.text, None, positions, blocks, norm, causal=model.family == "clip")


def words(checkpoint: Checkpoint) -> Iterator[Matrix]:
    """The table of word embeddings, in pieces: SigLIP 2's takes 800 MB."""
    return checkpoint.pieces("text_model.embeddings.token_embedding.weight")


def text_head(checkpoint: Checkpoint, model: Architecture) -> Affine:
    return checkpoint.affine("text_projection" if model.family == "clip" else "text_model.head")


def siglip_pool(checkpoint: Checkpoint, shape: Shape) -> AttentionPool:
    to_query, to_key, to_value = np.split(checkpoint["head.attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(checkpoint["head.attention.in_proj_bias"], 3)  # softmax ignores the keys'
    query = (to_query @ checkpoint["head.probe"].ravel() + query_bias) / (shape.width // shape.heads) ** 0.5
    keys = (query[:, None] * to_key).reshape(shape.heads, -1, len(query)).sum(axis=1).T
    layers = (checkpoint.affine(f"head.{name}") for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2"))
    return AttentionPool(keys, Affine(to_value.T, value_bias), *layers)


def clip_pool(checkpoint: Checkpoint, shape: Shape) -> ClassPool:
    (block,) = _blocks(checkpoint, "", [shape.layers - 1])
    projection = checkpoint.affine("visual_projection") if "visual_projection.weight" in checkpoint else None
    return ClassPool(block, checkpoint.affine("post_layernorm"), projection)


def _siglip_image(checkpoint: Checkpoint, shape: Shape, framing: Framing) -> Tower:
    patches = _patch_layer(checkpoint, "embeddings.patch_embedding", framing)
    positions = checkpoint["embeddings.position_embedding.weight"] + patches.bias
    blocks = _blocks(checkpoint, "", range(shape.layers))
    return Tower(shape, patches.weight, positions, blocks, checkpoint.affine("post_layernorm"))


def _clip_image(checkpoint: Checkpoint, shape: Shape, framing: Framing) -> Tower:
    patches = _patch_layer(checkpoint, "embeddings.patch_embedding", framing)
    trained = checkpoint["embeddings.position_embedding.weight"]
    positions = np.concatenate([trained[:1] + checkpoint["embeddings.class_embedding"], trained[1:] + patches.bias])
    blocks = _blocks(checkpoint, "", range(shape.layers - 1))
    return Tower(shape, patches.weight, positions, blocks, None, checkpoint.affine("pre_layrnorm"))  # sic


def _dinov2_image(checkpoint: Checkpoint, shape: Shape, framing: Framing) -> Tower:
    patches = _patch_layer(checkpoint, "embeddings.patch_embeddings.projection", framing)
    trained = checkpoint["embeddings.position_embeddings"][0]
    leading = [checkpoint["embeddings.cls_token"][0] + trained[0]]
    if has_registers := "embeddings.register_tokens" in checkpoint:
        leading.append(checkpoint["embeddings.register_tokens"][0])
    resampled = _resampled(trained[1:], framing.grid, antialias=has_registers)
    up, down = ("weights_in", "weights_out") if shape.activation == "swiglu" else ("fc1", "fc2")
    blocks = (
        Block(
            checkpoint.affine(f"{layer}.norm1"),
            checkpoint.affine(*(f"{layer}.attention.attention.{part}" for part in ("query", "key", "value"))),
            checkpoint.affine(f"{layer}.attention.output.dense", gain=checkpoint[f"{layer}.layer_scale1.lambda1"]),
            checkpoint.affine(f"{layer}.norm2"),
            checkpoint.affine(f"{layer}.mlp.{up}"),
            checkpoint.affine(f"{layer}.mlp.{down}", gain=checkpoint[f"{layer}.layer_scale2.lambda1"]),
        )
        for layer in (f"encoder.layer.{number}" for number in range(shape.layers))
    )
    positions = np.concatenate([*leading, resampled + patches.bias])
    return Tower(shape, patches.weight, positions, blocks, checkpoint.affine("layernorm"))


def _blocks(checkpoint: Checkpoint, prefix: str, numbers: Iterable[int]) -> Iterator[Block]:
    """SigLIP and CLIP name their blocks alike."""
    return (
        Block(
            checkpoint.affine(f"{layer}.layer_norm1"),
            checkpoint.affine(*(f"{layer}.self_attn.{part}_proj" for part in "qkv")),
            checkpoint.affine(f"{layer}.self_attn.out_proj"),
            checkpoint.affine(f"{layer}.layer_norm2"),
            checkpoint.affine(f"{layer}.mlp.fc1"),
            checkpoint.affine(f"{layer}.mlp.fc2"),
        )
        for layer in (f"{prefix}encoder.layers.{number}" for number in numbers)
    )


def _patch_layer(checkpoint: Checkpoint, name: str, framing: Framing) -> Affine:
    """The patch convolution as a matrix over (row, column, channel) bytes, with the normalisation folded in."""
    kernel = checkpoint[f"{name}.weight"]
    is_convolution = kernel.ndim == 4  # NaFlex has a linear layer
    kernel = kernel.transpose(0, 2, 3, 1) if is_convolution else kernel.reshape(-1, framing.patch, framing.patch, 3)
    kernel = np.divide(kernel, np.array(framing.deviation, np.float32))
    bias = checkpoint[f"{name}.bias"] if f"{name}.bias" in checkpoint else np.zeros(len(kernel), np.float32)
    bias = bias - (kernel * np.array(framing.mean, np.float32)).sum(axis=(1, 2, 3))
    return Affine(kernel.reshape(len(kernel), -1).T / 255, bias)


def _resampled(positions: Matrix, side: int, *, antialias: bool) -> Matrix:
    """A square grid of (n, d) position vectors as (side * side, d), by the reference model's bicubic rule."""
    old = round(len(positions) ** 0.5)
    if antialias:
        lines = Image.fromarray(np.eye(old, dtype=np.float32)).resize((old, side), Image.Resampling.BICUBIC)
        return np.kron(np.asarray(lines), np.asarray(lines)) @ positions
    centres = (np.arange(side) + 0.5) * old / side - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    # Keys' kernel at a = -0.75 without antialiasing, which neither Pillow nor scipy offers.
    kernel = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    mix = np.zeros((side, old), np.float32)
    np.add.at(mix, (np.arange(side)[:, None], taps.astype(np.int64).clip(0, old - 1)), kernel)
    return np.kron(mix, mix) @ positions
