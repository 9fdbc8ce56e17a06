import hashlib
import json
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests import samples
from tests.datasets import numeric_data, text_data
from tests.faults import ROUNDS, slow
from tests.networks import buffer_of, fitted
from tests.server import ROOT, Server
from weightd.core.dataset import Columns, Dataset
from weightd.core.features.encoder import Encoder, Registry
from weightd.core.features.encoder.sources import (
    GRAPH,
    PRESETS,
    TOKENIZER,
    Profile,
    described,
    locate,
)
from weightd.core.features.encoder.transformer import Transformer
from weightd.core.state import cloned
from weightd.core.training import teach
from weightd.errors import Invalid
from weightd.store.packing import to_bytes

MINILM = {"encoder": "minilm"}
# No word of these is in the samples.
UNSEEN = {"food": "pasta with tomatoes", "sport": "football players", "travel": "airport vacation"}


@pytest.fixture
def folder(minilm, tmp_path):
    for file in (TOKENIZER, GRAPH):
        (link := tmp_path / "own" / file).parent.mkdir(exist_ok=True)
        link.symlink_to(locate(PRESETS["minilm"], file))
    return tmp_path / "own"


def python(code):
    command = [sys.executable, "-c", code]
    subprocess.run(command, cwd=ROOT, check=True)


def answers(network, data, **options):
    return network.predict(data, network.Options.load(options))


def test_an_embedding_does_not_depend_on_its_batch(minilm):
    texts = [*samples.texts(40)["texts"], "long " * 5000, "สวัสดี", "\0", " "]
    embed = Encoder.named("minilm").transform
    together = embed([texts])
    embed([["something else, so that the others are forgotten"]])
    np.testing.assert_array_equal(np.vstack([embed([[text]]) for text in texts]), together)
    np.testing.assert_allclose(np.linalg.norm(together[:-1], axis=1), 1.25, rtol=1e-5)
    assert np.isnan(together[-1]).all()


def test_int8_and_a_graph_from_safetensors_give_the_published_graphs_vectors(minilm):
    texts, profile = [*UNSEEN.values(), "a longer text " * 100], replace(minilm.profile, int8=False)
    exact = Transformer(PRESETS["minilm"], GRAPH, False).embed(texts, profile)
    assert np.vecdot(replace(minilm, length=1).transform([texts]), exact).min() > 0.99
    source = "sentence-transformers/all-MiniLM-L6-v2"
    assert described(source)[1] == profile
    built = Transformer(source, "model.safetensors", False)
    np.testing.assert_allclose(built.embed(texts, profile), exact, atol=1e-5)


@pytest.mark.skipif(not ROUNDS, reason="ROUNDS=1 downloads these models")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mpnet", [[0.0638, -0.0253, 0.0031], [0.0115, 0.0259, -0.0631]]),
        ("multilingual", [[0.0717, 0.0353, -0.022], [-0.0357, 0.0338, -0.0008]]),
    ],
)
def test_presets_give_the_vectors_of_sentence_transformers(name, expected):
    long = "a " * 30 + "long text about many things, such as cards and dogs and the weather. " * 25
    encoder = Encoder.named(name, 1)
    exact = replace(encoder, profile=replace(encoder.profile, int8=False))
    vectors = exact.transform([["Where is my card?", long]])
    np.testing.assert_allclose(vectors[:, :3], expected, atol=1e-4)
    network = fitted("perceptron", text_data(**samples.texts()), {"encoder": name})
    assert [r["label"] for r in answers(network, text_data([*UNSEEN.values()]))] == [*UNSEEN]


def test_a_models_own_pooling_prefix_and_length_are_followed(folder):
    settings = {
        "1_Pooling/config.json": {
            "pooling_mode_cls_token": True,
            "pooling_mode_mean_tokens": False,
        },
        "sentence_bert_config.json": {"max_seq_length": 6},
        "config_sentence_transformers.json": {"prompts": {"query": "query: ", "passage": "p: "}},
    }
    (folder / "1_Pooling").mkdir()
    for file, content in settings.items():
        (folder / file).write_text(json.dumps(content))
    weights, profile = described(str(folder))
    assert profile == Profile(pooling="cls", prefix="query: ", max_tokens=6)
    embed = Transformer(str(folder), weights, False).embed
    own = embed(["hot soup and more"], profile)
    for pooling, alike in (("cls", True), ("mean", False)):
        plain = embed(["query: hot soup"], Profile(pooling=pooling))
        assert np.allclose(own, plain, atol=1e-6) == alike


def test_punctuation_and_stop_words_are_no_evidence_but_unknown_words_are(minilm):
    network = fitted("perceptron", text_data(**samples.texts()), MINILM)
    results = answers(network, text_data(["???", "The", "the pizza?"]))
    assert [result["label"] for result in results] == [None, None, "food"]


def test_names_are_learned_where_they_say_something(minilm):
    texts = [
        "a bowl of soup",
        "fresh bread",
        "the match ended",
        "our coach",
        "my flight",
        "a hotel",
    ]
    data = text_data(texts, ["food", "food", "sport", "sport", "travel", "travel"])
    network = fitted("perceptron", data, MINILM)
    assert (network.params.label_names, network.features.settings.kernel) == (True, "rbf")
    assert network.online.label_counts.tolist() == [2, 2, 2]
    data = text_data(**samples.texts(12))
    misleading = [{"food": "sport", "sport": "travel", "travel": "food"}[it] for it in data.labels]
    for labels in (misleading, [len(label) for label in data.labels]):
        assert not fitted("perceptron", replace(data, labels=labels), MINILM).params.label_names


def test_a_lesson_stores_no_kernel_features_and_replays_to_the_same_bits(minilm):
    labels = [f"{label} {row % 30}" for row, label in enumerate(samples.texts(180)["labels"])]
    data = text_data(samples.texts(180)["texts"], labels)
    network = fitted("perceptron", data, MINILM | {"kernel": "rbf"})
    replayed = cloned(network)
    update = teach(network, buffer_of(data), text_data(["a plate of noodles"], ["pasta"]))
    replayed.apply(update.effects)
    np.testing.assert_array_equal(replayed.weights, network.weights)
    assert len(to_bytes(update.effects)) < 50_000


@pytest.mark.parametrize("terms", [{}, {"word_ngrams": None, "char_ngrams": None}])
@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
def test_every_kind_labels_words_that_it_never_saw(minilm, kind, terms):
    network = fitted(kind, text_data(**samples.texts()), MINILM | terms)
    results = answers(network, text_data([*UNSEEN.values(), ""]), explain=True)
    assert [result["label"] for result in results] == [*UNSEEN, None]
    table = network.weight_table()
    assert table.features[383] == "<embedding 383>"
    assert table.weights.shape == (network.unit_count, len(table.features))
    assert "<embedding " not in str([results, network.describe(range(2), 5)])


def test_an_explanation_adds_up_beside_numbers(minilm):
    sample = samples.texts(30)
    columns = Columns(["subject", "body"], ["age"], label="label")
    texts = [sample["texts"], sample["texts"][3:] + sample["texts"][:3]]
    data = Dataset(columns, np.arange(30.0)[:, None], texts, labels=sample["labels"])
    (result,) = answers(
        fitted("perceptron", data, MINILM), data.take(slice(1)), explain=True, explain_terms=100
    )
    explanation = result["explanation"]
    parts = [item["contribution"] for item in explanation["contributions"]]
    assert {"<embedding>", "age"} < {item["feature"] for item in explanation["contributions"]}
    assert sum(parts) + explanation["bias"] == pytest.approx(result["score"], abs=1e-4)


def test_a_label_taught_by_one_lesson_reaches_words_of_like_meaning(minilm):
    data = text_data(**samples.texts(topics=("food", "sport")))
    network = fitted("perceptron", data, MINILM)
    teach(network, buffer_of(data), text_data(**samples.texts(6, topics=("travel",))))
    assert [r["label"] for r in answers(network, text_data(list(UNSEEN.values())))] == list(UNSEEN)


def test_few_rows_do_not_make_every_embedding_novel(minilm):
    network = fitted("perceptron", text_data(**samples.texts(4)), MINILM)
    assert not any(r["novel"] for r in answers(network, text_data(**samples.texts(9, seed=1))))


def test_inputs_that_cannot_take_an_encoder_are_refused(minilm):
    with pytest.raises(Invalid, match="no text column"):
        fitted("som", numeric_data(np.eye(4)), MINILM)
    with pytest.raises(Invalid, match="art2a"):
        fitted("art", text_data(**samples.texts()), MINILM, variant="fuzzy")


@slow
def test_a_server_offers_the_operators_names_and_refuses_other_files(folder, tmp_path):
    setting = f"own={folder}, absent={tmp_path}/absent, multilingual="
    with Server(f"sqlite:///{tmp_path}/weightd.db", encoders=setting) as api:
        for name in ("multilingual", str(folder), "Xenova/all-MiniLM-L6-v2"):
            body = {"name": "refused", "kind": "perceptron", "input": {"encoder": name}}
            assert "has no encoder" in api.post("/v1/models", body, 422)["detail"]
        failed = api.train(api.create(input={"encoder": "absent"}), samples.texts(), 409)
        assert "could not be fetched" in failed["detail"]
        assert str(tmp_path) not in str(failed)
        model = api.trained(samples.texts(), input={"encoder": "own"})
        results = api.results(model, texts=list(UNSEEN.values()))
        assert [result["label"] for result in results] == list(UNSEEN)

        api.kill()
        text = (file := folder / "tokenizer.json").read_bytes()
        file.unlink()
        file.write_bytes(text + b"\n")
        api.start()
        assert "other files" in api.post(f"{model}/predict", {"text": "soup"}, 409)["detail"]
        assert len(api.get(f"{model}/units")["units"]) == 3


@pytest.mark.parametrize("setting", ["minilm", "a=b", "=/folder", "a=https://example.com/b"])
def test_a_mistaken_setting_is_refused(setting):
    with pytest.raises(Invalid, match="WEIGHTD_ENCODERS has"):
        Registry().configure(setting)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(Invalid, match=r"weightd\[encoder\]"):
        Registry().require("minilm")


class Hub(SimpleHTTPRequestHandler):
    """A model hub with one model, which is a folder."""

    def do_GET(self):
        if not self.path.startswith("/api/models/"):
            return super().do_GET()
        self.send_response(200)
        self.end_headers()
        listed = [{"rfilename": name} for name in (TOKENIZER, GRAPH)]
        return self.wfile.write(json.dumps({"id": "owner/model", "siblings": listed}).encode())

    def translate_path(self, path):
        return super().translate_path(path.partition("/resolve/")[2].partition("/")[2])

    def end_headers(self):
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", hashlib.sha1(self.path.rpartition("/")[2].encode()).hexdigest())
        super().end_headers()


def test_a_hub_models_external_weights_are_fetched_and_a_failure_is_logged(
    folder, tmp_path, monkeypatch
):
    import onnxruntime

    graph, options = folder / GRAPH, onnxruntime.SessionOptions()
    whole, name = graph.resolve(), "session.optimized_model_external_initializers_file_name"
    graph.unlink()
    options.optimized_model_filepath = str(graph)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry(name, "model.onnx_data")
    onnxruntime.InferenceSession(whole, options)
    weights = (folder / "onnx/model.onnx_data").rename(tmp_path / "weights")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=folder)) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "10")
        with Server(tmp_path / "db", "--workers", "1", encoders="large=owner/model") as server:
            model = server.create(input={"encoder": "large"})
            server.train(model, samples.texts(), 409)
            assert "owner/model failed: " in server.log()
            weights.rename(folder / "onnx/model.onnx_data")
            server.train(model, samples.texts())
            assert server.results(model, text=UNSEEN["food"])[0]["label"] == "food"
        hub.shutdown()


@slow
def test_libraries_load_only_on_use_and_a_cached_model_needs_no_network(minilm):
    python("""
import sys
from tests.datasets import text_data
from tests.networks import fitted
import weightd.server.app, weightd.server.trainer

data = text_data(["soup", "goal"], ["food", "sport"])
fitted("perceptron", data)
assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        sys.exit("The network was used.")

sys.addaudithook(refuse_network)
fitted("perceptron", data, {"encoder": "minilm"})
""")
