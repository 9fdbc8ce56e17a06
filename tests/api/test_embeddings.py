"""Stored vectors: runs and lessons find them, and `forget` erases them."""

from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

from tests.samples import texts
from weightd.core.features.encoder.embeddings import keys_of
from weightd.core.state import State
from weightd.store.database import Database
from weightd.store.packing import from_bytes, to_bytes
from weightd.store.tables import batches, embeddings, example_blocks

pytestmark = pytest.mark.usefixtures("minilm")


def stored(api, model, change=None):
    """The keys of the model's vectors, each block of which `change` replaces."""
    query = sa.select(embeddings).select_from(embeddings.join(example_blocks).join(batches))
    query = query.where(batches.c.model_id == api.get(model)["id"])
    with closing(Database(str(api.database_url))) as database, database.write() as connection:
        blocks = {row.block_id: from_bytes(row.payload).arrays for row in connection.execute(query)}
        for block, arrays in blocks.items() if change else ():
            payload = to_bytes(State({}, arrays | {"vectors": change(arrays["vectors"])}))
            connection.execute(
                embeddings.update().filter_by(block_id=block).values(payload=payload)
            )
    return {key for arrays in blocks.values() for key in arrays["keys"].tolist()}


def test_rows_are_encoded_once_and_forgetting_erases_their_vectors(api):
    data, only = texts(30), {"encoder": "minilm", "word_ngrams": None, "char_ngrams": None}
    model = api.trained(data, input=only | {"kernel": "linear"}, label_names=False)
    api.post(f"{model}/learn", {"text": "a plate of noodles", "label": "food"})
    api.train(model)
    keys = keys_of([*data["texts"], "a plate of noodles"]).tolist()
    assert stored(api, model) == set(keys)
    assert api.post(f"{model}/evaluate", texts(30, 1))["accuracy"] > 0.9

    # Only a run that reads the stored vectors can be misled by them, even from a new upload.
    stored(api, model, np.negative)
    api.train(model, data)
    assert api.post(f"{model}/evaluate", texts(30, 1))["accuracy"] < 0.1

    numbers = [0, 30, api.get(f"{model}/examples", source="train")["examples"][0]["_number"]]
    api.post(f"{model}/forget", {"numbers": numbers})
    assert stored(api, model) == set(keys[1:-1])
