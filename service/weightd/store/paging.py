"""Paged lists."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func

from weightd.store import Connection, Row


@dataclass(frozen=True)
class Page:
    limit: int = 100
    offset: int = 0


def fetch_page(connection: Connection, query: Select[Any], page: Page) -> tuple[list[Row], int]:
    """The page's rows, and how many there are in all."""
    counting = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    rows = connection.execute(query.limit(page.limit).offset(page.offset))
    return list(rows), connection.execute(counting).scalar_one()
