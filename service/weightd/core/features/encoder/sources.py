"""The encoders that the operator offers: where their files are, and how each reads a text."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import orjson

from weightd.errors import Invalid, quoted, suggestion
from weightd.schema import Json

TOKENIZER, GRAPH, WEIGHTS = "tokenizer.json", "onnx/model.onnx", "model.safetensors"
POOLINGS = ("mean", "cls", "max", "lasttoken")
MOST_TOKENS, _LONGEST_PREFIX = 512, 1000
_LIBRARIES = ("onnxruntime", "onnx", "safetensors", "tokenizers", "huggingface_hub")
_ENTRY = re.compile(r"([\w.-]+)\s*=\s*(|[/.].*|[\w.-]+/[\w.-]+(?:@\S+)?)")
_SETTINGS = (
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
# The E5 models state their prefix only in their model cards.
_E5 = re.compile(r"\be5-(small|base|large)(-v2)?(@|/?$)")


@dataclass(frozen=True, kw_only=True)
class Profile:
    """How a text becomes a vector. The defaults are those of versions that did not record it."""

    pooling: str = "mean"
    prefix: str = ""
    #: None stands for the tokenizer's own limit.
    max_tokens: int | None = None
    int8: bool = False

    def __post_init__(self) -> None:
        if self.pooling not in POOLINGS or not 3 <= (self.max_tokens or 3) <= MOST_TOKENS:
            raise Invalid(f"An encoder pools by one of {POOLINGS}, over 3 to {MOST_TOKENS} tokens.")
        if len(self.prefix) > _LONGEST_PREFIX:
            raise Invalid(f"An encoder's prefix has at most {_LONGEST_PREFIX:,} characters.")


_MINILM = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
_MPNET = "sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130"
_MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    "@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
PRESETS = {"minilm": _MINILM, "mpnet": _MPNET, "multilingual": _MULTILINGUAL}
_PROFILES = {
    _MINILM: Profile(max_tokens=256, int8=True),
    _MPNET: Profile(max_tokens=384),
    _MULTILINGUAL: Profile(max_tokens=128, int8=True),
}


def sources_of(setting: str) -> dict[str, str]:
    """From `NAME=SOURCE,…`, which adds to the presets. `NAME=` withdraws one."""
    sources = dict(PRESETS)
    for entry in filter(None, map(str.strip, setting.split(","))):
        if not (parts := _ENTRY.fullmatch(entry)):
            raise Invalid(
                f"WEIGHTD_ENCODERS has {quoted(entry)}, where it takes NAME=OWNER/MODEL or "
                "NAME=/FOLDER."
            )
        sources[parts[1]] = parts[2]
    return {name: source for name, source in sources.items() if source}


def source_named(name: str, sources: dict[str, str]) -> str:
    """Refuses an encoder that cannot be had, without loading anything."""
    if name not in sources:
        hint = suggestion(name, sources)
        raise Invalid(f"This server has no encoder {quoted(name)} (WEIGHTD_ENCODERS). {hint}")
    if not all(map(find_spec, _LIBRARIES)):
        raise Invalid(
            f"The encoder {name!r} needs this on the server: pip install 'weightd[encoder]'"
        )
    return sources[name]


def locate(source: str, file: str) -> Path:
    """A file of a folder or of a Hugging Face model. Only what is not cached is downloaded."""
    if _is_folder(source):
        return Path(source, file)
    from huggingface_hub import hf_hub_download

    model, _, revision = source.partition("@")
    return _at_hand(source, file) or Path(hf_hub_download(model, file, revision=revision or None))


def described(source: str) -> tuple[str, Profile]:
    """For a new version: the file with the weights, and what the model says of itself."""
    files = {file for file in (GRAPH, WEIGHTS, *_SETTINGS) if _at_hand(source, file)}
    if not (_is_folder(source) or (source in _PROFILES and files & {GRAPH, WEIGHTS})):
        files = _listed(source, files)
    weights = WEIGHTS if WEIGHTS in files and GRAPH not in files else GRAPH
    if source in _PROFILES:
        return weights, _PROFILES[source]
    pooling, length, prompts = (read_json(source, it) if it in files else {} for it in _SETTINGS)
    chosen = [pooling.get("pooling_mode"), *(key for key, on in pooling.items() if on is True)]
    named = prompts.get("prompts") or {}
    prefixes = map(named.get, (prompts.get("default_prompt_name"), "classification", "query"))
    tokens = length.get("max_seq_length")
    return weights, Profile(
        pooling=next((mode for it in chosen for mode in POOLINGS if mode in str(it)), "mean"),
        prefix=next(filter(None, prefixes), "query: " if _E5.search(source) else ""),
        max_tokens=tokens and min(tokens, MOST_TOKENS),
    )


def read_json(source: str, file: str) -> Json:
    return dict(orjson.loads(locate(source, file).read_bytes()))


def _listed(source: str, cached: set[str]) -> set[str]:
    """Without a network, a model that was used before is what the cache has of it."""
    from huggingface_hub import model_info

    model, _, revision = source.partition("@")
    try:
        return {it.rfilename for it in model_info(model, revision=revision or None).siblings or ()}
    except Exception:
        if not cached:
            raise
        return cached


def _is_folder(source: str) -> bool:
    return source.startswith(("/", "."))


def _at_hand(source: str, file: str) -> Path | None:
    if _is_folder(source):
        return path if (path := Path(source, file)).exists() else None
    from huggingface_hub import try_to_load_from_cache

    model, _, revision = source.partition("@")
    cached = try_to_load_from_cache(model, file, revision=revision or None)
    return Path(cached) if isinstance(cached, str) else None
