"""Weights as users send them, in JSON, and as they download them, in an .npz file."""

import io
from collections import Counter

import numpy as np

from weightd.core.arrays import Array
from weightd.core.features.numeric import LARGEST_SCALED
from weightd.core.network import WeightTable
from weightd.errors import Invalid, quoted
from weightd.formats.json_data import matrix_of
from weightd.schema import Json


def npz_of(document: Json) -> bytes:
    """Names and labels become strings, so that the file opens without pickle."""
    arrays: Json = {key: document[key] for key in ("weights", "bias") if key in document}
    for key in ("features", "labels"):
        if key in document:
            arrays[key] = np.array(list(map(str, document[key])), np.str_)
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def weight_table_of(given: Json) -> WeightTable:
    weights = _checked_numbers("weights", given["weights"])
    features = given.get("features") or [f"x{place}" for place in range(weights.shape[1])]
    if len(features) != weights.shape[1]:
        raise Invalid(
            f"There are {len(features)} features, but a row of weights has {weights.shape[1]}."
        )
    bias = None if given.get("bias") is None else _checked_numbers("bias", [given["bias"]])[0]
    if bias is not None and len(bias) != len(weights):
        raise Invalid(f"There are {len(weights)} rows of weights, but 'bias' has {len(bias)}.")
    repeated, count = Counter(features).most_common(1)[0]
    if count > 1:
        raise Invalid(f"The feature {quoted(repeated)} is listed {count} times.")
    return WeightTable(features, weights, given.get("labels") or None, bias)


def _checked_numbers(key: str, rows: list[object]) -> Array:
    try:
        numbers = matrix_of(rows)
    except Invalid as error:
        raise Invalid(f"In {key!r}: {error}") from None
    if (bad := ~(np.abs(numbers) <= LARGEST_SCALED)).any():
        row, column = np.argwhere(bad)[0]
        raise Invalid(
            f"In {key!r}: Row {row + 1}, column {column + 1} is not a finite number within "
            f"±{LARGEST_SCALED:g}."
        )
    return numbers
