"""Trying several settings in one run, and keeping the best."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

from marshmallow import ValidationError, fields

from weightd.config import Config
from weightd.core.features.settings import InputSettings
from weightd.core.jobs import check_kernel, checked_input, checked_params, resolved_params
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job, Network
from weightd.core.settings import HoldoutParams, KindParams
from weightd.core.training import train
from weightd.core.validation import cross_validate
from weightd.errors import Invalid, TooLarge, Unreadable, quoted, suggestion
from weightd.formats.json_text import parse_json
from weightd.schema import Json

_INPUT_NAMES = frozenset(InputSettings.schema().fields) - {"type"}
_HIGHER_IS_BETTER = ("accuracy", "macro_f1", "micro_f1", "r2")


class Search(fields.Raw):
    """An object of lists, for all their combinations, or a list of objects. Or the JSON of one."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            value = parse_json(value) if isinstance(value, str) else value
        except Unreadable:
            raise ValidationError("Give JSON.") from None
        grid = isinstance(value, dict) and all(isinstance(v, list) and v for v in value.values())
        if not value or not (
            grid or (isinstance(value, list) and all(type(t) is dict for t in value))
        ):
            raise ValidationError(
                'Give lists of values, as in {"epochs": [5, 10]}, or a list of objects.'
            )
        return value


def trials_of(search: Json | list[Json], kind: str, params: Json, config: Config) -> list[Json]:
    """Each trial's own settings, checked."""
    count = math.prod(map(len, search.values())) if isinstance(search, dict) else len(search)
    config.require("max_trials", count, "The number of trials")
    if isinstance(search, dict):
        search = [dict(zip(search, values, strict=True)) for values in product(*search.values())]
    holds_out = isinstance(resolved_params(kind, params), HoldoutParams)
    trials = []
    for trial in search:
        if holds_out and not {"seed", "validation"}.isdisjoint(trial):
            raise Invalid("Trials share one split, so `search` cannot vary `seed` or `validation`.")
        own_params, own_input = _split(trial)
        check_kernel(kind, own_input)
        trials.append(checked_params(kind, own_params, config) | checked_input(own_input))
    return trials


def trial_job(job: Job[KindParams], trial: Json) -> Job[KindParams]:
    params, input = _split(trial)
    return replace(
        job, params=replace(job.params, **params), input=replace(job.input, **input), warnings=[]
    )


def with_trial(recipe: Json, trial: Json) -> Json:
    params, input = _split(trial)
    return recipe | {"params": recipe["params"] | params, "input": recipe["input"] | input}


def best_of(
    kind: type[Network],
    job: Job[KindParams],
    trials: list[Json],
    metric: str | None,
    on_epoch: Callable[[Epoch], None],
) -> tuple[Network, list[Json]]:
    """The best network, by default by validation error, and what became of each trial."""
    outcomes: list[Json] = []
    best: tuple[tuple[bool, float], Network, Json, Job[KindParams]] | None = None
    for place, trial in enumerate(trials):
        errors: list[Any] = []

        def record(epoch: Epoch, place: int = place, errors: list[Any] = errors) -> None:
            own: Json = {}
            if epoch.metrics:
                errors.append(epoch.metrics["error"])
                own = {"epoch": len(errors), "trial": place + 1}
            on_epoch(Epoch((place + epoch.progress) / len(trials), epoch.metrics | own))

        outcome: Json = {"trial": place + 1, "settings": trial, "best": False}
        outcomes.append(outcome)
        try:
            network = train(kind, own_job := trial_job(job, trial), record)
            if metric is not None:
                outcome[metric] = _figure(network, own_job, metric)
        except (Invalid, TooLarge) as error:
            outcome["failure"] = str(error)
            continue
        held_out = network.metrics.get("validation_error")
        outcome |= {"error": errors[-1], "validation_error": held_out}
        rank = (held_out is None, errors[-1] if held_out is None else held_out)
        if metric is not None:
            sign = -1 if metric in _HIGHER_IS_BETTER else 1
            rank = (network.metrics["measured_on"] == "training", sign * outcome[metric])
        if best is None or rank < best[0]:
            best = rank, network, outcome, own_job
    if best is None:
        raise Invalid(f"Every trial failed. The first: {outcomes[0]['failure']}")
    rank, network, outcome, own_job = best
    outcome["best"] = True
    job.warnings.extend(own_job.warnings)
    if rank[0]:
        job.warnings.append(
            "No rows were held out, so the trials were ranked on the training rows."
        )
    return network, outcomes


def check_metric(kind: type[Network], metric: str, trials: list[Json]) -> None:
    allowed = [
        name for name in kind.metric_names if name in ANSWER_METRICS or name.endswith("_error")
    ]
    if not trials:
        raise Invalid("`search_metric` picks among the trials of a `search`, and there is none.")
    if metric not in allowed:
        raise Invalid(f"`search_metric` cannot be {quoted(metric)}. {suggestion(metric, allowed)}")


def _figure(network: Network, job: Job[KindParams], metric: str) -> float:
    cross_validate(network, job)
    if (figure := network.metrics.get(metric)) is None:
        raise Invalid(f"These rows give no {metric!r} to pick by. Choose another `search_metric`.")
    return float(figure)


def _split(trial: Json) -> tuple[Json, Json]:
    input = {key: value for key, value in trial.items() if key in _INPUT_NAMES}
    return {key: value for key, value in trial.items() if key not in input}, input
