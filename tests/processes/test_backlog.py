from tests.faults import lesson, slow, unlearned
from tests.samples import texts
from tests.server import Server, Worker


@slow
def test_a_run_that_waited_learns_the_lessons_meanwhile_but_no_later_addition(
    new_database, on_demand
):
    with Server(url := on_demand("postgres", new_database()), trainers=0) as server:
        model = server.create()
        server.post(f"{model}/learn", texts(9))
        first = server.post(f"{model}/train", texts(90, 1), 202)
        for number in range(100):
            server.post(f"{model}/learn", lesson("perceptron", number))
        server.post(f"{model}/train", texts(30, 2), 202, params={"append": True, "activate": False})
        server.post(f"{model}/learn", lesson("perceptron", 100))
        with Worker(url):
            run = server.get(f"/v1/runs/{first['id']}", wait=120)
        assert (run["state"], run["data"]["rows"]) == ("succeeded", 9 + 90)
        assert server.get(f"{model}/versions/{run['version']}")["updates"] == 101
        assert unlearned(server, model) == 30
