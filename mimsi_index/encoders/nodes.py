"""A small builder of ONNX graphs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from mimsi_index.encoders.weights import Affine

FUSED = "com.microsoft"
_PAGE = 4096

Shapes = dict[str, list[int | str]]


class Graph:
    """Collects nodes. A value is its name; an array among a node's inputs becomes a constant.

    With `weights`, large constants go to that file as they come, so a model is never in memory as a whole.
    """

    def __init__(self, weights: Path | None = None, precision: str = "fp32") -> None:
        self._weights = weights
        self.precision = precision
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

    def norm(self, x: str, layer: Affine, epsilon: float) -> str:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=epsilon)

    def linear(self, x: str, layer: Affine, precise: bool = False) -> str:
        """In int8, the weights have a scale a column and the input takes one scale from its own range.

        If `precise`, a second product adds what rounding took off the input. Both together are still faster than fp32.
        """
        self.linear_inputs.append(x)
        if self.precision == "fp32":
            return self.node("Add", self.node("MatMul", x, layer.weight), layer.bias)
        if self.precision == "fp16":
            product = self.node("MatMul", self.narrowed(x), layer.weight.astype(np.float16))
            return self.node("Add", self.widened(product), layer.bias)
        scales = np.maximum(np.abs(layer.weight).max(axis=0), 1e-12) / 127
        codes = np.rint(layer.weight / scales).astype(np.int8)
        matrix = self._constant(codes), self._constant(scales)
        product = self.node("DynamicQuantizeMatMul", x, *matrix, "", layer.bias, domain=FUSED)
        if not precise:
            return product
        rest = self.node("Sub", x, self.node("DequantizeLinear", *self.nodes("DynamicQuantizeLinear", (x,), 3)))
        return self.node("Add", product, self.node("DynamicQuantizeMatMul", rest, *matrix, domain=FUSED))

    def narrowed(self, x: str) -> str:
        """In fp16, only products are that narrow: sums and norms would overflow."""
        return self.node("Cast", x, to=TensorProto.FLOAT16) if self.precision == "fp16" else x

    def widened(self, x: str) -> str:
        return self.node("Cast", x, to=TensorProto.FLOAT) if self.precision == "fp16" else x

    def model(self, inputs: Shapes, outputs: list[str]) -> bytes:
        """The content of an .onnx file, which belongs in the folder of `weights`."""
        graph = helper.make_graph(
            self._nodes,
            "mimsi",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        if self._weights is None or array.nbytes < _PAGE:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        with self._weights.open("ab") as file:
            for key, value in {"location": self._weights.name, "offset": file.tell(), "length": array.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(np.ascontiguousarray(array).data)
            file.write(bytes(-array.nbytes % _PAGE))
        self._constants.append(tensor)
        return name
