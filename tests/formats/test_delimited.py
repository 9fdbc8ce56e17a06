"""CSV as people save it gives the rows of the clean file, or a message that names the fault."""

import numpy as np
import pytest

from tests.formats.files import read, table
from weightd.core.dataset import Columns
from weightd.errors import WeightdError
from weightd.formats import delimited


@pytest.mark.parametrize(
    "content",
    [
        "a,b,label\n1.5,1200,x\n2.25,3,y\n",
        "\ufeffa,b,label\r\n1.5,1200,x\r\n2.25,3,y",
        "a,b,label\r1.5,1200,x\r2.25,3,y\r",
        "a;b;label\n1,5;1.200;x\n2,25;3;y\n",
        "sep=;\na;b;label\n1,5;1 200;x\n2,25;3;y\n",
        "Export, May\na;b;label\n1,5;1200;x\n2,25;3;y\n",
        'a,b,label\n1.5,"1,200",x\n2.25,3,y\n',
        'a,b,label\n"1,5",1200,x\n"2,25",3,y\n',
        " A \tB\tLabel\n1,5\t1200\tx\n2,25\t3\ty\n",
        "a|b|label\n1.5|1.2E3|x\n2.25|+3|y\n",
        "a, b, label\n1.5, 1200, x\n2.25, 3, y\n",
        '"a", "b", "label"\n1.5, "1,200", "x"\n2.25, 3, "y"\n',
        "[Export]\na,b,label\n1.5,1200,x\n2.25,3,y\n",
        "Report,,\n,,\na,b,label\n\n1.5,1200,x\n,,\n  \n2.25,3,y\n\n",
        "Exported,2024-05-01\na,b,label\n1.5,1200,x\n2.25,3,y\n",
        "a,b,label\n1.5,1200,x,\n2.25,3,y,\n",
        "a,b,label,\n1.5,1200,x\n2.25,3,y\n",
        "a,b,label\n1.5,1200,x\n2.25,3,y,,\n",
        "a b label\n1.5 1200 x\n2.25 3 y\n",
        "# a b label\n  1,5   1200 x\n  2,25     3 y  \r\n",
        '"a" "b" "label"\n"1" 1.5 1200 "x"\n"2" 2.25 3 "y"\n',
        '"a"\t"b"\t"label"\n"r1"\t1.5\t1200\t"x"\n"r2"\t2.25\t3\t"y"\n',
        "Pumps, north, May 2024\na,b,label\n1.5,1200,x\n2.25,3,y\n",
        "Pumps, north, hall 2, May\na,b,label\n1.5,1200,x\n2.25,3,y\n",
        "a,b,label\n1.5,1200,x\na,b,label\n2.25,3,y\n",
        "a,b,label\n(m),(kg),\n1.5,1200,x\n2.25,3,y\n",
        "a,b,label\n1.5,1200,x\n2.25,3,y\n3.75,1203,Total\nMade by a report\n",
        "a,b,label\n1.5,1200,x\n2.25,3,y\n\nConfidential\nMade on 2024-05-01, page 1\nAcme\n",
        'a,b,label\n$1.50,"$1,200.00",x\n$2.25,$3.00,y\n',
        "a;b;label\n150%;1 200,00 €;x\n225 %;3,00 €;y\n",
        "a,b,label,c,c\n1.5,1200,x,1,2\n2.25,3,y,3,4\n",
        ",a,b,label,\n0,1.5,1200,x,\n1,2.25,3,y,\n",
    ],
)
def test_ways_of_saving_give_the_same_rows(content):
    data = read(content)
    assert [name.lower() for name in data.columns.inputs] == ["a", "b"]
    assert (data.numbers.tolist(), data.labels) == ([[1.5, 1200], [2.25, 3]], ["x", "y"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,oops\n5,6\n", "row 2, column 'b' holds 'oops'"),
        ("a,b\n1,2%\n3,4\n", "'b' mixes units"),
        ("a,b\n1,$2\n3,€4\n", "'b' mixes units"),
        (
            "a,b\n1,x\n" + "2,3\n" * 9 + "4,y\n5,z\n6,w\n",
            "number: 4. First, row 1, .* row 11, .* row 12",
        ),
        ("a,b\n1,2\n3,inf\n", "Row 2, column 'b'"),
        ("a;b\n1,234;2\n", "ambiguous: row 1, column 'a'"),
        ("a;b\n1.234;2\n", "ambiguous: row 1, column 'a'"),
        ("a;b\n1,5;2.5\n", "mixes decimal points and commas"),
        ("1,2\n3,4\n", "header=false"),
        ("my bill is wrong,billing\nno login,account\nrefund,billing\n", "header=false"),
        ("where is my parcel today\nit is late\n", "header=false"),
        ('text,label\nok,a\n"open,b\nnext,c\n', "Line 3: the quote"),
        ('"text,label\nok,a\n', "Line 1: the quote"),
        ("text,label\nok,a\nyes, please,b\n", r"Row 2 \(line 3\) has 3 cells"),
        ("text,label\nok,a\nlate\nfine,b\nno, no,a\nyes,b\n", "Row 2 .*; Row 4 .* this: 2"),
        ("text,label,label\nok,a,b\n", "Several columns are named 'label'"),
        ("101 250\n140 260\n", "delimiter=space"),
        ("model name\nPixel 7\nGalaxy 22\n", "delimiter=space"),
        ("text,label\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20), "image/png"),
        ("\ufeff\r\n", "the file is empty"),
    ],
)
def test_faults_are_named(content, message):
    with pytest.raises(WeightdError, match=message):
        read(content)


def test_the_notes_say_how_the_file_was_read():
    found = table("Report\na;b\n1,5;2\n\n;\n3;4\n")
    assert found.notes == [
        "Read as semicolon-separated values.",
        "Rows above the header were taken for a title: 'Report'.",
        "Empty rows were skipped: 2.",
        "The encoding was taken to be UTF-8.",
    ]


@pytest.mark.parametrize("top", ["text\n", "message\n", "Export\n\nText\n"])
def test_commas_belong_to_the_texts_of_a_single_column(top):
    texts = ["hello there, my friend", "it is late, very late, in fact", "all good, thank you"]
    assert read(top + "\n".join(texts)).texts == [texts]


def test_texts_with_one_comma_each_are_one_column():
    assert read("review\nNice, really\nBad, sadly\n").texts == [["Nice, really", "Bad, sadly"]]


def test_a_single_column_of_decimal_commas():
    assert read("level\n1,5\n2,25\n").numbers.tolist() == [[1.5], [2.25]]


def test_a_quoted_empty_text_keeps_its_row():
    assert read('text\na\n""\n\nb\n').texts == [["a", "", "b"]]


def test_lines_without_a_header_are_texts():
    assert read("one\ntwo\n", Columns(texts=["body"]), header=False).texts == [["one", "two"]]


@pytest.mark.parametrize("texts", [['"Hi" she said', "b"], ['"open', "b", 'size 5"']])
def test_tabs_without_quoting_lose_no_row(texts):
    assert read("text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts)).texts == [texts]


def test_a_header_with_an_unnamed_column_above_an_empty_row_is_no_title():
    assert read(",a,b\n\n0,1.5,2\n1,3,4\n").columns.numbers == ["a", "b"]


def test_numbers_as_names():
    data = read("850,852,fat\n1.5,2,9\n3,4,8\n", header=True, target_column=["fat"])
    assert (data.columns.numbers, data.targets.tolist()) == (["850", "852"], [[9], [8]])


def test_the_inputs_settle_the_decimal_mark_of_the_targets():
    assert read("a;target\n1,5;2,125\n").targets.tolist() == [[2.125]]


def test_very_long_texts():
    texts = ['word, "more";\n' * 120_000] * 2 + ["short"]
    content = "text,label\n" + "".join('"' + t.replace('"', '""') + '",a\n' for t in texts)
    assert read(content).texts == [texts]


def test_gaps_are_missing_numbers_but_labels_stay_words():
    data = read("a,label\n1,NA\nNA,01\n,null\n")
    np.testing.assert_equal(data.numbers, [[1], [np.nan], [np.nan]])
    assert data.labels == ["NA", "01", "null"]


@pytest.mark.parametrize("block", range(30, 42))
def test_line_breaks_in_cells_survive_the_ends_of_blocks(block, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    found = table(b"text,label\r\n" + '"äb\r\ncd",x\r\n'.encode() * 100)
    assert found.values("text") == ["äb\r\ncd"] * 100
