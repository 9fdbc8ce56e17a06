"""JSON, workbooks and Parquet, their limits, and what holds for every format."""

import datetime
import gzip
import io
import json
import zipfile
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.files import LIMITS, WRITERS, as_parquet, as_workbook, read, table
from weightd.core.dataset import Columns
from weightd.errors import Invalid, TooLarge, UnsupportedFormat, WeightdError
from weightd.formats.matching import match_columns
from weightd.formats.roles import assign_roles
from weightd.limits import Limits

HEADER = ["text", "size", "label"]
ROWS = [["good, fine", 1.5, "a"], ['bad "film"', 2, "b"], ["so\nso", None, "a"]]
each_format = pytest.mark.parametrize("form", WRITERS)

_texts = st.text(st.sampled_from("ab é字,;|\t\n\"'\\[{1."), max_size=12).map("w{}w".format)
_numbers = st.none() | st.integers(-(10**9), 10**9).map(lambda number: number / 64)
_rows = st.lists(st.tuples(_texts, _numbers, st.sampled_from(["a", "01", "NA"])), min_size=2)


def edited(workbook, edits):
    with zipfile.ZipFile(io.BytesIO(workbook)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            for old, new in edits.items():
                xml = xml.replace(old, new)
            archive.writestr(name, xml)
    return output.getvalue()


def read_or_refuse(content):
    with suppress(WeightdError):
        if (found := table(content)) is not None:
            data = match_columns(found, assign_roles(found, {}, None)[0], {}, LIMITS)
            assert len(data) == found.size > 0


@each_format
@settings(max_examples=15)
@given(rows=_rows, pack=st.sampled_from([bytes, gzip.compress]))
def test_what_is_written_is_read_back(form, rows, pack):
    columns = Columns(["text"], ["size"], label="label")
    data = read(pack(WRITERS[form](HEADER, rows)), columns, decimal="point", skip_rows=["none"])
    texts, sizes, labels = map(list, zip(*rows, strict=True))
    assert (data.texts, data.labels) == ([texts], labels)
    np.testing.assert_equal(data.numbers[:, 0], np.array(sizes, float))


@each_format
@given(place=st.integers(0, 10_000), patch=st.binary(max_size=3), cut=st.integers(0, 3))
def test_a_damaged_file_gives_rows_or_a_refusal(form, place, patch, cut):
    content = WRITERS[form](HEADER, ROWS)
    place %= len(content)
    read_or_refuse(content[:place] + patch + content[place + cut :])


_PIECES = [*'a1,;.\t\n\r" []{}:\0²', "text", "label", "null", "1e999", "\x93NUMPY", "PK\3\4"]


@settings(max_examples=150)
@given(st.binary() | st.lists(st.sampled_from(_PIECES), max_size=30).map("".join))
def test_any_bytes_give_rows_or_a_refusal(content):
    read_or_refuse(content)


_values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**63) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(HEADER), inner),
    max_leaves=8,
)


@settings(max_examples=60)
@given(st.sampled_from(["rows", "vectors", "vector", "texts"]), _values, _values)
def test_any_json_gives_rows_or_a_refusal(key, inputs, labels):
    read_or_refuse({key: inputs})
    read_or_refuse({key: [inputs], "labels": [labels]})


def test_json_lines_name_the_broken_line():
    with pytest.raises(WeightdError, match="Line 4 is not valid JSON"):
        read('{"text": "a"}\r\n\r\n{"text": "b\u2028c"}\r\n{"text": }\r\n')


def test_one_json_line_is_a_row_by_its_content_type():
    assert table('{"a": 1}\n', "application/x-ndjson").cells == {"a": [1]}


def test_a_typed_number_is_not_read_by_the_decimal_mark_of_a_written_one():
    assert read([{"a": 1.234}, {"a": "1,5"}]).numbers.tolist() == [[1.234], [1.5]]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([{"a": 1}, {"a": "many"}, {"a": 2}], "row 2, column 'a'"),
        ([{"text": "a"}, {"text": ["b"]}], "Row 2, column 'text'"),
        ({"vectors": [[1, 2], [3]]}, "Row 2 has 1 values"),
        ({"vectors": [[1, 2], [3, [4]]]}, "Row 2, column 2"),
        ({"vectors": [[1, 2], "34"]}, "Row 2 must be a list"),
        ({"texts": ["a", "b"], "labels": ["x"]}, "2 rows but 1 labels"),
    ],
)
def test_faults_in_json_are_named(document, message):
    with pytest.raises(Invalid, match=message):
        read(document)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_large_matrix_is_read_like_a_small_one(indent):
    rows = [[row, None, row / 7, row % 3] for row in range(9000)]
    document = {"ids": list(range(9000)), "vectors": rows, "columns": ["a", "b", "c", "label"]}
    columns = Columns(numbers=["a", "b", "c"], label="label")
    data = read(json.dumps(document, indent=indent), columns)
    np.testing.assert_equal(data.numbers, np.array(rows, float)[:, :3])
    assert (repr(data.labels[:3]), data.ids) == ("[0, 1, 2]", document["ids"])
    rows[8000].pop()
    with pytest.raises(Invalid, match="Row 8001 has 3 values"):
        read(json.dumps(document, indent=indent), columns)


def test_nesting_is_limited_but_brackets_in_texts_are_free():
    with pytest.raises(TooLarge, match="MAX_JSON_DEPTH"):
        table('{"text": "\\\\", "label": ' + "[" * 900 + "]" * 900 + "}")
    assert read({"text": '"' + "[" * 900}).texts == [['"' + "[" * 900]]


def test_several_filled_sheets_need_a_choice():
    content = as_workbook(Empty=[], May=[["text"], ["a"]], June=[["text"], ["b"]])
    with pytest.raises(Invalid, match=r"sheet=NAME.*'May', 'June'"):
        read(content)
    with pytest.raises(Invalid, match="Did you mean 'June'"):
        read(content, sheet="Jume")
    assert read(content, sheet="june").texts == [["b"]]
    assert read(as_workbook(Empty=[], May=[["text"], ["a"]])).texts == [["a"]]


def test_a_sheet_with_a_title_dates_and_whole_labels():
    day = datetime.datetime(2024, 5, 1, 9, 30)
    rows = [["Report"], [], ["when", "a", "label"], [day, 1.5, 1], [], [day.date(), "2,5", 2]]
    data = read(as_workbook(Data=rows))
    assert (data.columns.inputs, data.numbers.tolist()) == (["a"], [[1.5], [2.5]])
    assert repr(data.labels) == "[1, 2]"


def test_an_error_in_a_sheet_is_no_gap():
    content = as_workbook(Data=[["a"], [1], ["=1/0"], [2]])
    with pytest.raises(Invalid, match="row 2, column 'a' holds '#DIV/0!'"):
        read(edited(content, {b"><f>1/0</f><v>0<": b' t="e"><f>1/0</f><v>#DIV/0!<'}))
    with pytest.raises(Invalid, match="formula in cell A3"):
        read(edited(content, {b"</f><v>0</v>": b"</f><v/>"}))


def test_a_stated_number_of_strings_reserves_no_memory():
    content = as_workbook(Data=[["text"], ["a"]])
    assert read(edited(content, {b'uniqueCount="': b'uniqueCount="99999999999'})).texts == [["a"]]


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_strings_without_a_dictionary(encoding):
    content = as_parquet({"text": ["a", "ab"]}, use_dictionary=False, column_encoding=encoding)
    assert read(content).texts == [["a", "ab"]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \n\n"])
def test_json_lines_are_told_from_a_document(end):
    assert read(end.join(['{"text": "a"}'] * 2)).texts == [["a", "a"]]
    assert read(end.join(["[", '{"text": "a"},', '{"text": "b"}', "]"])).texts == [["a", "b"]]


def test_labels_that_look_alike_are_noted():
    found = table({"texts": list("abcde"), "labels": ["food", "FOOD", "food.", "C", "C++"]})
    match_columns(found, Columns(["text"]), {}, LIMITS)
    assert found.notes == ["These labels look alike, but were kept apart: 'food', 'FOOD', 'food.'."]


@pytest.mark.parametrize("dtype", ["f4", ">f8"])
def test_npy(dtype):
    def npy(rows):
        np.save(output := io.BytesIO(), np.array(rows, dtype, order="F"))
        return output.getvalue()

    rows = [[2.0**120, 2], [np.nan, 4]]
    np.testing.assert_equal(read(npy(rows)).numbers, rows)
    with pytest.raises(Invalid, match="Row 2, column 'x0'"):
        read(npy([[1, 2], [-np.inf, 4]]))
    with pytest.raises(WeightdError, match="damaged"):
        read(npy(rows)[:-1])


def test_a_far_cell_is_refused_whatever_size_the_sheet_states():
    content = edited(as_workbook(Data=[["a"], [1]]), {b'<c r="A2"': b'<c r="ZZ900000"'})
    with pytest.raises(TooLarge, match="MAX_SHEET_CELLS"):
        read(content)


def test_other_zip_files_and_old_workbooks_are_named():
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        archive.writestr("rows.csv", "a\n1\n")
    for content in (output.getvalue(), b"\xd0\xcf\x11\xe0" + bytes(100)):
        with pytest.raises(UnsupportedFormat, match="Save it as"):
            read(content)


@pytest.mark.parametrize("form", ["xlsx", "parquet", "csv"])
def test_a_repeated_text_counts_each_time(form):
    content = gzip.compress(WRITERS[form](["text"], [["word " * 2000]] * 200))
    assert len(content) < 50_000
    with pytest.raises(TooLarge, match="MAX_BODY_BYTES"):
        read(content, limits=Limits(max_body_bytes=1_000_000))


@each_format
def test_cells_are_limited(form):
    with pytest.raises(TooLarge, match="CELLS"):
        read(WRITERS[form](HEADER, ROWS * 9), limits=Limits(max_cells=50, max_sheet_cells=50))


def test_parquet_types():
    found = table(
        as_parquet(
            {
                "id": [2**60 + 1, 2**60 + 2],
                "price": [Decimal("1.10"), None],
                "half": pa.array(np.array([1, 2], np.float16)),
                "colour": pa.array(["red", "blue"]).dictionary_encode(),
                "open": [True, False],
                "text": pa.array(["a b", None], pa.large_string()),
                "labels": [["x", "y"], []],
                "day": [datetime.date(2024, 5, 1), None],
                "at": pa.array([1, 2], pa.timestamp("ns", "UTC")),
                "days": [[datetime.date(2024, 5, 1)], []],
                "image": [b"\xff", b"\xfe"],
                "nested": [{"a": "x"}, {"a": "y"}],
                "pairs": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
                "nothing": [None, None],
            },
            row_group_size=1,
        )
    )
    columns, left_out = assign_roles(found, {}, None)
    data = match_columns(found, columns, {}, LIMITS)
    assert list(left_out) == ["day", "at", "days", "image", "nested", "pairs", "nothing"]
    np.testing.assert_equal(data.numbers, [[1.1, 1], [np.nan, 2]])
    assert data.categories == [["red", "blue"], ["true", "false"]]
    assert (data.ids, data.labels) == ([2**60 + 1, 2**60 + 2], [["x", "y"], []])
    assert data.texts == [["a b", ""]]


def test_no_byte_of_a_parquet_footer_can_end_the_process():
    content = as_parquet({"a": [1, None], "labels": [["x"], ["y"]]}, store_schema=False)
    for place in range(len(content) - int.from_bytes(content[-8:-4], "little") - 8, len(content)):
        for byte in (0, content[place] ^ 2):
            read_or_refuse(content[:place] + bytes([byte]) + content[place + 1 :])


def test_an_infinite_label_is_refused():
    with pytest.raises(Invalid, match="Row 2, column 'label'"):
        read(as_parquet({"a": [1, 2], "label": [1.0, np.inf]}))
