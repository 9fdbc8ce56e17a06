"""Python data as request bodies."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import orjson

from weightd.client.transport import Body
from weightd.errors import Invalid
from weightd.formats.files import require_binary
from weightd.formats.python_data import Rows, plain, rows_of
from weightd.limits import Limits

# So many different labels may be fractions, as half stars are.
_MOST_FRACTIONS = 10


def json_body(document: Any) -> Body:
    try:
        return Body(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY), "application/json")
    except orjson.JSONEncodeError as error:
        raise Invalid(f"The data cannot be sent as JSON: {error}.") from None


@contextmanager
def data_body(data: Any, labels: Any = None, targets: Any = None) -> Iterator[Body | None]:
    """A path, a binary file or its bytes go as they are. A `str` is never taken for a path."""
    if labels is not None or targets is not None:
        rows = rows_of(data, labels, targets, Limits())
        fractions = {it for it in rows.document.get("labels", ()) if type(it) is float and it % 1}
        if len(fractions) > _MOST_FRACTIONS:
            raise Invalid("The labels look like numbers to predict. Pass them as `targets=`.")
        yield _rows_body(rows)
    elif data is None:
        yield None
    elif isinstance(data, os.PathLike):
        with Path(data).open("rb") as file, _file_body(file) as body:
            yield body
    elif isinstance(data, bytes) or hasattr(type(data), "read"):
        with _file_body(io.BytesIO(data) if isinstance(data, bytes) else data) as body:
            yield body
    else:
        yield _rows_body(rows_of(data, None, None, Limits()))


@contextmanager
def _file_body(file: IO[bytes]) -> Iterator[Body]:
    """Pipes and compressed files are copied to disk, because their size must be known."""
    require_binary(file)
    with tempfile.SpooledTemporaryFile(2**20) as copy:
        if not (isinstance(file, io.BufferedReader) and file.seekable() and not file.tell()):
            shutil.copyfileobj(file, copy)
            file = copy
        if not file.seek(0, os.SEEK_END):
            raise Invalid("The file is empty.")
        yield Body(file)


def _rows_body(rows: Rows) -> Body:
    document = rows.document
    if rows.frame is not None:
        return _parquet_body(rows)
    if not hasattr(vectors := document.get("vectors", []), "dtype"):
        return json_body(document)
    import numpy as np

    if len(document) == 1:
        np.save(file := io.BytesIO(), vectors)
        return Body(file.getvalue(), "application/x-npy")
    # JSON would write an infinity as null, and a float32 with digits that read back differently.
    plain(vectors[np.isinf(vectors)][:1])
    return json_body(document | {"vectors": vectors.astype(np.float64, copy=False)})


def _parquet_body(rows: Rows) -> Body:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from weightd.formats.json_data import attach_answers
    from weightd.formats.table import Table

    frame, file = rows.frame, io.BytesIO()
    answers = Table(frame.num_rows, dict.fromkeys(frame.column_names))
    attach_answers(answers, rows.document)
    try:
        for name in answers.names[frame.num_columns :]:
            frame = frame.append_column(name, pa.array(answers.column(name)))
        pq.write_table(frame, file)
    except pa.ArrowException as error:
        raise Invalid(f"The frame cannot be sent as Parquet: {error}.") from None
    return Body(file.getvalue(), "application/vnd.apache.parquet")
