"""Pretrained sentence encoders: texts to dense vectors, through ONNX Runtime.

The libraries are an optional extra, and are imported on first use, after any fork.
"""

import hashlib
import logging
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np

from weightd.core.arrays import Floats, Floats2D
from weightd.core.threads import CORES, in_parallel
from weightd.errors import Conflict, Invalid, quoted, suggestion

PRESETS = {
    "minilm": "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    "@e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
FILES = ("tokenizer.json", "onnx/model.onnx")
_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_ENTRY = re.compile(r"([\w.-]+)\s*=\s*(|[/.].*|[\w.-]+/[\w.-]+(?:@\S+)?)")
# How ONNX's protobuf names a file of external weights: the key, then the name's length.
_EXTERNAL = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
_MOST_TOKENS, _MOST_CHARACTERS = 256, 4096
_BATCH_TOKENS = 512
_MOST_REMEMBERED = 50_000
# An embedding's length, where a text's terms have length 1.
_LENGTH = 1.25

log = logging.getLogger(__name__)


class _Model:
    """A tokenizer and a transformer, whose last layer is averaged over a text's tokens."""

    def __init__(self, tokenizer_file: Path, model_file: Path) -> None:
        # Otherwise ONNX Runtime reports its use to its makers.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        # A large model keeps its weights beside the graph, as in `model.onnx_data`.
        files = [tokenizer_file, *sorted(model_file.parent.glob(f"{model_file.name}*"))]
        self.digests = {file.name: _digest(file) for file in files}
        tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
        own_limit = tokenizer.truncation.max_length if tokenizer.truncation else _MOST_TOKENS
        tokenizer.truncation = tokenizers.Truncation(max_length=min(own_limit, _MOST_TOKENS))
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # Batches run side by side on our own threads, which do not spin when idle.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.width = self._run([self._tokenizer.encode("a").ids]).shape[1]
        # The trials of a search, and an explanation, ask again for the texts of the call before.
        self._latest: dict[str, Floats] = {}

    def embed(self, texts: list[str]) -> Floats2D:
        """Vectors of length 1, or NaN for a blank text."""
        latest, distinct = self._latest, dict.fromkeys(filter(None, texts))
        found = {text: latest[text] for text in distinct if text in latest}
        new = [text for text in distinct if text not in found]
        tokens = {text: self._tokenizer.encode(text).ids for text in new}
        batches = list(_batches(tokens))

        def work(first: int) -> None:
            for batch in batches[first::CORES]:
                found.update(zip(batch, self._run([tokens[text] for text in batch]), strict=True))

        in_parallel(work, range(min(CORES, len(batches))))
        if new:
            self._latest = found if len(found) <= _MOST_REMEMBERED else {}
        blank = np.full(self.width, np.nan, np.float32)
        vectors = np.array([found.get(text, blank) for text in texts], np.float32)
        return vectors.reshape(len(texts), self.width)

    def _run(self, tokens: list[list[int]]) -> Floats2D:
        ids = np.array(tokens, np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        layer = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        sums = np.einsum("rtw->rw", layer)
        vectors: Floats2D = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors


def _batches(tokens: dict[str, list[int]]) -> Iterator[list[str]]:
    """Texts of exactly one length: with no padding, a vector does not depend on its batch."""
    ordered = sorted((len(ids), text) for text, ids in tokens.items() if ids)
    for length, group in groupby(ordered, key=lambda pair: pair[0]):
        texts, size = [text for _, text in group], _BATCH_TOKENS // length
        yield from (texts[start : start + size] for start in range(0, len(texts), size))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _locate(source: str, file: str) -> Path:
    """A file of a folder or of a Hugging Face model. Only what is not cached is downloaded."""
    if source.startswith(("/", ".")):
        return Path(source, file)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    model, _, revision = source.partition("@")
    cached = try_to_load_from_cache(model, file, revision=revision or None)
    if isinstance(cached, str):
        return Path(cached)
    return Path(hf_hub_download(model, file, revision=revision or None))


def _fetch(source: str) -> _Model:
    tokenizer, graph = (_locate(source, file) for file in FILES)
    content = graph.read_bytes()
    names = {content[it.end() : it.end() + it[1][0]] for it in _EXTERNAL.finditer(content)}
    del content
    for name in names:
        _locate(source, f"onnx/{name.decode()}")
    return _Model(tokenizer, graph)


class Registry:
    """The encoders that the operator offers, each loaded once in a process."""

    def __init__(self) -> None:
        self._models: dict[str, _Model] = {}
        self._loading = threading.Lock()
        self.configure("")

    def configure(self, setting: str) -> None:
        """Take `NAME=SOURCE,…`, which adds to the presets. `NAME=` withdraws one."""
        sources = dict(PRESETS)
        for entry in filter(None, map(str.strip, setting.split(","))):
            if not (parts := _ENTRY.fullmatch(entry)):
                raise Invalid(
                    f"WEIGHTD_ENCODERS has {quoted(entry)}, where it takes NAME=OWNER/MODEL or "
                    "NAME=/FOLDER."
                )
            sources[parts[1]] = parts[2]
        self._sources = {name: source for name, source in sources.items() if source}

    def require(self, name: str) -> None:
        """Refuse an encoder that cannot be had, without loading anything."""
        if name not in self._sources:
            raise Invalid(
                f"This server has no encoder {quoted(name)} (WEIGHTD_ENCODERS). "
                + suggestion(name, self._sources)
            )
        if not all(map(find_spec, _LIBRARIES)):
            raise Invalid(
                f"The encoder {name!r} needs this on the server: pip install 'weightd[encoder]'"
            )

    def model(self, name: str) -> _Model:
        if model := self._models.get(self._sources.get(name, "")):
            return model
        self.require(name)
        source = self._sources[name]
        with self._loading:
            if source not in self._models:
                try:
                    self._models[source] = _fetch(source)
                except Exception as error:
                    # The libraries share no error class. Their messages hold paths, but no data.
                    log.exception(
                        "Loading the encoder %r from %s failed: %s", name, source, str(error)
                    )
                    raise Conflict(
                        f"The files of the encoder {name!r} could not be fetched or read. The "
                        "server's log says why."
                    ) from None
            return self._models[source]


ENCODERS = Registry()


@dataclass(eq=False)
class Encoder:
    """What a version remembers of its encoder."""

    name: str
    #: The SHA-256 of each file.
    digests: dict[str, str]
    width: int
    length: float

    @classmethod
    def named(cls, name: str) -> "Encoder":
        model = ENCODERS.model(name)
        return cls(name, model.digests, model.width, _LENGTH)

    def transform(self, texts: list[list[str]]) -> Floats2D:
        """A vector for each row, whose text columns are read as one text."""
        model = ENCODERS.model(self.name)
        if (model.digests, model.width) != (self.digests, self.width):
            raise Conflict(
                f"This version was trained with other files for the encoder {self.name!r} than "
                "the server has now. Restore them (WEIGHTD_ENCODERS), or train again."
            )
        rows = ["\n".join(row).strip()[:_MOST_CHARACTERS] for row in zip(*texts, strict=True)]
        vectors = model.embed(rows)
        vectors *= self.length
        return vectors
