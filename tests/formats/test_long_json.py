import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from weightd.errors import Unreadable
from weightd.formats import json_matrix
from weightd.limits import Limits

TEXTS = st.lists(st.text('a",\\ []{}:', max_size=6) | st.just("texts"), min_size=1, max_size=30)


@pytest.fixture(autouse=True, scope="module")
def tiny_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_matrix, "PIECE", 24)
        patch.setattr(json_matrix, "LONG", 0)
        yield


def as_list(as_rows, table):
    texts = table.values("text")
    return [{"text": text} for text in texts] if as_rows else texts


@given(TEXTS, TEXTS, st.booleans())
def test_a_list_read_in_pieces_is_the_same_list(texts, labels, as_rows):
    document = {"rows": [{"text": text} for text in texts]} if as_rows else {"texts": texts}
    for whole in (document | {"labels": labels}, {"a": document}):
        found = json_matrix.parse_document(json.dumps(whole), Limits())
        assert json.loads(json.dumps(found, default=partial(as_list, as_rows))) == whole


def test_a_fault_is_placed_in_the_whole_body():
    text = json.dumps({"texts": ["soup"] * 50}).replace('"soup"]', "soup]")
    with pytest.raises(Unreadable, match=f"char {text.index('soup]')}"):
        json_matrix.parse_document(text, Limits())
