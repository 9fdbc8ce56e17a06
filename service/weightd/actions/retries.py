"""Repeating a call: by the caller with an Idempotency-Key, or by us when others got in between."""

from collections.abc import Callable
from contextlib import suppress

from weightd.actions.context import Service
from weightd.errors import Unavailable, WeightdError
from weightd.schema import Json
from weightd.store import idempotency
from weightd.store.idempotency import Retry as Retry
from weightd.store.snapshots import Outdated

_ATTEMPTS, _INLINE_ATTEMPTS = 50, 3


def once(service: Service, retry: Retry | None, change: Callable[[], Json]) -> Json:
    """The reply that the key already has, or else that of `change`, which must store its own."""
    if retry is None:
        return change()

    def earlier() -> Json | None:
        with service.database.read() as connection:
            return idempotency.find(connection, retry)

    if (reply := earlier()) is not None:
        return reply
    try:
        return change()
    except WeightdError:
        # A twin of this call may have committed meanwhile, and so caused the refusal.
        if (reply := earlier()) is None:
            raise
        return reply


def optimistically[T](work: Callable[[bool], T]) -> T:
    """Repeat `work` while what it prepared outside its transaction turns out to be `Outdated`.

    Its argument turns false once it should leave any catching up to a trainer.
    """
    for attempt in range(_ATTEMPTS):
        with suppress(Outdated):
            return work(attempt < _INLINE_ATTEMPTS)
    raise Unavailable("The model keeps changing. Try again.")
