"""Exporting a version as one file, and importing such a file as a new model."""

from weightd.actions.context import Service
from weightd.actions.documents import model_document
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.recipes import recipe_of
from weightd.actions.rows.uploads import label_separator_of
from weightd.actions.versions.creation import NewVersion, create_version
from weightd.actions.versions.gate import Gate
from weightd.actions.versions.label_settings import followed
from weightd.actions.versions.rollback import choose
from weightd.engine.export import Export
from weightd.errors import Conflict
from weightd.runtime.version_state import VersionState
from weightd.schema import Json, load
from weightd.store import (
    Connection,
    examples,
    idempotency,
    models,
    pool_marks,
    relabels,
    versions,
)
from weightd.store.snapshots import Outdated

_MODEL_KEYS = ("params", "input", "description")


def export_model(service: Service, name: str, number: int | None, with_examples: bool) -> bytes:
    """A version with its updates applied. Its examples include the test set and the pool."""
    return optimistically(lambda _: _export(service, name, number, with_examples))


def _export(service: Service, name: str, number: int | None, with_examples: bool) -> bytes:
    with service.database.read() as connection:
        model = models.get(connection, name)
    with service.cache.reading(name, number) as loaded:
        head = loaded.head
        with service.database.read() as connection:
            version = versions.get(connection, model, head.number)
            if version.tainted or version.stale_from:
                raise Conflict(
                    f"Version {head.number} still holds rows that were undone or forgotten. "
                    "Activate it, or wait for its run, and try again."
                )
            # Rows that the active version is taught from now on are in neither half of the file.
            seen = loaded.seen
            end = seen if head.number == model.active_version else examples.END
            export = Export(
                name=name,
                version=head.number,
                updates=loaded.state.updates,
                network=loaded.network,
                learned=loaded.state.examples,
                model={key: getattr(model, key) for key in _MODEL_KEYS}
                | followed(connection, model, version.recipe, loaded.network.labels),
                recipe={key: version.recipe[key] for key in ("params", "input")},
                skipped=[*version.skipped, [seen, end]] if end > seen else version.skipped,
            )
            if with_examples:
                _add_examples(export, connection, model.id, version.recipe, end)
            if models.get(connection, name).removals != model.removals:
                raise Outdated
        return export.to_bytes()


def _add_examples(
    export: Export, connection: Connection, model_id: int, recipe: Json, end: int
) -> None:
    export.rows += examples.read(connection, model_id, recipe["uploads"])
    export.rows += examples.read(connection, model_id, [], [examples.TAUGHT], 0, end)
    export.test += examples.read(connection, model_id, [], [examples.TEST])
    for source in examples.POOL_SOURCES:
        export.pool += [
            (source, part) for part in examples.read(connection, model_id, [], [source])
        ]
    export.pool_marks = pool_marks.lasting(connection, model_id)
    export.complete = recipe["uploads"] is not None
    export.relabels = relabels.read(connection, recipe["relabels"])
    if first := examples.first_upload(connection, recipe["uploads"]):
        export.label_separator = label_separator_of(first)


def import_model(service: Service, name: str, content: bytes, retry: Retry | None) -> Json:
    return once(service, retry, lambda: _import(service, name, content, retry))


def _import(service: Service, name: str, content: bytes, retry: Retry | None) -> Json:
    export = Export.from_bytes(content, service.config)
    gate, separator = export.model["gate"], export.label_separator
    settings = export.model | {"gate": gate and load(Gate(), gate, "gate setting")}
    reading = {"options": {"label_separator": separator}} if separator else {}
    with service.database.write() as connection:
        model = models.create(
            connection, name, kind=export.network.name, **settings, next_example=export.end
        )
        uploads = []
        for part in export.rows:
            source = examples.TAUGHT if part.taught else examples.UPLOADED
            batch_ids = examples.add(connection, model.id, source, [part], reading)
            uploads += [] if part.taught else batch_ids
        for part in export.test:
            examples.add(connection, model.id, examples.TEST, [part], reading)
        for source, part in export.pool:
            known = source if source in examples.POOL_SOURCES else examples.POOLED
            examples.add(connection, model.id, known, [part], {})
        pool_marks.add(connection, model.id, export.pool_marks)
        rows = {
            "uploads": uploads if export.complete else None,
            "relabels": [relabels.add(connection, model.id, rule) for rule in export.relabels],
        }
        state = VersionState(export.network, export.learned)
        new = NewVersion("import", state, export.recipe | rows, export.end, export.skipped)
        version = create_version(connection, model, new)
        choose(connection, model, version, recipe_of(model) | rows, None)
        return idempotency.add(connection, retry, model_document(models.get(connection, name)))
