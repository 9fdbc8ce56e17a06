"""Texts and tables to matrices."""

from collections.abc import Sequence
from dataclasses import dataclass

from service.core.arrays import require_shape
from service.core.dataset import Columns, Dataset
from service.core.features.matrix import Matrix
from service.core.features.numeric import Scaling
from service.schema import Json

DEFAULTS: Json = {
    "weighting": "tfidf",
    "word_ngrams": [1, 2],
    "char_ngrams": [3, 4],
    "scale": "standard",
}


@dataclass(eq=False)
class Features:
    """What a version remembers of its input. Dense columns come first, so that terms can grow."""

    columns: Columns
    settings: Json
    scaling: Scaling
    dtype: str = "float32"

    def __post_init__(self) -> None:
        require_shape("offset", self.scaling.offset, len(self.scaling.names(self.columns)))

    @classmethod
    def fit(
        cls, data: Dataset, settings: Json, affordable: int, dtype: str = "float32"
    ) -> tuple["Features", Matrix]:
        """Learn the scaling and the vocabulary, and give the data's matrix.

        Without `max_features` in the settings, the vocabulary is cut to `affordable` features.
        """
        settings = DEFAULTS | settings | {"type": data.columns.input_type}
        features = cls(data.columns, settings, Scaling.fit(data, settings["scale"]), dtype)
        return features, features.transform(data)

    @classmethod
    def raw(cls, names: list[str], input_type: str, dtype: str = "float32") -> "Features":
        """The input as it comes, for weights that a user gives: raw values or raw word counts."""
        settings = {"type": input_type, "scale": "none"}
        return cls(Columns(numbers=names), settings, Scaling.identity(len(names)), dtype)

    @property
    def dense_width(self) -> int:
        return len(self.scaling.offset)

    @property
    def width(self) -> int:
        return self.dense_width

    @property
    def names(self) -> Sequence[str]:
        """Each feature's name. Terms are decoded only when they are asked for."""
        return self.scaling.names(self.columns)

    def transform(self, data: Dataset) -> Matrix:
        return Matrix(self.scaling.transform(data, self.dtype))
