"""Creating, reading, changing and deleting models."""

from service.actions.context import Service
from service.actions.documents import model_document, page_document
from service.actions.settings import checked_input, checked_params
from service.schema import Json
from service.store import models, versions
from service.store.paging import Page


def create_model(service: Service, name: str, kind: str, params: Json, input: Json) -> Json:
    params, input = checked_params(kind, params, service.config), checked_input(input)
    with service.database.write() as connection:
        return model_document(models.create(connection, name, kind, params, input))


def get_model(service: Service, name: str) -> Json:
    with service.database.read() as connection:
        return model_document(models.get(connection, name))


def list_models(service: Service, page: Page) -> Json:
    with service.database.read() as connection:
        rows, total = models.page_of(connection, page)
    return page_document("models", list(map(model_document, rows)), total, page)


def change_model(service: Service, name: str, changes: Json) -> Json:
    """`params` and `input` are merged key by key, and count from the next run on."""
    with service.database.write() as connection:
        model = models.lock(connection, models.get(connection, name).id)
        params = checked_params(
            model.kind, model.params | changes.get("params", {}), service.config
        )
        input = checked_input(model.input | changes.get("input", {}))
        models.change(connection, model, params=params, input=input)
        if "active_version" in changes:
            version = versions.get(connection, model, changes["active_version"])
            models.activate(connection, model, version.number)
        return model_document(models.get(connection, name))


def delete_model(service: Service, name: str) -> None:
    with service.database.write() as connection:
        models.remove(connection, models.get(connection, name).id)
    service.database.reclaim()
