"""What calls with an Idempotency-Key were answered."""

import time
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from weightd.errors import Conflict, Invalid
from weightd.schema import Json
from weightd.store import Connection
from weightd.store.tables import idempotency_keys as keys


class Retry(NamedTuple):
    """A model's name, and digests of the caller's key and of the request."""

    model: str
    key: str
    fingerprint: str
    #: A key stays with the name that was called. This is its model's name now, if that differs.
    renamed_to: str | None = None


_owner = func.coalesce(keys.c.renamed_to, keys.c.model)
_ADD = insert(keys)
_FIND = select(keys.c.fingerprint, keys.c.reply).where(
    keys.c.model == bindparam("model"), keys.c.key == bindparam("key")
)


def find(connection: Connection, retry: Retry | None) -> Json | None:
    if retry is None:
        return None
    found = connection.execute(_FIND, {"model": retry.model, "key": retry.key}).first()
    if found is not None and found.fingerprint != retry.fingerprint:
        raise Invalid("This Idempotency-Key was used for another request. Send a new key.")
    return None if found is None else dict(found.reply)


def add(connection: Connection, retry: Retry | None, reply: Json) -> Json:
    """Keep the reply with the change that it reports, and return it. A second time it raises."""
    if retry is not None:
        try:
            connection.execute(_ADD, {"reply": reply, "created": time.time(), **retry._asdict()})
        except IntegrityError:
            raise Conflict("Another call has just used this Idempotency-Key.") from None
    return reply


def strip_results(connection: Connection, model: str) -> None:
    """Results can repeat erased rows' ids and labels. The keys stay, to stop retries."""
    query = select(keys.c.id, keys.c.reply).where(_owner == model)
    for key_id, reply in connection.execute(query).all():
        emptied: Json = {key: [] for key in ("results", "warnings", "new_labels") if reply.get(key)}
        if emptied:
            connection.execute(update(keys).where(keys.c.id == key_id), {"reply": reply | emptied})


def remove_all(connection: Connection, model: str) -> None:
    """Empty replies stay, or a late retry of a DELETE would hit a new model of that name."""
    connection.execute(delete(keys).where(_owner == model, keys.c.reply != {}))


def rename(connection: Connection, old: str, new: str) -> None:
    """So that `forget` and deletion still find the model's replies."""
    connection.execute(update(keys).where(_owner == old).values(renamed_to=new))


def older_than(connection: Connection, moment: float) -> list[int]:
    """The ids of as many as one short transaction can remove."""
    query = select(keys.c.id).where(keys.c.created < moment).limit(5000)
    return list(connection.execute(query).scalars())


def remove(connection: Connection, ids: list[int]) -> None:
    connection.execute(delete(keys).where(keys.c.id.in_(ids)))
