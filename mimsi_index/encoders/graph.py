"""Transformer weights -> ONNX models for onnxruntime."""

from __future__ import annotations

import numpy as np

from mimsi_index.encoders.nodes import FUSED, Graph, Shapes
from mimsi_index.encoders.weights import HEAD_WIDTH, Affine, AttentionPool, Block, Tower


def image_model(graph: Graph, tower: Tower) -> bytes:
    """(1, n, patch bytes) rows -> (n, d) tokens and their (n, n) cosines."""
    tokens = graph.node("Squeeze", _tokens(graph, tower))
    directions = graph.node("LpNormalization", tokens)
    # Here and not in numpy, whose BLAS would start threads of its own under each of ours.
    cosines = graph.node("Gemm", directions, directions, transB=1)
    return graph.model(_input(tower), [tokens, cosines])


def text_model(graph: Graph, tower: Tower, head: Affine) -> bytes:
    """(1, n, d) word embeddings -> the (1, d) vector of the text, read from its last token."""
    last = graph.node("Gather", _tokens(graph, tower), np.array(-1), axis=1)
    return graph.model(_input(tower), [graph.node("Gemm", last, head.weight, head.bias)])


def pool_model(graph: Graph, pool: AttentionPool) -> bytes:
    """(n, d) tokens and (m, n) masks, 0 to keep a token and -inf to hide it -> (m, d) vectors.

    Tokens are averaged before the value layer, which then sees m rows a head instead of n.
    """
    width, heads = pool.keys.shape
    logits = graph.node("Transpose", graph.node("MatMul", "tokens", pool.keys))
    attention = graph.node("Softmax", graph.node("Add", graph.node("Unsqueeze", logits, np.array([1])), "masks"))
    to_values = pool.values.weight.reshape(width, heads, HEAD_WIDTH).transpose(1, 0, 2)
    x = graph.node("MatMul", graph.node("MatMul", attention, "tokens"), to_values)
    x = graph.node("Reshape", graph.node("Transpose", x, perm=[1, 0, 2]), np.array([-1, width]))
    x = graph.linear(graph.node("Add", x, pool.values.bias), pool.out)
    hidden = graph.node("Gelu", graph.linear(graph.norm(x, pool.norm), pool.up), approximate="tanh")
    vectors = graph.node("Add", x, graph.linear(hidden, pool.down))
    return graph.model({"tokens": ["n", width], "masks": ["m", "n"]}, [vectors])


def embedding_model(tower: Tower) -> bytes:
    """Rows -> the (1, n, d) tokens that enter the first block."""
    graph = Graph()
    return graph.model(_input(tower), [_embedded(graph, tower)])


def block_model(tower: Tower, block: Block) -> bytes:
    """(1, n, d) tokens -> those that leave the block, then the (1, n, channels) inputs of its four linear layers."""
    graph = Graph()
    after = _block(graph, "tokens", tower, block)
    return graph.model({"tokens": [1, *tower.positions.shape]}, [after, *graph.linear_inputs])


def probe_model() -> bytes:
    """(m, 64) rows -> their sums, in an int8 layer. Rows of ones make the largest products that bytes can have."""
    graph = Graph(int8=True)
    sums = graph.linear("rows", Affine(np.ones((64, 64), np.float32), np.zeros(64, np.float32)))
    return graph.model({"rows": ["m", 64]}, [sums])


def _input(tower: Tower) -> Shapes:
    count, width = tower.positions.shape
    return {"rows": [1, count, width if tower.projection is None else len(tower.projection)]}


def _tokens(graph: Graph, tower: Tower) -> str:
    x = _embedded(graph, tower)
    for block in tower.blocks:
        x = _block(graph, x, tower, block)
    return graph.norm(x, tower.norm)


def _embedded(graph: Graph, tower: Tower) -> str:
    x = "rows" if tower.projection is None else graph.node("MatMul", "rows", tower.projection)
    return graph.node("Add", x, tower.positions)


def _block(graph: Graph, x: str, tower: Tower, block: Block) -> str:
    qkv = graph.nodes("Split", (graph.linear(graph.norm(x, block.norm1), block.qkv),), 3, axis=2, num_outputs=3)
    attended = graph.node("MultiHeadAttention", *qkv, num_heads=tower.positions.shape[1] // HEAD_WIDTH, domain=FUSED)
    x = graph.node("Add", x, graph.linear(attended, block.out))
    hidden = graph.linear(graph.norm(x, block.norm2), block.up)
    hidden = graph.node("Gelu", hidden, approximate="tanh" if tower.gelu == "tanh" else "none")
    if block.hidden_gain is not None:
        hidden = graph.node("Mul", hidden, block.hidden_gain)
    return graph.node("Add", x, graph.linear(hidden, block.down))
