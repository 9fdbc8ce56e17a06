"""`relabel`: renaming, merging and retiring labels."""

from weightd.actions.context import Service
from weightd.actions.retries import Retry, once
from weightd.actions.rows.recipes import recipe_of, stored_rows
from weightd.actions.training.queueing import (
    check_rows,
    queue_run,
    require_room,
    require_stored,
    untrained_upload_warnings,
)
from weightd.core.jobs import relabelled_params
from weightd.core.labels import Label, Relabel, spelling
from weightd.engine.training_set import labels_of, new_name, relabelled
from weightd.errors import Conflict, Invalid, quoted, suggestion
from weightd.schema import Json
from weightd.store import Connection, examples, idempotency, models, relabels


def relabel(
    service: Service, name: str, labels: dict[str, Label | None], retry: Retry | None
) -> int:
    """The id of the run that makes the new version."""
    rule = Relabel.of({old: _trimmed(old, new) for old, new in labels.items()})
    return int(once(service, retry, lambda: _queue(service, name, rule, retry))["run"])


def _trimmed(old: str, new: Label | None) -> Label | None:
    if isinstance(new, str) and not (new := new.strip()):
        raise Invalid(f"The new label for {quoted(old)} is blank. Retire it by null or --retire.")
    return new


def _queue(service: Service, name: str, rule: Relabel, retry: Retry | None) -> Json:
    with service.database.read() as connection:
        model = models.get(connection, name)
        require_room(service, connection)
        require_stored(model)
        recipe = recipe_of(model)
        parts = list(stored_rows(connection, model.id, recipe))
        test = list(stored_rows(connection, model.id, recipe | {"uploads": []}, [examples.TEST]))
    known = dict.fromkeys(map(spelling, labels_of(part.data for part in parts + test)))
    for old in rule.labels:
        if old not in known:
            raise Invalid(f"No row has the label {quoted(old)}. {suggestion(old, known)}")

    def renamed(params: Json) -> Json:
        def rename(label: str) -> str | None:
            return None if (new := new_name(label, [rule])) is None else spelling(new)

        return relabelled_params(model.kind, params, rename)

    recipe["params"] = renamed(model.params)
    if not (left := list(relabelled(parts, [rule]))):
        raise Invalid("This would leave no row to train on.")
    count = check_rows(service, model.kind, recipe, left)
    with service.database.write() as connection:
        model = models.lock_again(connection, model)
        require_stored(model)
        if untrained := untrained_upload_warnings(connection, model):
            raise Conflict(f"{untrained[0]} Or activate the version that has them.")
        added = [*model.relabels, relabels.add(connection, model.id, rule)]
        recipe = recipe_of(model) | {"params": renamed(model.params), "relabels": added}
        run_id = queue_run(connection, model, recipe, data={"rows": count})
        return idempotency.add(connection, retry, {"run": run_id})


def drop_unused_names(connection: Connection, model_id: int) -> None:
    """A rule must not keep a label that only erased rows had, nor what it became."""
    if not (rules := relabels.of_model(connection, model_id)):
        return
    blocks = (block.data for _, block in examples.every_block(connection, model_id, 0))
    known = set(map(spelling, labels_of(blocks)))
    for rule_id, labels in rules:
        used = {old: new for old, new in labels.items() if spelling(old) in known}
        known |= {spelling(new) for new in used.values() if new is not None}
        if used != labels:
            relabels.change(connection, rule_id, used)
