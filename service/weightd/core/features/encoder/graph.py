"""An ONNX graph for a model that is published as weights alone: BERT or MPNet in safetensors."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from weightd.core.arrays import Array
from weightd.schema import Json

#: By architecture, the names of the query, key, value and output layers and of the normalization.
_ATTENTION = {
    "bert": ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"),
    "mpnet": ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"),
}
_MPNET_BUCKETS, _MPNET_FAR = 32, 128
#: The domain of ONNX Runtime's own operators.
CONTRIBUTED = "com.microsoft"


class Builder:
    """Collects nodes and constants. A node's inputs are names, or arrays that become constants."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._prefix = prefix

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [it if isinstance(it, str) else self._constant(it) for it in inputs]
        output = output or f"{self._prefix}.node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}.constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def transformer_graph(file: Path, config: Json) -> onnx.ModelProto:
    """From `input_ids`, which have no padding, to the last layer's vector for each token."""
    kind = config.get("model_type")
    if kind not in _ATTENTION or config["hidden_act"] != "gelu":
        raise ValueError(f"A {kind} model needs an ONNX export in onnx/model.onnx.")
    weights = {
        name.removeprefix(f"{kind}."): array.astype(np.float32, copy=False)
        for name, array in load_file(file).items()
    }
    graph = Builder("transformer")

    def linear(rows: str, name: str) -> str:
        matrix, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return graph.add("Add", graph.add("MatMul", rows, matrix.T), bias)

    def normalized(rows: str, more: str, name: str) -> str:
        scale, shift = weights[f"{name}.weight"], weights[f"{name}.bias"]
        summed, epsilon = graph.add("Add", rows, more), config["layer_norm_eps"]
        return graph.add("LayerNormalization", summed, scale, shift, epsilon=epsilon)

    def first(table: Array, *axes: int) -> str:
        """As many of its entries as the texts have tokens."""
        ends = graph.add("Concat", *[length] * len(axes), axis=0)
        return graph.add("Slice", table, [0] * len(axes), ends, axes)

    length = graph.add("Shape", "input_ids", start=1)
    positions, biases = weights["embeddings.position_embeddings.weight"], []
    if kind == "bert":
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    else:
        positions = positions[config["pad_token_id"] + 1 :]
        table = weights["encoder.relative_attention_bias.weight"]
        biases = ["", "", first(table.T[None, :, _distance_buckets(len(positions))], 2, 3)]
    words = graph.add("Gather", weights["embeddings.word_embeddings.weight"], "input_ids")
    rows = normalized(words, first(positions, 0), "embeddings.LayerNorm")
    for layer in (f"encoder.layer.{it}" for it in range(config["num_hidden_layers"])):
        *projections, output, norm = (f"{layer}.attention.{it}" for it in _ATTENTION[kind])
        inputs, heads = [linear(rows, it) for it in projections], config["num_attention_heads"]
        attended = graph.add(
            "MultiHeadAttention", *inputs, *biases, num_heads=heads, domain=CONTRIBUTED
        )
        rows = normalized(rows, linear(attended, output), norm)
        inner = graph.add("Gelu", linear(rows, f"{layer}.intermediate.dense"), domain=CONTRIBUTED)
        rows = normalized(rows, linear(inner, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])
    last = helper.make_tensor_value_info(rows, TensorProto.FLOAT, None)
    return helper.make_model(
        helper.make_graph(graph.nodes, kind, [ids], [last], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(CONTRIBUTED, 1)],
        ir_version=8,
    )


def _distance_buckets(tokens: int) -> Array:
    """Queries × keys. Each direction has half the buckets: exact ones, then logarithmic ones."""
    ahead, half = np.arange(tokens) - np.arange(tokens)[:, None], _MPNET_BUCKETS // 2
    distance, exact = np.abs(ahead), half // 2
    far = exact + exact * np.log2(distance.clip(exact) / exact) / np.log2(_MPNET_FAR / exact)
    buckets = np.where(distance < exact, distance, np.minimum(far.astype(int), half - 1))
    return np.asarray(buckets + half * (ahead > 0))
