import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import requests

from tests.faults import ROUNDS, slow
from tests.samples import texts
from tests.server import Client, Server, eventually
from weightd.store.database import Database


def teach_through_a_crash(database_url, clients, lessons):
    """Clients teach two servers, one of which is killed, and retry on the other.

    Returns the numbers that the updates were acknowledged with, the ids of the stored rows, the
    weights, and the weights from a serial replay in the acknowledged order.
    """
    with (
        Server(database_url, checkpoint_updates=20) as steady,
        Server(database_url, trainers=0) as doomed,
    ):
        model, replay = steady.trained(texts()), steady.trained(texts())
        sent = itertools.count(1)

        def client(number):
            own, fallback = Client((steady, doomed)[number % 2].url), Client(steady.url)
            acknowledged = {}
            for lesson in range(lessons):
                id = f"{number}-{lesson}"
                body = texts(1, seed=number * lessons + lesson) | {"ids": [id]}
                body["texts"][0] += f" word{number}x{lesson}"
                request = {"json": body, "headers": {"Idempotency-Key": id}}
                if next(sent) == clients * lessons // 3:
                    doomed.kill()
                try:
                    reply = own.post(f"{model}/learn", **request)
                except requests.RequestException:
                    reply = fallback.post(f"{model}/learn", **request)
                acknowledged[reply["updates"]] = body
            return acknowledged

        with ThreadPoolExecutor(clients) as pool:
            updates = sorted(
                item for own in pool.map(client, range(clients)) for item in own.items()
            )
        for _, body in updates:
            steady.post(f"{replay}/learn", body)
        stored = steady.get(f"{model}/examples", source="learn", limit=clients * lessons + 1)
        doomed.start()
        weights = [doomed.get(f"{model}/weights"), steady.get(f"{replay}/weights")]
    ids = [row["id"] for row in stored["examples"]]
    return updates, ids, *(found["weights"] for found in weights)


def test_every_acknowledged_update_counts_once_and_equals_a_serial_replay(new_database, on_demand):
    url, lessons = on_demand("sqlite", new_database()), 200 if ROUNDS else 10
    updates, ids, weights, replayed = teach_through_a_crash(url, 8, lessons)
    assert [number for number, _ in updates] == list(range(1, 8 * lessons + 1))
    assert ids == [body["ids"][0] for _, body in updates]
    assert weights == replayed


@slow
def test_a_restart_or_a_checkpoint_between_lessons_changes_nothing(new_database, on_demand):
    url = on_demand("postgres", new_database())
    with Server(url, checkpoint_updates=2) as server, closing(Database(url)) as database:
        broken, unbroken = server.trained(texts()), server.trained(texts())
        for seed in (1, 2):
            server.post(f"{broken}/learn", texts(3, seed))

        def checkpointed():
            with database.read() as connection:
                return connection.exec_driver_sql("SELECT max(updates) FROM snapshots").scalar()

        eventually(checkpointed)
        server.kill()
        server.start()
        server.post(f"{broken}/learn", texts(3, 3))
        for seed in (1, 2, 3):
            server.post(f"{unbroken}/learn", texts(3, seed))
        assert (
            server.get(f"{broken}/weights")["weights"]
            == server.get(f"{unbroken}/weights")["weights"]
        )
