"""A graph's matrix products in 8-bit integers.

ONNX Runtime's own quantizer takes one scale for a whole batch, so a text's vector would depend on
the texts beside it. Here each token has its own.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from weightd.core.features.encoder.graph import CONTRIBUTED, Builder

# Without VNNI, a CPU adds two products in 16 bits, which weights of 8 bits could overflow.
_LARGEST_WEIGHT, _LARGEST_INPUT, _ZERO = 63, 127, np.uint8(128)


def quantized(model: onnx.ModelProto) -> onnx.ModelProto:
    constants = {constant.name: constant for constant in model.graph.initializer}
    graph, rounded, one = Builder("int8"), dict[str, tuple[str, str]](), np.float32(1)
    axes_as_input = any(not it.domain and it.version >= 18 for it in model.opset_import)
    for node in model.graph.node:
        if node.op_type != "MatMul" or node.input[1] not in constants:
            graph.nodes.append(node)
            continue
        rows, weights = node.input[0], numpy_helper.to_array(constants[node.input[1]])
        if rows not in rounded:
            sizes = graph.add("Abs", rows)
            if axes_as_input:
                largest = graph.add("ReduceMax", sizes, [-1])
            else:
                largest = graph.add("ReduceMax", sizes, axes=[-1])
            step = graph.add("Mul", largest, one / _LARGEST_INPUT)
            rounded[rows] = (
                step,
                graph.add("QuantizeLinear", graph.add("Div", rows, step), one, _ZERO),
            )
        steps = np.abs(weights).max(axis=0).clip(1e-30) / _LARGEST_WEIGHT
        step, whole = rounded[rows]
        factors = whole, np.rint(weights / steps).astype(np.int8), one, steps, _ZERO
        product = graph.add("MatMulIntegerToFloat", *factors, domain=CONTRIBUTED)
        graph.add("Mul", product, step, output=node.output[0])
    used = {name for node in graph.nodes for name in node.input}
    kept = [constant for name, constant in constants.items() if name in used] + graph.constants
    return helper.make_model(
        helper.make_graph(graph.nodes, "int8", model.graph.input, model.graph.output, kept),
        opset_imports=[*model.opset_import, helper.make_opsetid(CONTRIBUTED, 1)],
        ir_version=model.ir_version,
    )
