"""Transformer weights -> ONNX models for onnxruntime."""

from __future__ import annotations

import numpy as np

from mimsi_index.encoders.architecture import Shape
from mimsi_index.encoders.nodes import FUSED, Graph, Shapes
from mimsi_index.encoders.weights import Affine, AttentionPool, Block, ClassPool, Tower

_MIDDLE = 2 / 3  # of a tower's depth: block 8 of 12


def image_model(graph: Graph, tower: Tower, leading: int) -> bytes:
    """(b, n, patch bytes) rows -> (b, n, d) tokens and the (b, d) middle layer.

    The middle layer is the mean of the patches' tokens, each scaled to length 1. In int8, b is 1.
    """
    states = _states(graph, tower)
    directions = graph.node("LpNormalization", states[round(_MIDDLE * tower.shape.layers)])
    of_patches = graph.node("Slice", directions, np.array([leading]), np.array([len(tower.positions)]), np.array([1]))
    middle = graph.node("ReduceMean", of_patches, np.array([1]), keepdims=0)
    batch = 1 if graph.precision == "int8" else "batch"
    return graph.model(_input(tower, batch), [_normed(graph, states[-1], tower), middle])


def token_model(graph: Graph, tower: Tower) -> bytes:
    """(1, n, patch bytes) rows -> (n, d) tokens and their (n, n) cosines. Version 1 of the encoders runs this."""
    tokens = graph.node("Squeeze", _normed(graph, _states(graph, tower)[-1], tower))
    directions = graph.node("LpNormalization", tokens)
    # Here and not in numpy, whose BLAS would start threads of its own under each of ours.
    cosines = graph.node("Gemm", directions, directions, transB=1)
    return graph.model(_input(tower), [tokens, cosines])


def text_model(graph: Graph, tower: Tower, head: Affine) -> bytes:
    """(1, n, d) word embeddings -> the (1, d) vector of the text, read from its last token.

    A causal tower needs no padding, so it takes any n up to its length.
    """
    last = graph.node("Gather", _normed(graph, _states(graph, tower)[-1], tower), np.array(-1), axis=1)
    return graph.model(_input(tower), [graph.node("Gemm", last, head.weight, head.bias)])


def pool_model(graph: Graph, pool: AttentionPool, shape: Shape) -> bytes:
    """(n, d) tokens and (m, n) masks, 0 to keep a token and -inf to hide it -> (m, d) vectors.

    Tokens are averaged before the value layer, which then sees m rows a head instead of n.
    """
    logits = graph.node("Transpose", graph.node("MatMul", "tokens", pool.keys))
    attention = graph.node("Softmax", graph.node("Add", graph.node("Unsqueeze", logits, np.array([1])), "masks"))
    to_values = pool.values.weight.reshape(shape.width, shape.heads, -1).transpose(1, 0, 2)
    x = _joined_heads(graph, graph.node("MatMul", graph.node("MatMul", attention, "tokens"), to_values), shape)
    x = graph.linear(graph.node("Add", x, pool.values.bias), pool.out)
    hidden = _activated(graph, graph.linear(graph.norm(x, pool.norm, shape.epsilon), pool.up), shape)
    vectors = graph.node("Add", x, graph.linear(hidden, pool.down))
    return graph.model({"tokens": ["n", shape.width], "masks": ["m", "n"]}, [vectors])


def class_pool_model(graph: Graph, pool: ClassPool, shape: Shape) -> bytes:
    """As `pool_model`, for CLIP: what its class token becomes if, in the last block, it sees only the kept tokens."""
    block, first, head_width = pool.block, np.array([0]), shape.width // shape.heads
    qkv = graph.linear(graph.norm("tokens", block.norm1, shape.epsilon), block.qkv)
    by_head = graph.node("Reshape", qkv, np.array([-1, 3 * shape.heads, head_width]))
    queries, keys, values = graph.nodes("Split", (graph.node("Transpose", by_head, perm=[1, 0, 2]),), 3, num_outputs=3)
    query = graph.node("Mul", graph.node("Gather", queries, first, axis=1), np.array(head_width**-0.5, np.float32))
    logits = graph.node("MatMul", query, graph.node("Transpose", keys, perm=[0, 2, 1]))
    attended = graph.node("MatMul", graph.node("Softmax", graph.node("Add", logits, "masks")), values)
    change = graph.linear(_joined_heads(graph, attended, shape), block.out)
    x = fed_forward(graph, graph.node("Add", graph.node("Gather", "tokens", first), change), block, shape)
    x = graph.norm(x, pool.norm, shape.epsilon)
    vectors = x if pool.projection is None else graph.linear(x, pool.projection)
    return graph.model({"tokens": ["n", shape.width], "masks": ["m", "n"]}, [vectors])


def embedding_model(tower: Tower) -> bytes:
    """Rows -> the (1, n, d) tokens that enter the first block."""
    graph = Graph()
    return graph.model(_input(tower), [_embedded(graph, tower)])


def block_model(tower: Tower, block: Block) -> bytes:
    """(1, n, d) tokens -> those that leave the block, then the (1, n, channels) inputs of its four linear layers."""
    graph = Graph()
    after = _block(graph, "tokens", tower, block)
    return graph.model({"tokens": [1, _length(tower), tower.shape.width]}, [after, *graph.linear_inputs])


def probe_model() -> bytes:
    """(m, 64) rows -> their sums, in an int8 layer. Rows of ones make the largest products that bytes can have."""
    graph = Graph(precision="int8")
    sums = graph.linear("rows", Affine(np.ones((64, 64), np.float32), np.zeros(64, np.float32)))
    return graph.model({"rows": ["m", 64]}, [sums])


def _input(tower: Tower, batch: int | str = 1) -> Shapes:
    return {"rows": [batch, _length(tower), tower.shape.width if tower.projection is None else len(tower.projection)]}


def _length(tower: Tower) -> int | str:
    return "n" if tower.causal else len(tower.positions)


def _states(graph: Graph, tower: Tower) -> list[str]:
    """The tokens before the first block, and after each."""
    states = [_embedded(graph, tower)]
    for block in tower.blocks:
        states.append(_block(graph, states[-1], tower, block))
    return states


def _embedded(graph: Graph, tower: Tower) -> str:
    x = "rows" if tower.projection is None else graph.node("MatMul", "rows", tower.projection)
    if tower.causal:
        used = graph.node("Slice", tower.positions, np.array([0]), graph.node("Shape", x, start=1, end=2))
        return graph.node("Add", x, used)
    x = graph.node("Add", x, tower.positions)
    return x if tower.first_norm is None else graph.norm(x, tower.first_norm, tower.shape.epsilon)


def _normed(graph: Graph, x: str, tower: Tower) -> str:
    return x if tower.norm is None else graph.norm(x, tower.norm, tower.shape.epsilon)


def _block(graph: Graph, x: str, tower: Tower, block: Block) -> str:
    shape = tower.shape
    qkv = graph.narrowed(graph.linear(graph.norm(x, block.norm1, shape.epsilon), block.qkv, block.precise))
    parts = graph.nodes("Split", (qkv,), 3, axis=2, num_outputs=3)
    options = {"num_heads": shape.heads} | ({"unidirectional": 1} if tower.causal else {})
    attended = graph.widened(graph.node("MultiHeadAttention", *parts, **options, domain=FUSED))
    return fed_forward(graph, graph.node("Add", x, graph.linear(attended, block.out, block.precise)), block, shape)


def fed_forward(graph: Graph, x: str, block: Block, shape: Shape) -> str:
    """The second half of a block."""
    hidden = _activated(graph, graph.linear(graph.norm(x, block.norm2, shape.epsilon), block.up, block.precise), shape)
    if block.hidden_gain is not None:
        hidden = graph.node("Mul", hidden, block.hidden_gain)
    return graph.node("Add", x, graph.linear(hidden, block.down, block.precise))


def _activated(graph: Graph, x: str, shape: Shape) -> str:
    if shape.activation == "swiglu":
        gate, value = graph.nodes("Split", (x,), 2, axis=-1, num_outputs=2)
        return graph.node("Mul", graph.node("QuickGelu", gate, alpha=1.0, domain=FUSED), value)
    if shape.activation == "sigmoid":
        return graph.node("QuickGelu", x, alpha=1.702, domain=FUSED)
    return graph.node("Gelu", x, approximate="tanh" if shape.activation == "tanh" else "none")


def _joined_heads(graph: Graph, x: str, shape: Shape) -> str:
    """(heads, m, d / heads) -> (m, d)."""
    return graph.node("Reshape", graph.node("Transpose", x, perm=[1, 0, 2]), np.array([-1, shape.width]))
