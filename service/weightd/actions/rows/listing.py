"""Listing and downloading the stored examples."""

from weightd.actions.context import Service
from weightd.actions.documents import page_document
from weightd.core.dataset import Dataset
from weightd.core.network import results_of
from weightd.core.online.replay_buffer import among
from weightd.formats.matching import table_of
from weightd.schema import Json
from weightd.store import examples, models
from weightd.store.packing import numbers_in
from weightd.store.paging import Page


def list_examples(service: Service, name: str, source: str | None, page: Page) -> Json:
    """The training set and the taught rows, oldest first, as objects that `train` takes again."""
    rows: list[Json] = []
    with service.database.read() as connection:
        model = models.get(connection, name)
        by_source = {"train": model.training_set, "learn": examples.TAUGHT}
        sets = [by_source[source]] if source else list(by_source.values())
        blocks = examples.sizes(connection, model.id, sets)
        numbers = numbers_in(blocks.cumsum(axis=1).tolist())
        if len(wanted := numbers[page.offset : page.offset + page.limit]):
            stored = examples.read(connection, model.id, sets, int(wanted[0]), int(wanted[-1]) + 1)
            rows = [row for part in among(stored, wanted) for row in _objects(part.data)]
    return page_document("examples", rows, len(numbers), page)


def _objects(data: Dataset) -> list[Json]:
    table = table_of(data)
    return results_of(**{name: table.values(name) for name in table.names})
