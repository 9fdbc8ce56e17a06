"""Queries on relabellings, which apply to rows as they are read."""

from collections.abc import Iterable, Sequence

from sqlalchemy import delete, insert, select, update

from weightd.core.labels import Label, Relabel
from weightd.store import Connection, Row
from weightd.store.tables import relabels


def add(connection: Connection, model_id: int, relabel: Relabel) -> int:
    statement = insert(relabels).returning(relabels.c.id)
    return int(
        connection.execute(statement, {"model_id": model_id, **relabel._asdict()}).scalar_one()
    )


def read(connection: Connection, ids: Sequence[int]) -> list[Relabel]:
    if not ids:
        return []
    query = select(relabels.c.labels, relabels.c.before).where(relabels.c.id.in_(ids))
    return [Relabel.of(*row) for row in connection.execute(query.order_by(relabels.c.id))]


def of_model(connection: Connection, model_id: int) -> list[Row]:
    """Each one's `id` and `labels`, oldest first."""
    query = select(relabels.c.id, relabels.c.labels).where(relabels.c.model_id == model_id)
    return list(connection.execute(query.order_by(relabels.c.id)))


def change(connection: Connection, relabel_id: int, labels: dict[str, Label | None]) -> None:
    connection.execute(update(relabels).where(relabels.c.id == relabel_id).values(labels=labels))


def close(connection: Connection, model: Row, ids: Sequence[int]) -> None:
    """Rows that arrive from now on are in the new labels' terms."""
    if ids:
        still_open = update(relabels).where(relabels.c.id.in_(ids), relabels.c.before.is_(None))
        connection.execute(still_open.values(before=model.next_example))


def remove_others(connection: Connection, model_id: int, kept: Iterable[int]) -> None:
    others = relabels.c.model_id == model_id, relabels.c.id.not_in(list(kept))
    connection.execute(delete(relabels).where(*others))
