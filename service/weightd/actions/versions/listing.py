"""Listing, reading, deleting and pruning versions."""

from weightd.actions.context import Service
from weightd.actions.documents import page_document, version_document
from weightd.actions.retries import Retry, once
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.rows.recipes import recipe_of
from weightd.errors import Conflict
from weightd.schema import Json
from weightd.store import erasures, examples, idempotency, models, relabels, runs, versions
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


def delete_version(service: Service, name: str, number: int, retry: Retry | None) -> None:
    def delete() -> Json:
        with service.database.write() as connection:
            model = models.get(connection, name, locked=True)
            if number == model.active_version:
                raise Conflict(f"Version {number} is active. Set another `active_version` first.")
            for run in runs.asked_for(connection, model.id):
                if run.target == number:
                    raise Conflict(f"Run {run.id} works on version {number}. Cancel it first.")
            versions.remove(connection, versions.get(connection, model, number).id)
            erasures.add(connection, rewrite=False)
            return idempotency.add(connection, retry, {})

    once(service, retry, delete)
    finish_erasures(service)


def prune(service: Service, name: str, keep: int, retry: Retry | None) -> Json:
    """Delete all versions but the active one and the newest, and the uploads that none needs."""
    reply = once(service, retry, lambda: _prune(service, name, keep, retry))
    finish_erasures(service)
    return reply


def _prune(service: Service, name: str, keep: int, retry: Retry | None) -> Json:
    with service.database.write() as connection:
        model = models.get(connection, name, locked=True)
        open_runs = runs.asked_for(connection, model.id)
        in_use = {model.active_version, *(run.target for run in open_runs)}
        # An open run may yet be taken back, and then its base is needed again.
        recipes = [
            recipe_of(model),
            *(it for run in open_runs for it in (run.recipe, run.base) if it),
        ]
        deleted = []
        for age, version in enumerate(reversed(versions.all_of(connection, model.id))):
            if age < keep or version.number in in_use:
                recipes.append(version.recipe)
            else:
                versions.remove(connection, version.id)
                deleted.append(version.number)
        uploads, rules = (
            {id for recipe in recipes for id in recipe[key] or ()}
            for key in ("uploads", "relabels")
        )
        if examples.remove(connection, model.id, examples.UPLOADED, uploads):
            models.change(connection, model, changes=0, removals=model.removals + 1)
        relabels.remove_others(connection, model.id, rules)
        erasures.add(connection, rewrite=False)
        return idempotency.add(connection, retry, {"model": name, "deleted": sorted(deleted)})
