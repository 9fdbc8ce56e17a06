"""Schemathesis makes requests from the OpenAPI document. ROUNDS=100 makes so many for each call."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.faults import ROUNDS, SAMPLES, lesson
from tests.server import Server
from weightd.config import Config
from weightd.server.app import create_app

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
_DOCUMENT = create_app(Config()).test_client().get("/openapi.json").json
OPERATIONS = [
    found.ok() for found in schemathesis.openapi.from_dict(_DOCUMENT).get_all_operations()
]


@pytest.fixture(scope="module")
def server(new_database, on_demand):
    # Small limits keep generated runs short.
    with Server(on_demand("sqlite", new_database()), max_weights=10**6, max_epochs=1000) as server:
        yield server


@pytest.fixture(scope="module")
def exports(server):
    models = {kind: server.trained(make(), kind) for kind, make in SAMPLES.items()}
    return {
        kind: server.send("GET", f"{model}/export?examples=true").content
        for kind, model in models.items()
    }


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_no_request_gets_a_500_or_a_reply_that_breaks_its_schema(server, exports, operation):
    stem = f"contract-{OPERATIONS.index(operation)}"
    for kind, file in exports.items():
        server.post("/v1/models/import", status=201, params={"name": f"{stem}-{kind}"}, data=file)
        server.post(f"/v1/models/{stem}-{kind}/learn", lesson(kind, 1))

    def check(case, kind):
        # Made-up names would only ever get 404.
        real = {"name": f"{stem}-{kind}", "id": 1, "number": 1, "version": 1}
        case.path_parameters = {p.name: real[p.name] for p in operation.path_parameters}
        case.headers.pop("Authorization", None)
        case.call_and_validate(server.url, server.session, checks=CHECKS)

    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

    @settings(max_examples=ROUNDS or 2, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(cases, st.sampled_from(list(exports)))
    def generated(case, kind):
        check(case, kind)

    # Generated data seldom fits a model, so these are what reaches the replies of success.
    for kind in exports:
        data = {"body": SAMPLES[kind](12), "media_type": "application/json"}
        check(operation.Case(**data if operation.method == "post" else {}), kind)
    generated()
