"""The scikit-learn pipeline behind MLServer and BentoML, each from an environment of its own."""

import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.load import Rate, rate, running
from tests.postgres import free_port

_BENTO_SERVICE = """
import bentoml, joblib

@bentoml.service(workers=2, logging={{"access": {{"enabled": False}}}})
class Classifier:
    def __init__(self):
        self.pipeline = joblib.load({path!r})

    @bentoml.api
    def predict(self, text: str) -> str:
        return str(self.pipeline.predict([text])[0])
"""


def _mlserver(folder: Path, texts: Sequence[str]) -> Rate:
    port = free_port()
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    server = {"host": "127.0.0.1", "parallel_workers": 2, "debug": False, **ports}
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "settings.json").write_text(json.dumps(server | {"metrics_dir": f"{folder}/metrics"}))
    (folder / "model-settings.json").write_text(json.dumps(model))
    tensor = {"name": "text", "shape": [1], "datatype": "BYTES"}
    as_text = {"parameters": {"content_type": "str"}}
    bodies = [{"inputs": [tensor | as_text | {"data": [text]}], **as_text} for text in texts]
    with running(["mlserver", "start", folder], port, "/v2/models/m/ready", folder) as client:
        return rate(f"{client.url}/v2/models/m/infer", bodies)


def _bentoml(folder: Path, texts: Sequence[str]) -> Rate:
    port = free_port()
    (folder / "bento.py").write_text(_BENTO_SERVICE.format(path=str(folder / "model.joblib")))
    command = ["bentoml", "serve", "bento:Classifier", "--host", "127.0.0.1", "--port", port]
    private = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(folder / "home")}
    with running(command, port, "/readyz", folder, **private) as client:
        return rate(f"{client.url}/predict", [{"text": text} for text in texts])


def peer_rates(pipeline: Any, texts: Sequence[str]) -> dict[str, Rate]:
    import joblib

    rates = {}
    for name, measure in (("MLServer", _mlserver), ("BentoML", _bentoml)):
        if not shutil.which(name.lower()):
            print(f"{name} is not on PATH, and is left out.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            joblib.dump(pipeline, Path(folder, "model.joblib"))
            rates[name] = measure(Path(folder), texts)
    return rates
