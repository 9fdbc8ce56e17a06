"""Which column is what, in training and afterwards."""

import pytest

from tests.formats.files import WRITERS, read, table
from tests.samples import texts
from weightd.core.dataset import Columns
from weightd.errors import Invalid
from weightd.formats.roles import assign_roles

MATRIX = {"vectors": [[0, 1.5, 2.5], [1, 3.5, 4.5]]}


@pytest.mark.parametrize("form", WRITERS)
def test_a_helpdesk_export(form):
    header = ["Ticket #", "Created", "Requester", "Subject", "Priority", "Replies", "Queue"]
    sample = texts(40)
    rows = [
        [
            900 + n,
            f"2024-05-{n % 28 + 1:02} 09:30",
            f"u{n}@example.com",
            text,
            "AB"[n % 2],
            n % 5,
            q,
        ]
        for n, (text, q) in enumerate(zip(sample["texts"], sample["labels"], strict=True))
    ]
    found = table(WRITERS[form](header, rows))
    columns, left_out = assign_roles(found, {"label_column": "queue"}, None)
    assert columns == Columns(["Subject"], ["Replies"], ["Priority"], label="Queue")
    assert list(left_out) == ["Ticket #", "Created", "Requester"]


def test_numbers_under_a_name_that_suggests_text():
    assert read("fat_content,body\n1.5,2\n2.5,3\n").columns.numbers == ["fat_content", "body"]


@pytest.mark.parametrize("span", ["a-1:a-2", "a-1..a-2", "1:2", "1-2", "a-1,a-2"])
def test_ranges(span):
    assert read("a-1,a-2,b\n1,2,3\n", feature_columns=[span]).columns.inputs == ["a-1", "a-2"]


def test_a_matrix_is_matched_with_or_without_its_label_column():
    columns = read(MATRIX, label_column="1").columns
    whole, bare = read(MATRIX, columns), read({"vector": [1.5, 2.5]}, columns)
    assert (whole.numbers[0].tolist(), whole.labels) == ([1.5, 2.5], [0, 1])
    assert (bare.numbers[0].tolist(), bare.labels) == ([1.5, 2.5], None)
    with pytest.raises(Invalid, match="takes 2 numbers"):
        read({"vector": [1, 2, 3, 4]}, columns)


def test_a_matrix_with_labels_fits_a_model_of_named_columns():
    data = read(MATRIX, Columns(numbers=["a", "b"], label="kind"), label_column="x0")
    assert (data.numbers.tolist(), data.labels) == ([[1.5, 2.5], [3.5, 4.5]], [0, 1])


def test_the_public_sets(data_folder):
    def columns(name, **options):
        return read((data_folder / f"{name}.csv.gz").read_bytes(), **options).columns

    penguins = columns("penguins")
    assert (penguins.categories, len(penguins.numbers)) == (["island", "sex"], 5)
    span = ["absorbance_001:absorbance_100"]
    tecator = columns("tecator", target_column=["fat,water"], feature_columns=span)
    assert (len(tecator.inputs), tecator.targets) == (100, ["fat", "water"])
    assert columns("goemotions.train") == Columns(["text"], label="labels", multi_label=True)
    assert len(columns("digits").numbers) == 64
