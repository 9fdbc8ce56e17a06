"""What calls with an Idempotency-Key were answered."""

from typing import NamedTuple

from sqlalchemy import bindparam, insert, select, update

from weightd.errors import Invalid
from weightd.schema import Json
from weightd.store import Connection
from weightd.store.tables import receipts


class Retry(NamedTuple):
    """Digests of the caller's key and of the request."""

    key: str
    fingerprint: str


_ADD = insert(receipts)
_FIND = select(receipts.c.fingerprint, receipts.c.reply).where(
    receipts.c.model_id == bindparam("model"), receipts.c.key == bindparam("key")
)


def find(connection: Connection, model_id: int, retry: Retry | None) -> Json | None:
    if retry is None:
        return None
    receipt = connection.execute(_FIND, {"model": model_id, "key": retry.key}).first()
    if receipt is not None and receipt.fingerprint != retry.fingerprint:
        raise Invalid("This Idempotency-Key was used for another request. Send a new key.")
    return None if receipt is None else dict(receipt.reply)


def add(connection: Connection, model_id: int, retry: Retry | None, reply: Json) -> None:
    if retry is not None:
        connection.execute(_ADD, {"model_id": model_id, "reply": reply, **retry._asdict()})


def strip_results(connection: Connection, model_id: int) -> None:
    """Results can repeat erased rows' ids and labels. The keys stay, to stop retries."""
    query = select(receipts.c.id, receipts.c.reply).where(receipts.c.model_id == model_id)
    for receipt_id, reply in connection.execute(query).all():
        if reply.get("results"):
            stripped = update(receipts).values(reply=reply | {"results": []})
            connection.execute(stripped.where(receipts.c.id == receipt_id))
