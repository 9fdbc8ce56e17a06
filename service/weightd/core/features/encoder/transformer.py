"""A tokenizer and a transformer, run through ONNX Runtime.

The libraries are an optional extra, and are imported on first use, after any fork.
"""

import hashlib
import operator
import os
import re
from collections.abc import Callable, Iterator
from itertools import groupby, takewhile
from pathlib import Path

import numpy as np

from weightd.core.arrays import Array, Floats2D
from weightd.core.features.encoder.sources import (
    GRAPH,
    MOST_TOKENS,
    TOKENIZER,
    Profile,
    locate,
    read_json,
)
from weightd.core.threads import CORES, in_parallel

# How ONNX's protobuf names a file of external weights: the key, then the name's length.
_EXTERNAL = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
_USUAL_TOKENS, _CHARACTERS_A_TOKEN = 256, 16
_BATCH_TOKENS = 512
_POOLS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda layer: np.einsum("rtw->rw", layer),
    "cls": lambda layer: layer[:, 0],
    "max": lambda layer: layer.max(axis=1),
    "lasttoken": lambda layer: layer[:, -1],
}


class Transformer:
    def __init__(self, source: str, weights: str, int8: bool) -> None:
        # Otherwise ONNX Runtime reports its use to its makers.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        files = [locate(source, TOKENIZER), *_weight_files(source, weights)]
        self.digests = {file.name: _digest(file) for file in files}
        tokenizer = tokenizers.Tokenizer.from_file(str(files[0]))
        own = tokenizer.truncation.max_length if tokenizer.truncation else _USUAL_TOKENS
        tokenizer.truncation = tokenizers.Truncation(max_length=MOST_TOKENS)
        tokenizer.padding = None
        self._tokenizer, self._own_limit = tokenizer.compile(), min(own, _USUAL_TOKENS)
        # The special tokens that end every text, such as [SEP].
        one, other = (self._tokenizer.encode(text).ids for text in "ab")
        same = sum(
            1 for _ in takewhile(bool, map(operator.eq, one[::-1], other[::-1], strict=False))
        )
        self._closing: list[int] = one[len(one) - same :]
        options = onnxruntime.SessionOptions()
        # Batches run side by side on our own threads, which do not spin when idle.
        options.intra_op_num_threads = 1
        graph = _graph(source, weights, int8)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.width = self._run([one], "mean").shape[1]

    def embed(self, texts: list[str], profile: Profile) -> Floats2D:
        """Vectors of length 1, or NaN for a text without tokens."""
        tokens = [self._tokens(text, profile) for text in texts]
        vectors, batches = np.full((len(texts), self.width), np.nan, np.float32), _batches(tokens)

        def work(_: int) -> None:
            for batch in batches:
                vectors[batch] = self._run([tokens[text] for text in batch], profile.pooling)

        in_parallel(work, range(min(CORES, len(texts))))
        return vectors

    def _tokens(self, text: str, profile: Profile) -> list[int]:
        most = profile.max_tokens or self._own_limit
        cut = text[: _CHARACTERS_A_TOKEN * max(most, _USUAL_TOKENS)]
        ids: list[int] = self._tokenizer.encode(profile.prefix + cut).ids
        return ids if len(ids) <= most else ids[: most - len(self._closing)] + self._closing

    def _run(self, tokens: list[list[int]], pooling: str) -> Floats2D:
        ids = np.array(tokens, np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        layer = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        pooled = _POOLS[pooling](layer)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


def _batches(tokens: list[list[int]]) -> Iterator[list[int]]:
    """Texts of exactly one length: with no padding, a vector does not depend on its batch.

    Threads share the iterator, so it is one over a list.
    """
    ordered = sorted(((len(ids), text) for text, ids in enumerate(tokens) if ids), reverse=True)
    batches = []
    for length, group in groupby(ordered, key=lambda pair: pair[0]):
        texts, size = [text for _, text in group], _BATCH_TOKENS // length
        batches += [texts[start : start + size] for start in range(0, len(texts), size)]
    return iter(batches)


def _weight_files(source: str, weights: str) -> list[Path]:
    """A large graph keeps its weights beside it, as in `model.onnx_data`."""
    file = locate(source, weights)
    if weights != GRAPH:
        return [file]
    content = file.read_bytes()
    for name in {content[it.end() : it.end() + it[1][0]] for it in _EXTERNAL.finditer(content)}:
        locate(source, f"onnx/{name.decode()}")
    return sorted(file.parent.glob(f"{file.name}*"))


def _graph(source: str, weights: str, int8: bool) -> Path | bytes:
    file = locate(source, weights)
    if weights == GRAPH and not int8:
        return file
    import onnx

    from weightd.core.features.encoder.graph import transformer_graph
    from weightd.core.features.encoder.int8 import quantized

    if weights == GRAPH:
        graph = onnx.load(file)
    else:
        graph = transformer_graph(file, read_json(source, "config.json"))
    return bytes((quantized(graph) if int8 else graph).SerializeToString())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
