from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from weightd.actions import models
from weightd.actions.context import Service
from weightd.actions.demo import add_demo_models
from weightd.actions.documents import Page
from weightd.actions.startup import migrate_database
from weightd.actions.training import runs
from weightd.config import Config


def test_demos_come_once_and_leave_a_users_model_alone(new_database):
    config = Config(database_url=new_database())
    migrate_database(config)
    service = Service(config)

    def runs_by_model():
        names = [model["name"] for model in models.list_models(service, Page())["models"]]
        return {name: runs.list_runs(service, name, Page())["total"] for name in names}

    with closing(service.database):
        given = {"name": "demo-weather", "kind": "art", "params": {}, "input": {}, "gate": None}
        own = models.create_model(service, given | {"description": "", "capture": None}, None)
        with ThreadPoolExecutor(4) as copies:
            list(copies.map(add_demo_models, [config] * 4))
        assert runs_by_model() == {"demo-machines": 1, "demo-messages": 1, "demo-weather": 0}
        models.delete_model(service, "demo-messages", None)
        add_demo_models(config)
        assert runs_by_model() == {"demo-machines": 1, "demo-weather": 0}
        assert models.get_model(service, "demo-weather") == own
