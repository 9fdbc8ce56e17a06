import json
import subprocess
from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton
from huggingface_hub import InferenceClient
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.programs import program
from tests.samples import blobs, texts
from weightd.core.kinds import KINDS


@pytest.fixture
def client(api):
    with closing(triton.InferenceServerClient(api.url.removeprefix("http://"))) as connected:
        yield connected


def name_of(model):
    return model.rpartition("/")[2]


def tensor(name, values, **options):
    given = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return given.set_data_from_numpy(values, **options)


@pytest.mark.parametrize(("shape", "binary"), [((3,), True), ((3, 1), True), ((3,), False)])
def test_triton_gets_the_answers_of_predict_for_texts(api, client, shape, binary):
    model, asked = api.trained(texts()), ["soup à la cheese", "", "goal"]
    given = tensor("anything", np.array(asked, object).reshape(shape), binary_data=binary)
    reply, results = client.infer(name_of(model), [given]), api.results(model, texts=asked)
    assert reply.as_numpy("label").tolist() == ["food", "", "sport"]
    chances = np.array([result["probability"] for result in results], float)
    np.testing.assert_equal(reply.as_numpy("probability"), chances)
    assert json.loads(reply.as_numpy("top")[0]) == results[0]["top"]
    only = client.infer(name_of(model), [given], outputs=[triton.InferRequestedOutput("unit")])
    assert only.as_numpy("unit").tolist() == [0, -1, 1]


def test_numbers_come_as_a_matrix_or_as_named_columns(api, client):
    data = blobs() | {"columns": list("abcd")}
    model, rows = api.trained(data, "som", rows=3, cols=4), np.array(data["vectors"][:5])
    rows[1, 2] = np.nan
    sent = json.loads(json.dumps(rows.tolist()).replace("NaN", "null"))
    units = [result["unit"] for result in api.results(model, vectors=sent)]
    columns = [tensor(name, values) for name, values in zip("abcd", rows.T, strict=True)]
    for inputs in ([tensor("x", rows.astype(np.float32))], columns[::-1]):
        reply = client.infer(name_of(model), inputs, "1", parameters={"activity": True})
        assert reply.as_numpy("unit").tolist() == units
        assert reply.as_numpy("activity").shape == (5, 3, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_metadata_lists_the_outputs_that_come(api, client, kind):
    data = texts(30) if kind == "rnn" else blobs()
    name = name_of(api.trained(data, kind))
    rows = np.array(data["texts"], object) if "texts" in data else np.array(data["vectors"])
    outputs = client.infer(name, [tensor("x", rows)]).get_response()["outputs"]
    listed = client.get_model_metadata(name)["outputs"]
    assert [(o["name"], o["datatype"]) for o in listed] == [
        (o["name"], o["datatype"]) for o in outputs
    ]


KSERVE = """
import asyncio, sys
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url, name):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await client.is_model_ready(url, name)
    texts = InferInput("text", [2], "BYTES", data=["soup", "goal"])
    reply = await client.infer(url, InferRequest(name, [texts]), model_name=name)
    print(*reply.get_output_by_name("label").data)

asyncio.run(main(*sys.argv[1:]))
"""


def test_kserves_client_gets_predictions(sqlite_api):
    """KServe's versions of other libraries conflict with ours, so it has its own Python."""
    command = [program("kserve-python"), "-c", KSERVE]
    name = name_of(sqlite_api.trained(texts()))
    assert subprocess.check_output([*command, sqlite_api.url, name]).split() == [b"food", b"sport"]


def test_health_and_errors_reach_triton(api, client):
    assert (client.is_server_live(), client.is_server_ready()) == (True, True)
    assert client.get_server_metadata()["name"] == "weightd"
    name = name_of(api.create())
    assert not client.is_model_ready(name)
    api.train(f"/v1/models/{name}", blobs())
    assert client.is_model_ready(name)
    with pytest.raises(InferenceServerException, match="takes 4 numbers"):
        client.infer(name, [tensor("x", np.zeros((1, 3)))])


def test_bad_tensors_are_refused_with_their_cause(api):
    path = f"/v2/models/{name_of(api.trained(blobs()))}/infer"
    good = {"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [[1, 2, 3, 4]]}
    in_binary = {"parameters": {"binary_data_size": 6}}
    for change, binary, cause in [
        ({"shape": [2, 4]}, b"", "has 4 values"),
        ({"shape": [-1, -4]}, b"", "shape"),
        ({"data": [1, [2], "3", 4]}, b"", "list of FP32"),
        ({"datatype": "INT8", "data": [1, 2, 3, 400]}, b"", "list of INT8"),
        ({}, b"extra", "5 came"),
        (in_binary, b"123456", "not whole values"),
        (in_binary | {"datatype": "BYTES"}, b"\x09\0\0\0ab", "do not add up"),
        (in_binary | {"datatype": "BYTES"}, b"\x02\0\0\0\xff\xff", "not UTF-8"),
    ]:
        head = json.dumps({"inputs": [good | change]}).encode()
        length = {"Inference-Header-Content-Length": str(len(head))}
        response = api.send("POST", path, data=head + binary, headers=length)
        assert response.status_code in (400, 422)
        assert cause in response.json()["error"]
    assert list(api.send("GET", "/v2/nothing").json()) == ["error"]


def test_hugging_faces_client_classifies(api):
    model = api.trained(texts())
    client = InferenceClient(model=f"{api.url}{model}/hf", token="none")
    top = api.results(model, text="soup")[0]["top"]
    found = [(each.label, each.score) for each in client.text_classification("soup")]
    assert found == [(each["label"], each["probability"]) for each in top]
    assert len(client.text_classification("soup", top_k=1)) == 1
    with pytest.raises(Exception, match="function_to_apply is 'softmax'"):
        client.text_classification("soup", function_to_apply="none")
    body = {"inputs": ["goal", "ꙮ"], "parameters": {"truncation": True}, "truncate": True}
    assert list(map(len, api.post(f"{model}/hf", body))) == [3, 0]
    assert "must be a text" in api.send("POST", f"{model}/hf", json={"inputs": 3}).json()["error"]
    [[winner]] = api.post(f"{api.trained(texts(), 'art')}/hf", {"inputs": "goal coach match"})
    assert winner["label"] == "sport"
