"""Creating, reading, changing and deleting models."""

from typing import Any

from weightd.actions.context import Service
from weightd.actions.documents import model_document, page_document
from weightd.actions.learning.catch_up import activate
from weightd.actions.settings import checked_settings
from weightd.schema import Json
from weightd.store import models, versions
from weightd.store.paging import Page


def create_model(service: Service, name: str, **given: Any) -> Json:
    settings = checked_settings(**given, limits=service.config)
    with service.database.write() as connection:
        return model_document(models.create(connection, name, **settings))


def get_model(service: Service, name: str) -> Json:
    with service.database.read() as connection:
        return model_document(models.get(connection, name))


def list_models(service: Service, page: Page, names: list[str] | None = None) -> Json:
    with service.database.read() as connection:
        rows, total = models.page_of(connection, page, names)
    return page_document("models", list(map(model_document, rows)), total, page)


def change_model(service: Service, name: str, changes: Json, drop: bool) -> Json:
    """`params` and `input` are merged key by key, and count from the next run on."""
    with service.database.write() as connection:
        model = models.get(connection, name, locked=True)
        params, input = (getattr(model, key) | changes.get(key, {}) for key in ("params", "input"))
        gate = changes.get("gate", model.gate)
        settings = checked_settings(model.kind, params, input, gate, service.config)
        if number := changes.get("active_version"):
            versions.get(connection, model, number)
        models.change(connection, model, **settings)
    warnings = activate(service, model, number, drop) if number else []
    return get_model(service, name) | ({"warnings": warnings} if warnings else {})


def delete_model(service: Service, name: str) -> None:
    with service.database.write() as connection:
        models.remove(connection, models.get(connection, name).id)
    service.database.reclaim()
