"""Settings. Each is the environment variable `WEIGHTD_` + its name in capitals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from weightd.errors import Invalid
from weightd.limits import Limits, setting


@dataclass(frozen=True)
class Config(Limits):
    database_url: str = setting(
        "sqlite:///weightd.db", "`sqlite:///PATH` or `postgresql://USER:PASSWORD@HOST/NAME`."
    )
    api_key: str = setting("", "A key with full rights. Without keys, only loopback is served.")
    access_log: int = setting(1, "Whether each request is logged: 1 or 0.")
    cors_origins: str = setting("", "Origins whose pages may call the API, between commas.")
    threads: int = setting(
        256, "Requests that a web process handles at once; three in four may `wait`."
    )
    trainers: int = setting(2, "Training processes that `serve` or `worker` keeps running.")
    short_run_seconds: float = setting(
        10.0, "While all trainers are busy, a spare one tries each new run for this long; 0: none."
    )
    client_seconds: float = setting(30.0, "How long a client may stall in a request or a reply.")
    upload_mb: int = setting(256, "Large bodies that a web process holds at once, plus one.")
    transaction_seconds: float = setting(
        120.0, "How long Postgres lets a silent process keep a model locked."
    )
    lease_seconds: float = setting(15.0, "How long a silent trainer keeps its run.")
    cache_mb: int = setting(1024, "Memory for loaded models, in each web process.")
    encoders: str = setting(
        "", "Sentence encoders beside the presets, as `NAME=OWNER/MODEL,NAME=/FOLDER`."
    )
    max_queued_runs: int = setting(1000, "Runs that may wait for a trainer.")
    max_learn_rows: int = setting(10_000, "Rows in one `learn` call.")
    max_trials: int = setting(100, "Settings that one `search` tries.")
    checkpoint_updates: int = setting(
        500, "Updates after which a version's journal is compacted into a checkpoint."
    )
    idempotency_hours: float = setting(24.0, "How long an `Idempotency-Key` is remembered.")
    traffic_days: float = setting(90.0, "How long counts of answered rows are kept; 0 keeps none.")
    max_reply_numbers: int = setting(5_000_000, "Weights in one JSON reply.")

    @cached_property
    def origins(self) -> frozenset[str]:
        """As browsers spell them. There is no wildcard: these pages also pass without a key."""
        given = self.cors_origins.lower().replace(",", " ").split()
        for origin in given:
            if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", origin):
                rule = "origins such as https://grafana.example.com"
                raise Invalid(f"WEIGHTD_CORS_ORIGINS must hold {rule}, not {origin!r}.")
        return frozenset(origin.removesuffix("/") for origin in given)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        values: dict[str, Any] = {}
        for field in fields(cls):
            variable = f"WEIGHTD_{field.name.upper()}"
            if text := environment.get(variable):
                values[field.name] = _parse(variable, text, type(field.default))
        config = cls(**values)
        _ = config.origins  # Refuses a bad one before anything starts.
        return config


def _parse(variable: str, text: str, kind: type[Any]) -> Any:
    try:
        value = kind(text)
        if kind is str or value >= 0:
            return value
    except ValueError:
        pass
    noun = "a whole number" if kind is int else "a number"
    raise Invalid(f"{variable} must be {noun}, 0 or more, not {text!r}.")
