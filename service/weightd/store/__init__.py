"""Tables and queries. Only this package knows SQL and the two databases."""

from typing import Any

import sqlalchemy

Connection = sqlalchemy.Connection
Row = sqlalchemy.Row[*tuple[Any, ...]]
