"""Creating, reading, changing and deleting models."""

from functools import partial

from weightd.actions.context import Service
from weightd.actions.documents import model_document, page_document
from weightd.actions.learning.catch_up import CatchUp
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.rows.pool import void_analyses
from weightd.actions.rows.recipes import recipe_of
from weightd.actions.training.runs import get_run
from weightd.actions.versions.gate import checked_gate
from weightd.actions.versions.label_settings import BY_LABEL, renamings
from weightd.actions.versions.rollback import choose
from weightd.core.jobs import checked_settings
from weightd.core.kinds import KINDS
from weightd.engine.options import checked_defaults
from weightd.errors import Conflict
from weightd.schema import Json
from weightd.store import Connection, Row, erasures, examples, idempotency, models, runs, versions
from weightd.store.paging import Page
from weightd.store.snapshots import Outdated


def create_model(service: Service, given: Json, retry: Retry | None) -> Json:
    settings = checked_settings(given["kind"], given["params"], given["input"], service.config)
    settings |= {key: given[key] for key in ("kind", "description", "capture")}
    settings["gate"] = checked_gate(KINDS[given["kind"]], given["gate"])
    settings["defaults"] = checked_defaults(KINDS[given["kind"]], given.get("defaults", {}))

    def create() -> Json:
        with service.database.write() as connection:
            model = models.create(connection, given["name"], **settings)
            return idempotency.add(connection, retry, model_document(model))

    return once(service, retry, create)


def get_model(service: Service, name: str) -> Json:
    with service.database.read() as connection:
        return model_document(models.get(connection, name))


def list_models(service: Service, page: Page, names: list[str] | None = None) -> Json:
    with service.database.read() as connection:
        rows, total = models.page_of(connection, page, names)
    return page_document("models", list(map(model_document, rows)), total, page)


def change_model(
    service: Service, name: str, changes: Json, drop: bool, wait: float, retry: Retry | None
) -> Json:
    """If the chosen version has many lessons to learn, a run does that, and the reply has it."""
    work = partial(_change, service, name, changes, drop, retry)
    reply = once(service, retry, lambda: optimistically(work))
    if "run" not in reply:
        return reply
    run = get_run(service, reply["run"], wait, must_succeed=True)
    return get_model(service, run["model"]) | {"run": run} | _warnings(run["warnings"])


def _change(
    service: Service, name: str, changes: Json, drop: bool, retry: Retry | None, inline: bool
) -> Json:
    """`params` and `input` are merged key by key into those of the chosen version, if any."""
    number, catch_up = changes.get("active_version"), None
    with service.database.read() as connection:
        before = models.get(connection, name)
        if number and number != before.active_version:
            if (version := versions.get(connection, before, number)).tainted:
                raise Conflict(f"Version {number} is being repaired after `forget`. Try again.")
            catch_up = CatchUp.of_stored(service, connection, before, version, drop)
    if catch_up and inline:
        catch_up.prepare()
    with service.database.write() as connection:
        model = models.lock_again(connection, before)
        if number and (model.active_version, model.removals) != (
            before.active_version,
            before.removals,
        ):
            raise Outdated
        chosen = versions.get(connection, model, number) if number else None
        recipe = chosen.recipe if chosen else recipe_of(model)
        params, input = (recipe[key] | changes.get(key, {}) for key in ("params", "input"))
        recipe |= checked_settings(model.kind, params, input, service.config)
        by_label = any((changes.get(key) or {}).get(part) for key, part in BY_LABEL.items())
        if (
            chosen
            and by_label
            and any(renamings(connection, model, recipe, chosen.summary["labels"]))
        ):
            raise Conflict(f"Version {number} has other names for labels. Activate it first.")
        if "gate" in changes:
            gate = checked_gate(KINDS[model.kind], changes["gate"])
            models.change(connection, model, changes=0, gate=gate)
        if "defaults" in changes:
            defaults = _changed_defaults(connection, model, chosen, changes["defaults"])
            models.change(connection, model, changes=0, defaults=defaults)
        model = models.lock(connection, model.id)
        if "capture" in changes:
            models.change(connection, model, changes=0, capture=(capture := changes["capture"]))
            if capture:
                void_analyses(connection, model)
                examples.keep_newest(
                    connection, model.id, examples.CAPTURED_SOURCES, capture["max_rows"]
                )
        if "description" in changes:
            models.change(connection, model, changes=0, description=changes["description"])
        if (name := changes.get("name", name)) != model.name:
            _rename(connection, model, name)
            retry = retry and retry._replace(renamed_to=name)
        if chosen is None:
            models.change(connection, model, **recipe)
        elif run_id := choose(connection, model, chosen, recipe, catch_up):
            return idempotency.add(connection, retry, {"run": run_id})
        reply = model_document(models.get(connection, name))
        return idempotency.add(
            connection, retry, reply | _warnings(catch_up.warnings if catch_up else [])
        )


def _changed_defaults(
    connection: Connection, model: Row, chosen: Row | None, given: Json | None
) -> Json:
    """New thresholds must name labels of the version that will answer, if there is one."""
    if given is None:
        return {}
    version = chosen or (
        model.active_version and versions.get(connection, model, model.active_version)
    )
    checked_defaults(KINDS[model.kind], given, version.summary["labels"] if version else None)
    return checked_defaults(KINDS[model.kind], model.defaults | given)


def _rename(connection: Connection, model: Row, name: str) -> None:
    """A trainer finds its run's model by name, so only runs that can start again may be open."""
    for run in runs.unpublished(connection, model.id):
        if run.task in runs.UNASKED:
            runs.restart(connection, run.id)
    if run_id := runs.first_open(connection, model.id):
        raise Conflict(f"Wait for run {run_id} or cancel it, and then rename the model.")
    models.rename(connection, model, name)
    idempotency.rename(connection, model.name, name)


def _warnings(warnings: list[str]) -> Json:
    return {"warnings": warnings} if warnings else {}


def delete_model(service: Service, name: str, retry: Retry | None) -> None:
    def delete() -> Json:
        with service.database.write() as connection:
            models.remove(connection, models.get(connection, name, locked=True).id)
            idempotency.remove_all(connection, name)
            erasures.add(connection, rewrite=False)
            return idempotency.add(connection, retry, {})

    once(service, retry, delete)
    finish_erasures(service)
