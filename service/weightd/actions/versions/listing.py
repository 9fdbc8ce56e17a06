"""Listing, reading, deleting and pruning versions."""

from weightd.actions.context import Service
from weightd.actions.documents import page_document, version_document
from weightd.errors import Conflict
from weightd.schema import Json
from weightd.store import examples, models, runs, versions
from weightd.store.paging import Page


def list_versions(service: Service, name: str, page: Page) -> Json:
    with service.database.read() as connection:
        model = models.get(connection, name)
        rows, total = versions.page_of(connection, model.id, page)
    documents = [version_document(row, model.active_version) for row in rows]
    return page_document("versions", documents, total, page)


def get_version(service: Service, name: str, number: int) -> Json:
    with service.database.read() as connection:
        model = models.get(connection, name)
        return version_document(versions.get(connection, model, number), model.active_version)


def delete_version(service: Service, name: str, number: int) -> None:
    with service.database.write() as connection:
        model = models.get(connection, name, locked=True)
        if number == model.active_version:
            raise Conflict(f"Version {number} is active. Set another `active_version` first.")
        versions.remove(connection, versions.get(connection, model, number).id)
    service.database.reclaim()


def prune(service: Service, name: str, keep: int) -> Json:
    """Delete all versions but the active one and the newest, and training sets that none needs."""
    with service.database.write() as connection:
        model = models.get(connection, name, locked=True)
        deleted, needed = [], [model.training_set, *runs.open_training_sets(connection, model.id)]
        for age, version in enumerate(reversed(versions.all_of(connection, model.id))):
            if age < keep or version.number == model.active_version:
                needed.append(version.training_set)
            else:
                versions.remove(connection, version.id)
                deleted.append(version.number)
        examples.remove_other_sets(connection, model.id, set(needed))
    service.database.reclaim()
    return {"model": name, "deleted": sorted(deleted)}
