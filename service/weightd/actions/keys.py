"""Making, listing, revoking and recognizing API keys."""

import secrets
from hashlib import sha256

from weightd.errors import Unauthorized
from weightd.rights import Rights
from weightd.schema import Json
from weightd.store import Connection, Row, keys
from weightd.store.database import Database
from weightd.times import iso_time

_PREFIX = "wd_"
#: So much of a key is kept readable, to tell which row a leaked key belongs to.
_SHOWN = len(_PREFIX) + 6


def create_key(database: Database, name: str, rights: Rights) -> Json:
    """The only time that `key` is known."""
    with database.write() as connection:
        return _add(connection, name, rights)


def create_first_key(database: Database) -> Json | None:
    """An admin key, unless one was ever made. Of several callers at once, one gets it."""
    with database.write() as connection:
        keys.lock(connection)
        if keys.every(connection):
            return None
        return _add(connection, "first start", Rights("admin"))


def list_keys(database: Database) -> list[Json]:
    with database.read() as connection:
        return list(map(_document, keys.every(connection)))


def revoke_key(database: Database, key_id: int) -> None:
    with database.write() as connection:
        keys.revoke(connection, key_id)


def rights_of(database: Database, key: bytes) -> Rights | None:
    """None while no key was ever made. Never cached, so a change holds at once everywhere."""
    if (found := keys.look_up(database, _digest(key))) is None:
        return None
    key_id, scope, models = found
    if key_id is None:
        raise refusal(key)
    return Rights(scope, models, key_id)


def refusal(key: bytes) -> Unauthorized:
    if key:
        return Unauthorized("The key is not valid, or was revoked.")
    return Unauthorized("This call needs a key. Send `Authorization: Bearer KEY`.")


def _add(connection: Connection, name: str, rights: Rights) -> Json:
    key = _PREFIX + secrets.token_hex(24)
    row = keys.add(
        connection,
        name=name,
        start=key[:_SHOWN],
        digest=_digest(key.encode()),
        scope=rights.scope,
        models=rights.models,
    )
    return _document(row) | {"key": key}


def _digest(key: bytes) -> str:
    """Keys are long and random, so a slow or salted hash would add nothing."""
    return sha256(key).hexdigest()


def _document(row: Row) -> Json:
    fields = {name: getattr(row, name) for name in ("id", "name", "start", "scope", "models")}
    return fields | {"created": iso_time(row.created), "revoked": iso_time(row.revoked)}
