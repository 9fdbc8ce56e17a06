"""A table that is read in parts gives what a short one of the same kinds of rows gives."""

import io

import pytest

import weightd
from weightd.errors import Invalid

pytestmark = pytest.mark.filterwarnings("ignore::weightd.WeightdWarning")

LONG = 40_000


@pytest.fixture(scope="module")
def model():
    return weightd.Model().fit([{"x": x + 0.5, "target": x + 0.5} for x in range(2000)])


def outcome(model, first, last, rows):
    content = ("x\ttarget\n" + f"{first}\t7\n" * rows + f"{last}\t7\n" * 30).encode()
    try:
        results, metrics = model.results(io.BytesIO(content)), model.evaluate(io.BytesIO(content))
    except Invalid as error:
        return str(error).partition(":")[0]
    return results[0], results[-1], round(metrics["mae"], -3)


@pytest.mark.parametrize(
    ("first", "last"), [("1.234", "1.234,5"), ("1.5", "2,5"), ("5%", "5"), ("1,234", "1,5")]
)
def test_the_decimal_mark_and_the_units_are_those_of_the_whole_table(model, first, last):
    assert outcome(model, first, last, LONG) == outcome(model, first, last, 1000)


def test_lists_of_labels_are_not_taken_for_flags_in_a_late_part():
    model = weightd.Model().fit(["soup", "goal"] * 9, [[2], [0, 1]] * 9)
    labels = [[2]] * 32_768 + [[0, 1], [1, 0]]
    assert model.evaluate(["soup"] * len(labels), labels)["rows"] == len(labels)
