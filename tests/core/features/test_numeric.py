import numpy as np
import pytest

from tests.datasets import numeric_data
from weightd.core.arrays import tidy
from weightd.core.dataset import Columns, Dataset
from weightd.core.features import Features
from weightd.core.features.numeric import Scaling
from weightd.core.features.settings import InputSettings
from weightd.errors import Invalid


@pytest.mark.parametrize("result", ["float32", "float64"])
@pytest.mark.parametrize("given", ["float32", "float64"])
@pytest.mark.parametrize("scale", ["standard", "minmax", "center", "none"])
def test_scaling_agrees_with_numpy(scale, given, result):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=(200, 19)) + 10.0 ** rng.integers(0, 7, 19)).astype(given, order="F")
    numbers[rng.random(numbers.shape) < 0.2] = np.nan
    numbers.flags.writeable = False
    wide = numbers.astype(np.float64)
    low, mean = np.nanmin(wide, 0), np.nanmean(wide, 0)
    expected = {
        "standard": (wide - mean) / np.nanstd(wide, 0),
        "minmax": (wide - low) / (np.nanmax(wide, 0) - low),
        "center": wide - mean,
        "none": wide,
    }[scale]
    data = numeric_data(numbers)
    scaled = Scaling.fit(data, scale, []).transform(data, result)
    assert scaled.dtype == result
    np.testing.assert_allclose(scaled, expected, rtol=2e-7, atol=1e-8)


def test_constant_and_empty_columns_are_not_stretched():
    scaling = Scaling.fit(numeric_data([[np.nan, np.nan], *[[0.1, np.nan]] * 7]), "standard", [])
    assert (scaling.offset.tolist(), scaling.spread.tolist()) == ([0.1, 0], [1, 1])


def test_unchanged_numbers_are_not_copied_but_are_checked():
    data = numeric_data(np.ones((3, 2), np.float32))
    assert Scaling.identity(2).transform(data, "float32") is data.numbers
    data.numbers[2, 1] = -1e20
    with pytest.raises(Invalid, match="Row 3, column 'x1'"):
        Scaling.identity(2).transform(data, "float32")


def test_tidy_keeps_seven_digits_and_the_shape():
    values = np.array([[0.12, -1234.56789, 1e-9], [0, np.inf, 2**30]], np.float32)
    assert tidy(values.T) == [[0.12, 0], [-1234.568, np.inf], [1e-9, 2**30]]
    assert tidy(values[0, 0]) == 0.12


def test_beside_texts_only_columns_that_say_nothing_are_shrunk():
    rng, classes = np.random.default_rng(0), np.arange(300, dtype=np.int32) % 3
    numbers = rng.normal(size=(300, 2)) + classes[:, None] * [0, 2]
    columns = Columns(["text"], ["idle", "telling"], ["channel"])
    data = Dataset(columns, numbers, [["hello"] * 300], [["chat", "mail"] * 150])
    _, matrix = Features.fit(data, InputSettings(), 100, classes=classes)
    np.testing.assert_allclose(matrix.dense.std(axis=0), [0.1, 1, 0.05, 0.05], rtol=1e-4)
    _, matrix = Features.fit(data, InputSettings(scale="standard"), 100, classes=classes)
    np.testing.assert_allclose(matrix.dense.std(axis=0), [1, 1, 0.5, 0.5], rtol=1e-4)
