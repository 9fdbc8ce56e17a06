import numpy as np
import pytest

from tests.samples import blobs, texts


def test_the_grid_has_the_losses_of_real_weights(api):
    """Two epochs lie in one plane, so the path's losses are those of the weights after each."""
    vectors = np.array(blobs(60)["vectors"])
    targets = np.round(vectors @ [1, -0.1, 5, 0.01])
    data = {"vectors": vectors.tolist(), "targets": targets.tolist()}
    models = [api.trained(data, rule="gradient", epochs=n, validation=0) for n in (1, 2)]
    answers = [[r["value"] for r in api.results(m, vectors=data["vectors"])] for m in models]
    errors = [np.sqrt(np.mean((given - targets) ** 2)) for given in (targets.mean(), *answers)]
    landscape = api.get(f"{models[1]}/landscape", size=5)
    assert [point["error"] for point in landscape["path"]] == pytest.approx(errors, rel=1e-3)
    assert landscape["error"][2][2] == pytest.approx(errors[-1], rel=1e-3)
    assert sum(landscape["explained"]) == pytest.approx(1)


@pytest.mark.parametrize("topics", [("food", "sport"), ("food", "sport", "travel")])
def test_the_path_leads_down_to_the_centre_and_lessons_leave_it(api, topics):
    model = api.trained(texts(300, topics=topics), epochs=200)
    landscape = api.get(f"{model}/landscape")
    start, *steps, end = landscape["path"]
    assert len(steps) < 25
    assert start["loss"] > 0.9 > 0.1 > end["loss"]
    assert (end["epoch"], end["x"], end["y"], end["error"]) == (200, 0, 0, 0)
    assert np.shape(landscape["loss"]) == (31, 31)
    assert landscape["x"][0] < start["x"] < 0
    api.post(f"{model}/learn", {"text": "green tea", "label": "drink"})
    assert api.get(f"{model}/landscape") == landscape | {"updates": 1}


def test_models_without_a_landscape_say_why(api):
    other, model = api.trained(blobs(), "som"), api.create()
    assert "no error landscape" in api.get(f"{other}/landscape", 422)["detail"]
    api.call("PUT", f"{model}/weights", {"weights": [[1, 2]]})
    assert "no run led to them" in api.get(f"{model}/landscape", 409)["detail"]
