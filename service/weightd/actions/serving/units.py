"""What a version's units stand for, and the error around its weights."""

from weightd.actions.context import Service
from weightd.actions.documents import envelope, page_document
from weightd.schema import Json
from weightd.store.paging import Page


def describe_units(
    service: Service, name: str, version: int | None, terms: int, page: Page
) -> Json:
    with service.cache.reading(name, version) as loaded:
        network = loaded.network
        total = network.unit_count
        units = range(total)[page.offset : page.offset + page.limit]
        described = network.describe(units, terms) if units else []
        return envelope(name, loaded) | page_document("units", described, total, page)


def read_landscape(service: Service, name: str, version: int | None, size: int) -> Json:
    with service.cache.reading(name, version) as loaded:
        return envelope(name, loaded) | loaded.network.landscape(size)
