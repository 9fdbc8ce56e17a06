"""`suggestions` and `skip`: which rows of the pool to label next."""

from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from weightd.actions.context import Service
from weightd.actions.labelling.pool_index import INDEX, index_signature
from weightd.actions.labelling.pool_view import PoolView
from weightd.actions.labelling.requests import Analysis, Pending, analysed
from weightd.actions.retries import Retry, once
from weightd.actions.serving.traffic import write_traffic
from weightd.core.arrays import Flags, Longs
from weightd.core.comparison import answer_of
from weightd.core.labelling.selection import CANDIDATES, TYPICAL_ROWS, varied
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored
from weightd.engine.row_objects import objects_of
from weightd.errors import NotFound, listed
from weightd.schema import Json
from weightd.store import examples, idempotency, models, pool_marks, versions
from weightd.store.snapshots import Outdated

RANDOM, TYPICAL, UNSURE = "random", "typical", "unsure"
_ONE_RANDOM_IN, _OFFER_SECONDS = 10, 600


def suggest(service: Service, name: str, options: Json) -> Json | Pending:
    write_traffic(service)
    return analysed(
        service, name, INDEX, index_signature, options, partial(_suggest, service, options)
    )


def _suggest(service: Service, options: Json, analysis: Analysis) -> Json:
    model, labeller = analysis.model, options.get("labeller")
    view, network = service.pool_views.get(model.id, PoolView), None
    with ExitStack() as stack:
        stack.enter_context(view.lock)
        with service.database.read() as connection:
            view.load(service, connection, analysis)
            if not len(view.numbers):
                return {"model": model.name, "suggestions": []}
            skipped = pool_marks.numbers(connection, model.id, pool_marks.SKIPPED)
            offers = pool_marks.offers(connection, model.id)
            free = (
                view.still_stored(connection, model.id)
                & ~view.taught
                & ~np.isin(view.numbers, skipped)
            )
        held = [it.first_example for it in offers if not labeller or it.labeller != labeller]
        offered = np.isin(view.numbers, held) & free
        # Rows that others hold are suggested again only if no other is left.
        free = free & ~offered if (free & ~offered).any() else free
        labelled = 0
        with suppress(versions.Untrained):
            loaded = stack.enter_context(service.cache.reading(model.name))
            network, labelled = loaded.network, len(loaded.state.examples)
        handed_out = view.lessons + len(skipped) + int(offered.sum())
        rows, whys = _chosen(view, network, free, options["limit"], handed_out, labelled)
        numbers = view.numbers[rows].tolist()
        data, guesses = view.data.take(rows), [None] * len(rows)
        if (
            network is not None
            and len(rows)
            and (network.labels or network.features.columns.targets)
        ):
            with view.embeddings.in_use():
                guesses = list(map(answer_of, network.results(data)))
        drawn = {
            n: key
            for n, key, why in zip(numbers, view.keys[rows].tolist(), whys, strict=True)
            if why == RANDOM
        }
        with service.database.write() as connection:
            if models.lock_again(connection, model).removals != model.removals:
                raise Outdated
            since = {
                it.first_example
                for it in set(pool_marks.offers(connection, model.id)) - set(offers)
            }
            if not since.isdisjoint(numbers):
                raise Outdated
            pool_marks.offer(connection, model.id, numbers, labeller, _OFFER_SECONDS)
            pool_marks.draw(connection, model.id, drawn)
    shown = objects_of(Stored(data, np.array(numbers), taught=False)) if numbers else []
    added = ({"_guess": guess, "_why": why} for guess, why in zip(guesses, whys, strict=True))
    return {"model": model.name, "suggestions": [a | b for a, b in zip(shown, added, strict=True)]}


def _chosen(
    view: PoolView, network: Network | None, free: Flags, limit: int, handed_out: int, labelled: int
) -> tuple[Longs, list[str]]:
    """Places in the view, and why each is suggested."""
    reserved, pickable = np.flatnonzero(free & view.reserved), free & ~view.reserved
    draws = min(
        (handed_out + limit) // _ONE_RANDOM_IN - handed_out // _ONE_RANDOM_IN, len(reserved)
    )
    decides = network is not None and (len(network.labels) > 1 or network.features.columns.targets)
    typical = view.typical[pickable[view.typical]][: limit - draws]
    if decides:
        typical = typical[: max(0, TYPICAL_ROWS - labelled)]
    pickable[typical] = False
    others, wanted = np.flatnonzero(pickable), limit - draws - len(typical)
    if wanted and len(others):
        count = CANDIDATES * wanted
        others = (
            view.least_certain(network, others, count, wanted)
            if network and decides
            else others[:count]
        )
        others = others[varied(view.points[others], wanted)]
    picked = [(row, TYPICAL) for row in typical.tolist()]
    picked += [(row, UNSURE if decides else TYPICAL) for row in others[:wanted].tolist()]
    # Spread among the others, so that someone who stops early has labelled their share.
    for place, row in enumerate(reserved[: limit - len(picked)].tolist()):
        picked.insert((place + 1) * _ONE_RANDOM_IN - 1 - handed_out % _ONE_RANDOM_IN, (row, RANDOM))
    return np.array([row for row, _ in picked], np.int64), [why for _, why in picked]


def skip(service: Service, name: str, options: Json, retry: Retry | None) -> None:
    def change() -> Json:
        numbers = np.unique(options["numbers"])
        with service.database.write() as connection:
            model = models.get(connection, name, locked=True)
            sources = [*examples.POOL_SOURCES, examples.TAUGHT]
            stored = examples.numbers_of(connection, model.id, sources, model.uploads)
            if len(unknown := numbers[~np.isin(numbers, stored)]):
                raise NotFound(
                    f"The model {name!r} has no row with the numbers {listed(unknown.tolist())}."
                )
            pool_marks.skip(connection, model.id, numbers.tolist(), not options["undo"])
            return idempotency.add(connection, retry, {})

    once(service, retry, change)
