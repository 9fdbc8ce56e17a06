"""The types of the service's replies. They are plain dicts; docs/reference.md has the fields."""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]
Label = str | int | float | bool
#: One row's answer. Its fields depend on the model's kind.
Result = dict[str, Any]


class Run(TypedDict):
    id: int
    model: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    task: Literal["train", "activate", "repair"]
    progress: float
    version: int | None
    warnings: list[str]
    error: str | None
    metrics: Json | None
    data: Json
    params: Json
    input: Json
    append: NotRequired[bool]
    trials: NotRequired[list[Json]]
    attempt: int
    created: str
    started: str | None
    finished: str | None


class Model(TypedDict):
    id: int
    name: str
    description: str
    kind: str
    params: Json
    input: Json
    gate: Json | None
    defaults: Json
    capture: Json | None
    active_version: int | None
    revision: int
    created: str
    changed: str
    warnings: NotRequired[list[str]]


class Version(TypedDict):
    version: int
    active: bool
    source: str
    run: int | None
    updates: int
    format: int
    params: Json
    input: Json
    columns: Json
    labels: list[Label]
    units: int
    features: int
    metrics: Json
    created: str
    activated: str | None
    warnings: NotRequired[list[str]]


class Learned(TypedDict):
    model: str
    version: int
    updates: int
    results: list[Result]
    error: float | None
    learned: int
    new_labels: list[Any]
    warnings: list[str]


class Undone(TypedDict):
    model: str
    version: int | None
    updates: int
    run: NotRequired[Run]


class Forgotten(TypedDict):
    model: str
    forgotten: int
    unknown_ids: list[Label]
    unknown_numbers: list[int]
    deleted_versions: list[int]
    repaired_versions: list[int]
    erasure: NotRequired[Literal["done", "pending"]]
    examples: NotRequired[list[Json]]


class TestSet(TypedDict):
    model: str
    rows: int
    warnings: list[str]


class Comparison(TypedDict):
    model: str
    rows: int
    versions: list[Json]
    difference: Json | None
    differing: int
    examples: list[Json]


class History(TypedDict):
    points: list[Json]
    total: int
    sampled: bool
    cursor: int
