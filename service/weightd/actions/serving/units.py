"""What a version's units and clusters stand for, and the error around its weights."""

from weightd.actions.context import Service
from weightd.actions.documents import envelope, page_document
from weightd.actions.rows.recipes import stored_rows
from weightd.engine.clusters import with_typical_rows
from weightd.engine.reading import answer_columns
from weightd.engine.training_set import conforming
from weightd.schema import Json
from weightd.store import models, versions
from weightd.store.paging import Page


def describe_units(service: Service, name: str, options: Json, page: Page) -> Json:
    terms, columns, named = options["terms"], options["columns"], options.get("column", [])
    with service.cache.reading(name, options["version"]) as loaded:
        network = loaded.network
        total = network.unit_count
        if not (units := range(total)[page.offset : page.offset + page.limit]):
            described = []
        elif columns is None and not named:
            described = network.describe(units, terms)
        else:
            described = network.describe_briefly(units, terms, columns or 0, named)
        return envelope(name, loaded) | page_document("units", described, total, page)


def describe_clusters(
    service: Service, name: str, options: Json, page: Page, with_rows: bool
) -> Json:
    with service.cache.reading(name, options["version"]) as loaded:
        network, head = loaded.network, loaded.head
        total = network.cluster_count()
        clusters = range(total)[page.offset : page.offset + page.limit]
        described = network.describe_clusters(clusters, options["terms"]) if clusters else []
        if with_rows:
            with service.database.read() as connection:
                recipe = versions.get(connection, models.get(connection, name), head.number).recipe
                parts = list(stored_rows(connection, head.model_id, recipe))
            columns = answer_columns(network.features.columns, network.labels)
            described = with_typical_rows(
                network, described, conforming(parts, columns, service.config, [])
            )
        return envelope(name, loaded) | page_document("clusters", described, total, page)


def read_landscape(service: Service, name: str, version: int | None, size: int) -> Json:
    with service.cache.reading(name, version) as loaded:
        return envelope(name, loaded) | loaded.network.landscape(size)
