"""`Model` and `load`: scikit-learn's conventions around the code that the service runs."""

import io
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial, wraps
from itertools import chain
from pathlib import Path
from threading import RLock
from typing import IO, Any, Self, cast

import numpy as np

from weightd.config import Config
from weightd.core.arrays import Array
from weightd.core.dataset import Columns, Dataset
from weightd.core.features.encoder import ENCODERS
from weightd.core.jobs import checked_settings, kind_named
from weightd.core.network import Network
from weightd.engine.answering import Call, evaluation, result_blocks
from weightd.engine.clusters import with_typical_rows
from weightd.engine.export import Export
from weightd.engine.faults import FaultOptions
from weightd.engine.lessons import LearnOptions, blank_network, read_and_predict
from weightd.engine.options import asked_for, checked_defaults, deciding_options, kind_options
from weightd.engine.reading import left_out_warnings, read_training_rows
from weightd.errors import Invalid, NotFitted, WeightdWarning, quoted, suggestion
from weightd.formats.files import as_path, replace_file, require_binary
from weightd.formats.options import FileOptions
from weightd.formats.python_data import plain
from weightd.formats.table import Table
from weightd.model import arrays
from weightd.model.data import (
    Answers,
    answers_of,
    refuse_fractions,
    table_and_options,
    with_target_names,
)
from weightd.model.version import LocalVersion
from weightd.schema import Json

#: A list of texts or rows, an array, a data frame, or a path or binary file.
Data = Any
_Method = Callable[..., Array]
_ARGUMENTS = ("kind", "params", "input", "task", "defaults")
_GROUPS = ("params", "input", "defaults")


def _exclusive[F: Callable[..., Any]](method: F) -> F:
    """A lesson resizes the weights in place, under kernels that check no bounds."""

    @wraps(method)
    def locked(self: Model, *arguments: Any, **options: Any) -> Any:
        with vars(self).setdefault("_lock", RLock()):
            return method(self, *arguments, **options)

    return cast(F, locked)


class Model:
    """A model of any `kind`, with that kind's `params` and the `input` settings of the service.

    `task` says whether `y` holds labels (`classification`) or targets (`regression`). Further
    keyword arguments of a method are the options of the service's call, such as `text_column`.
    `defaults` has those of `predict` for every call.
    Threads may share a model, and take turns with it.

    >>> model = Model().fit(["my invoice", "refund me", "app crashes", "login bug"] * 5,
    ...                     ["billing", "billing", "tech", "tech"] * 5)
    >>> model.predict(["where is my refund?"]).tolist()
    ['billing']
    >>> model.partial_fit(["late parcel"], ["shipping"]).results(["late parcel"])[0]["taught"]
    True
    """

    def __init__(
        self,
        kind: str = "perceptron",
        params: Json | None = None,
        input: Json | None = None,
        task: str = "auto",
        defaults: Json | None = None,
    ) -> None:
        self.kind, self.params, self.input, self.task = kind, params, input, task
        self.defaults = defaults

    def __repr__(self) -> str:
        given = {key: it for key, it in self.get_params(False).items() if it and it != "auto"}
        return f"Model({', '.join(f'{key}={value!r}' for key, value in given.items())})"

    # Training

    @_exclusive
    def fit(self, X: Data, y: Any = None, **options: Any) -> Self:
        """Train afresh, as `train` does. A `str` is a file's path."""
        answers, settings, limits = answers_of(y, self.task), self._settings(), _limits()
        table, options = table_and_options(as_path(X), answers, plain(options), limits)
        data, notes = _training_rows(table, options, settings)
        data = with_target_names(data, y)
        history: list[Json] = []
        version = LocalVersion.trained(
            self.kind, data, settings, self._defaults(), limits, notes, history
        )
        version.export.label_separator = options.get("label_separator")
        version.export.indicators = answers.indicators
        checked_defaults(type(version.network), self._defaults(), version.network.labels)
        self._version, self.history_ = version, history
        _warn(notes)
        return self

    @_exclusive
    def partial_fit(self, X: Data, y: Any = None, classes: Any = None, **options: Any) -> Self:
        """Teach rows, as `learn` does. Labels may be new, so `classes` is not needed."""
        limits, fitted = _limits(), self.__sklearn_is_fitted__()
        answers = self._answers(y) if fitted else answers_of(y, self.task)
        table, options = table_and_options(X, answers, plain(options), limits, LearnOptions)
        if fitted:
            version, notes = self._version, list[str]()
            if self.task == "auto":
                refuse_fractions(answers, version.network.labels)
        else:
            settings = self._settings()
            data, notes = _training_rows(table, options, settings)
            network, options = blank_network(self.kind, data, settings, options, limits)
            version = LocalVersion.of(network, settings, limits, [], np.empty(0, np.int64))
            version.export.indicators = answers.indicators
        reply, lesson = read_and_predict(version.network, table, options, self._defaults(), limits)
        if lesson is not None:
            version.learn(_owned(lesson))
        self._version = version
        _warn(reply["warnings"] if fitted else notes)
        return self

    # The service's answers

    @_exclusive
    def results(self, X: Data, **options: Any) -> list[Json]:
        """What the service's `predict` answers: one dict for each row."""
        return list(self.stream(X, **options)[1])

    @_exclusive
    def winner(self, X: Data, **options: Any) -> list[Json]:
        """What the service's `winner` answers: each row's result with its winning `unit`."""
        return list(self._stream("winner", X, options)[1])

    def stream(self, X: Data, **options: Any) -> tuple[Json, Iterator[Json]]:
        """`results` for many rows: the `rows` and the `version`, and the results as they come."""
        return self._stream("predict", X, options)

    @_exclusive
    def evaluate(self, X: Data, y: Any = None, **options: Any) -> Json:
        """The kind's metrics on these rows. A `str` is a file's path."""
        network, given, limits = self.network_, plain(options), _limits()
        deciding = deciding_options(type(network))
        table, options = table_and_options(
            as_path(X), self._answers(y), given, limits, deciding, FaultOptions
        )
        own = kind_options(network, self._defaults(), asked_for(options, given), table.warnings)
        metrics = evaluation(network, table, options, own, limits)
        _warn(metrics.get("warnings", []))
        return metrics

    @_exclusive
    def units(self, terms: int = 10) -> list[Json]:
        """What each unit stands for."""
        return self.network_.describe(range(self.network_.unit_count), terms)

    @_exclusive
    def clusters(self, terms: int = 10) -> list[Json]:
        """A map's clusters or an ART network's units, with their profiles and typical rows."""
        network, rows = self.network_, self._fitted().rows()
        described = network.describe_clusters(range(network.cluster_count()), terms)
        return with_typical_rows(network, described, rows)

    # scikit-learn's answers

    @_exclusive
    def predict(self, X: Data, **options: Any) -> Array:
        """Labels or targets, whichever the model learned. With neither, each row's unit or -1."""
        network, columns = self.network_, self.columns_
        if not (network.labels or columns.targets or network.gives("unit")):
            raise Invalid(f"A {self.kind} model predicts nothing. Call `transform` or `results`.")
        if not (network.labels or columns.targets):
            units = (result["unit"] for result in self.winner(X, **options))
            return np.array([-1 if unit is None else unit for unit in units])
        plainly: Json = {"top_k": 0} if network.gives("top") else {}
        if plainly and self.defaults and not columns.multi_label:
            # scikit-learn wants a label for every row.
            plainly["min_probability"] = None
        results = self.results(X, **plainly | options)
        if not network.labels:
            return arrays.target_array(results, columns.targets)
        if columns.multi_label:
            return arrays.label_lists(results, self._indicators)
        return arrays.label_array(results, self.classes_)

    @property
    def predict_proba(self) -> _Method:
        """Rows × `classes_`. Only kinds that give every label a probability have it."""
        return self._only_with("top", "predict_proba", self._predict_proba)

    @property
    def transform(self) -> _Method:
        """Rows × components. Only the projections have it."""
        return self._only_with("scores", "transform", self._transform)

    @property
    def fit_transform(self) -> _Method:
        return self._only_with("scores", "fit_transform", self._fit_transform)

    def score(self, X: Data, y: Any = None) -> float:
        """Accuracy, micro-F1 for lists of labels, or R². With none learned, minus the error."""
        network = self.network_
        if not (network.labels or self.columns_.targets) and network.error_metric:
            return -float(self.evaluate(X)[network.error_metric])
        if y is None:
            raise Invalid("`score` needs `y`. `evaluate` also takes answers that are part of `X`.")
        if network.labels:
            return float(
                self.evaluate(X, y)["micro_f1" if self.columns_.multi_label else "accuracy"]
            )
        return arrays.r_squared(np.array(self._answers(y).targets, np.float64), self.predict(X))

    # What training leaves

    @property
    def network_(self) -> Network:
        """The core's object. Its interface can change from release to release."""
        return self._fitted().network

    @property
    def columns_(self) -> Columns:
        """The names of the columns in each role."""
        return self.network_.features.columns

    @property
    def classes_(self) -> Array:
        if not (labels := self.network_.labels):
            raise AttributeError("The model has no labels, and so no `classes_`.")
        return np.array(self._indicators) if self._indicators else arrays.classes_of(labels)

    @property
    def metrics_(self) -> Json:
        """Those of the run, with what they were `measured_on`."""
        return deepcopy(self.network_.metrics)

    @property
    def params_(self) -> Json:
        """All parameters in force, with those that were chosen from the data."""
        return self.network_.params.to_json()

    # Files

    @_exclusive
    def save(self, path: str | os.PathLike[str], examples: bool = False) -> None:
        """Write the service's export format. With `examples`, it holds the rows too."""
        self._fitted().export.model["defaults"] = self._defaults()
        replace_file(path, self._fitted().to_bytes(examples))

    @_exclusive
    def __getstate__(self) -> Json:
        """With the export format inside, a pickle opens in later releases too."""
        state = {key: value for key, value in vars(self).items() if key != "_lock"}
        return state | {"_version": self._version.to_bytes(True)} if "_version" in state else state

    def __setstate__(self, state: Json) -> None:
        vars(self).update({"defaults": None} | state)
        if "_version" in state:
            self._version = _version_of(state["_version"])

    # scikit-learn's protocol

    def get_params(self, deep: bool = True) -> Json:
        """With `deep`, also each given setting, as in `params__epochs`."""
        found = {name: getattr(self, name) for name in _ARGUMENTS}
        for group in _GROUPS if deep else ():
            found |= {f"{group}__{key}": value for key, value in (found[group] or {}).items()}
        return found

    def set_params(self, **values: Any) -> Self:
        """They apply from the next `fit`, but `defaults` at once."""
        for name in sorted(values, key=lambda name: "__" in name):
            group, _, key = name.partition("__")
            if key and group in _GROUPS:
                setattr(self, group, (getattr(self, group) or {}) | {key: values[name]})
            elif name in _ARGUMENTS:
                setattr(self, name, values[name])
            else:
                known = [*_ARGUMENTS, f"params__{name}"]
                raise Invalid(f"A Model has no argument {quoted(name)}. {suggestion(name, known)}")
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_version" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        kind = kind_named(self.kind)
        regresses = self.task == "regression"
        classifies = kind.gives("label") and not regresses
        if self.__sklearn_is_fitted__():
            classifies = bool(self.network_.labels)
            regresses = bool(self.columns_.targets) and not classifies
        return utils.Tags(
            estimator_type="classifier" if classifies else "regressor" if regresses else None,
            target_tags=utils.TargetTags(required=False),
            classifier_tags=utils.ClassifierTags() if classifies else None,
            regressor_tags=utils.RegressorTags() if regresses else None,
            transformer_tags=utils.TransformerTags() if kind.gives("scores") else None,
            input_tags=utils.InputTags(sparse=True, categorical=True, string=True, allow_nan=True),
        )

    def _fitted(self) -> LocalVersion:
        if not self.__sklearn_is_fitted__():
            raise NotFitted("The model is not trained. Call `fit` first.")
        return self._version

    @property
    def _indicators(self) -> list[Any] | None:
        return self._fitted().export.indicators

    def _settings(self) -> Json:
        given: list[Any] = [{} if it is None else plain(it) for it in (self.params, self.input)]
        if not all(isinstance(it, Mapping) for it in given):
            raise Invalid("`params` and `input` must be dicts, such as {'epochs': 5}.")
        return checked_settings(self.kind, given[0], given[1], _limits())

    def _defaults(self) -> Json:
        """Unlike other settings, they apply at once, and so are checked whenever they are used."""
        if not self.defaults:
            return {}
        return checked_defaults(kind_named(self.kind), plain(self.defaults))

    def _answers(self, y: Any) -> Answers:
        """A trained model knows whether `y` holds labels or targets."""
        regresses = self.columns_.targets and not self.network_.labels
        if regresses and set(getattr(y, "columns", ())) == set(self.columns_.targets):
            y = y[self.columns_.targets]
        return answers_of(y, "regression" if regresses else "classification", self._indicators)

    def _stream(self, call: Call, X: Data, given: Json) -> tuple[Json, Iterator[Json]]:
        export, limits = self._fitted().export, _limits()
        declared = export.network.Options
        table, options = table_and_options(X, Answers(), plain(given), limits, declared.schema)
        own = kind_options(
            export.network, self._defaults(), asked_for(options, given), table.warnings
        )
        blocks = result_blocks(export.network, call, table, options, own, limits)
        _warn(table.warnings)
        head = {"version": export.version, "updates": export.updates, "rows": table.size}
        return head, chain.from_iterable(iter(lambda: self._next_block(blocks), None))

    @_exclusive
    def _next_block(self, blocks: Iterator[list[Json]]) -> list[Json] | None:
        return next(blocks, None)

    def _only_with(self, field: str, name: str, method: _Method) -> _Method:
        """scikit-learn asks `hasattr` to learn what an estimator can do."""
        if not kind_named(self.kind).gives(field):
            raise AttributeError(f"A {self.kind} model has no `{name}`. See `results`.")
        # Its scorers go by the method's name.
        named = partial(method)
        vars(named)["__name__"] = name
        return named

    @_exclusive
    def _predict_proba(self, X: Data, **options: Any) -> Array:
        classes, exclusive = self.classes_.tolist(), not self.columns_.multi_label
        results = self.results(X, **options | {"top_k": len(self.network_.labels)})
        return arrays.probability_matrix(results, classes, exclusive)

    def _transform(self, X: Data, **options: Any) -> Array:
        return arrays.score_matrix(self.results(X, **options), self.network_.unit_count)

    def _fit_transform(self, X: Data, y: Any = None, **options: Any) -> Array:
        if hasattr(type(X), "read"):
            X = io.BytesIO(require_binary(X).read())
        self.fit(X, y, **options)
        if isinstance(X, io.BytesIO):
            X.seek(0)
        reading = {key: it for key, it in options.items() if key in FileOptions().fields}
        return self._transform(as_path(X), **reading)


def load(file: str | os.PathLike[str] | bytes | IO[bytes]) -> Model:
    """A model from an export of the service or of `Model.save`. Nothing in the file is executed.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Model().fit([[0.0], [1.0]] * 9, ["low", "high"] * 9).save(f"{folder}/model.npz")
    ...     load(f"{folder}/model.npz").predict([[0.9]]).tolist()
    ['high']
    """
    if not isinstance(file, bytes):
        file = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else file.read()
    version = _version_of(file)
    network, recipe = version.network, version.export.recipe
    regresses = network.features.columns.targets and not network.labels
    model = Model(network.name, **deepcopy(recipe), task="regression" if regresses else "auto")
    model.defaults = deepcopy(version.export.model["defaults"]) or None
    model._version = version
    return model


def _version_of(content: bytes) -> LocalVersion:
    # The limit on bodies guards a server's memory. This file is in memory already.
    limits = _limits()
    roomy = replace(limits, max_body_bytes=max(limits.max_body_bytes, len(content)))
    return LocalVersion(Export.from_bytes(content, roomy), limits)


@cache
def _limits() -> Config:
    """The service's variables set the limits and the encoders here too."""
    config = Config.from_environment(os.environ)
    ENCODERS.configure(config.encoders)
    return config


def _training_rows(table: Table, options: Json, settings: Json) -> tuple[Dataset, list[str]]:
    batch = read_training_rows(table, options, settings["input"].get("type"), _limits())
    return _owned(batch.data), left_out_warnings(
        batch.reading["report"]["left_out"]
    ) + table.warnings


def _owned(data: Dataset) -> Dataset:
    """The rows are kept for later lessons, and the caller may change its array meanwhile."""
    return replace(data.take(slice(None)), numbers=data.numbers.copy())


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, WeightdWarning, stacklevel=4)
