"""Stored rows as the JSON documents that callers get."""

from weightd.core.network import Network
from weightd.core.state import FORMAT
from weightd.runtime.cache import Loaded
from weightd.schema import Json
from weightd.store import Row
from weightd.store.paging import Page as Page
from weightd.times import iso_time


def model_document(model: Row) -> Json:
    names = ("id", "name", "description", "kind", "params", "input", "gate", "defaults", "capture")
    return _fields(model, (*names, "active_version", "revision"), times=("created", "changed"))


def run_document(run: Row) -> Json:
    names = ("id", "model", "state", "progress", "version", "warnings", "error", "metrics", "data")
    times = ("created", "started", "finished")
    return {
        **_fields(run, (*names, "task", "attempt"), times),
        **{key: value for key, value in run.settings.items() if key != "signature"},
        "metrics": _with_origin(run.metrics),
    }


def version_document(version: Row, active: int | None) -> Json:
    document: Json = {"version": version.number, "active": version.number == active}
    document |= _fields(version, ("source", "updates"), ("created", "activated"))
    document |= {"run": version.run_id} | version.summary
    return document | {"metrics": _with_origin(version.summary["metrics"])}


def _with_origin(metrics: Json | None) -> Json | None:
    """Format 1 did not say what metrics were measured on."""
    if not metrics or "measured_on" in metrics:
        return metrics
    measured_on = "training" if metrics.get("validation_error") is None else "held_out"
    folded = measured_on == "held_out" and "target_variance_explained" in metrics
    return metrics | {"measured_on": "cross_validation" if folded else measured_on}


def summary_of(network: Network) -> Json:
    """What lists show of a version without loading its weights."""
    return {
        "format": FORMAT,
        "params": network.params.to_json(),
        "input": network.features.settings.to_json(),
        "columns": vars(network.features.columns),
        "labels": list(network.labels),
        "units": network.unit_count,
        "features": network.features.width,
        "metrics": network.metrics,
    }


def envelope(name: str, loaded: Loaded) -> Json:
    """Which weights gave an answer."""
    return {"model": name, "version": loaded.head.number, "updates": loaded.state.updates}


def page_document(key: str, items: list[Json], total: int, page: Page) -> Json:
    return {key: items, "total": total, "limit": page.limit, "offset": page.offset}


def _fields(row: Row, names: tuple[str, ...], times: tuple[str, ...]) -> Json:
    values = row._mapping
    return {name: values[name] for name in names} | {name: iso_time(values[name]) for name in times}
