"""Transformer weights -> ONNX graphs for onnxruntime."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from mimsi_index.encoders.weights import HEAD_WIDTH, Affine, AttentionPool, Tower

_FUSED = "com.microsoft"


class _Graph:
    """Collects nodes. A value is its name; an array among a node's inputs becomes a constant."""

    def __init__(self, int8: bool) -> None:
        self._int8 = int8
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self.linear_inputs: list[str] = []

    def nodes(self, kind: str, inputs: tuple[str | np.ndarray, ...], count: int, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{kind}{len(self._nodes)}_{number}" for number in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
        return outputs

    def node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.nodes(kind, inputs, 1, **attributes)[0]

    def norm(self, x: str, layer: Affine) -> str:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=1e-6)

    def linear(self, x: str, layer: Affine) -> str:
        """In int8, the weights have a scale a column and the input takes one scale from its own range."""
        self.linear_inputs.append(x)
        if not self._int8:
            return self.node("Add", self.node("MatMul", x, layer.weight), layer.bias)
        scales = np.maximum(np.abs(layer.weight).max(axis=0), 1e-12) / 127
        codes = np.rint(layer.weight / scales).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", x, codes, scales, "", layer.bias, domain=_FUSED)

    def model(self, inputs: dict[str, list[int | str]], outputs: list[str]) -> ModelProto:
        graph = helper.make_graph(
            self._nodes,
            "mimsi",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _constant(self, array: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name


def image_model(tower: Tower, *, int8: bool) -> ModelProto:
    """(1, n, patch bytes) rows -> (n, d) tokens and their (n, n) cosines."""
    graph = _Graph(int8)
    tokens = graph.node("Squeeze", _tokens(graph, tower))
    directions = graph.node("LpNormalization", tokens)
    # Here and not in numpy, whose BLAS would start threads of its own under each of ours.
    cosines = graph.node("Gemm", directions, directions, transB=1)
    return graph.model(_input(tower), [tokens, cosines])


def text_model(tower: Tower, head: Affine, *, int8: bool) -> ModelProto:
    """(1, n, d) word embeddings -> the (1, d) vector of the text, read from its last token."""
    graph = _Graph(int8)
    last = graph.node("Gather", _tokens(graph, tower), np.array(-1), axis=1)
    return graph.model(_input(tower), [graph.node("Gemm", last, head.weight, head.bias)])


def calibration_model(tower: Tower) -> ModelProto:
    """Rows -> the (1, n, channels) input of every linear layer, four a block, in full precision."""
    graph = _Graph(int8=False)
    _tokens(graph, tower)
    return graph.model(_input(tower), graph.linear_inputs)


def pool_model(pool: AttentionPool) -> ModelProto:
    """(n, d) tokens and (m, n) masks, 0 to keep a token and -inf to hide it -> (m, d) vectors.

    Tokens are averaged before the value layer, which then sees m rows a head instead of n.
    """
    graph = _Graph(int8=False)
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


def probe_model() -> ModelProto:
    """(m, 64) rows -> their sums, in an int8 layer. Rows of ones make the largest products that bytes can have."""
    graph = _Graph(int8=True)
    sums = graph.linear("rows", Affine(np.ones((64, 64), np.float32), np.zeros(64, np.float32)))
    return graph.model({"rows": ["m", 64]}, [sums])


def _input(tower: Tower) -> dict[str, list[int | str]]:
    count, width = tower.positions.shape
    return {"rows": [1, count, width if tower.projection is None else len(tower.projection)]}


def _tokens(graph: _Graph, tower: Tower) -> str:
    heads = tower.positions.shape[1] // HEAD_WIDTH
    x = "rows" if tower.projection is None else graph.node("MatMul", "rows", tower.projection)
    x = graph.node("Add", x, tower.positions)
    for block in tower.blocks:
        qkv = graph.nodes("Split", (graph.linear(graph.norm(x, block.norm1), block.qkv),), 3, axis=2, num_outputs=3)
        attended = graph.node("MultiHeadAttention", *qkv, num_heads=heads, domain=_FUSED)
        x = graph.node("Add", x, graph.linear(attended, block.out))
        hidden = graph.linear(graph.norm(x, block.norm2), block.up)
        hidden = graph.node("Gelu", hidden, approximate="tanh" if tower.gelu == "tanh" else "none")
        if block.hidden_gain is not None:
            hidden = graph.node("Mul", hidden, block.hidden_gain)
        x = graph.node("Add", x, graph.linear(hidden, block.down))
    return graph.norm(x, tower.norm)
