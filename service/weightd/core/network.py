"""What a kind of model declares. Validation, storage, the API and its docs derive from this."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from marshmallow import Schema

from weightd.core.arrays import Array, Flags, Hashes, Longs
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.core.features.settings import InputSettings
from weightd.core.labels import Label
from weightd.core.novelty_scale import NoveltyScale
from weightd.core.online.corrections import overruled
from weightd.core.online.replay_buffer import ReplayBuffer
from weightd.core.settings import KindOptions, KindParams
from weightd.core.state import State
from weightd.core.totals import Totals
from weightd.errors import Invalid
from weightd.limits import Limits
from weightd.schema import Json


@dataclass(frozen=True, eq=False)
class Job[P: KindParams]:
    """What a run trains on, with the `Params` of its kind. `jobs.make_job` builds one from JSON."""

    data: Dataset
    params: P
    input: InputSettings = field(default_factory=InputSettings)
    limits: Limits = field(default_factory=Limits)
    warnings: list[str] = field(default_factory=list)
    #: Which rows were taught by `learn`. Most were picked as mistakes, so they measure nothing.
    taught: Flags | None = None
    #: The model's default `thresholds`, under which it is measured.
    thresholds: dict[str, float] | None = None
    embeddings: Embeddings = field(default_factory=Embeddings)
    #: Which taught rows were drawn at random from the pool, and so do measure.
    drawn: Flags | None = None

    def __post_init__(self) -> None:
        self.params.check_limits(self.limits)


@dataclass(frozen=True, eq=False)
class LearnBatch:
    """The rows of one lesson. They take the next places in `buffer`."""

    data: Dataset
    buffer: ReplayBuffer
    limits: Limits = field(default_factory=Limits)

    @cached_property
    def counting(self) -> Longs:
        """Its rows, without those that a later one of them overrules."""
        if (rows := len(self.data)) == 1:
            return np.arange(1)
        return np.flatnonzero(~overruled(self.data, np.ones(rows, np.bool_)))

    @cached_property
    def overruled(self) -> Longs:
        """The places of the stored rows that it corrects."""
        return self.buffer.overruled_by(self.data)


@dataclass(frozen=True, eq=False)
class Update:
    """What a lesson changes. `metrics` has the rows' `error` before learning, and the kind's own.

    `effects` are stored for good: results, not inputs, so that any CPU and any later release
    replays them to the same bits.
    """

    effects: State
    metrics: dict[str, float | int | None]


@dataclass(frozen=True)
class Epoch:
    """One history point. `metrics` holds `error`, maybe `validation_error`, and the kind's own.

    Without metrics it only tells the progress of work between points, and lets the run be stopped.
    """

    progress: float
    metrics: dict[str, float | int | None]


class Suspects(NamedTuple):
    """Places among a job's rows, the likeliest mistake first, and a better answer for each."""

    rows: Longs
    guesses: list[Any]


@dataclass(frozen=True, eq=False)
class WeightTable:
    """Weights as users read and write them: units × features, numbers in the user's units."""

    features: Sequence[str]
    #: An array, or from a network also a scipy matrix.
    weights: Any
    labels: list[Label] | None = None
    bias: Array | None = None

    def block(self, units: slice, features: slice) -> Array:
        """A copy of some weights."""
        block = self.weights[units, features]
        return np.asarray(block.copy() if isinstance(block, np.ndarray) else block.toarray("C"))


@dataclass(kw_only=True, eq=False)
class Network(ABC):
    """A kind is a subclass, and a trained version is an instance.

    The dataclass fields are what is stored (see `state`); derive all else with `cached_property`,
    and check shapes in `__post_init__`. Answering never changes a field, and runs on many threads.
    Where a signature here has `Any`, a kind names its own `Params` or `Options`.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    Params: ClassVar[type[KindParams]]
    #: Options of `predict` and `winner`.
    Options: ClassVar[type[KindOptions]]
    #: Every field that a result can hold.
    Result: ClassVar[type[Schema]]
    #: Every number that a run's `metrics` can hold.
    metric_names: ClassVar[tuple[str, ...]]
    #: The figure of `evaluate` that says how badly rows fit, if one needs no labels or targets.
    error_metric: ClassVar[str | None] = None
    #: Whether `input.kernel` may be `rbf`.
    takes_kernel: ClassVar[bool] = False
    #: Whether a version without uploads is fitted afresh as its lessons grow.
    refits: ClassVar[bool] = False

    features: Features
    #: The settings in force, with everything that was chosen from the data.
    params: KindParams
    labels: list[Label] = field(default_factory=list)
    metrics: Json = field(default_factory=dict)
    novelty_scale: NoveltyScale = field(default_factory=NoveltyScale)

    @classmethod
    def trainable(cls, data: Dataset) -> Flags | None:
        """The rows that a job may hold, if the kind cannot take all."""
        return None

    @classmethod
    @abstractmethod
    def check(cls, job: Job[Any]) -> None:
        """Refuse, quickly and without training, a job that cannot train or is past a limit."""

    @classmethod
    @abstractmethod
    def fit(cls, job: Job[Any]) -> Generator[Epoch, None, Self]:
        """Train on a checked job, yield after each epoch, and return the network."""

    @classmethod
    def from_weights(cls, table: WeightTable, params: Any, input_type: str) -> Self:
        """A network with the user's weights, which are finite and as wide as their features."""
        raise Invalid(f"The weights of a {cls.name} model come from training and cannot be set.")

    def with_weights(self, table: WeightTable) -> Self | None:
        """A copy with an edit of its `weight_table`, if the table still fits all else it holds."""
        return None

    @classmethod
    def blank(cls, job: Job[Any]) -> Self:
        """A network that has learned nothing, fit to take the job's rows as its first lesson."""
        raise cls._cannot_learn()

    def plan(self, lesson: LearnBatch) -> Update:
        """Work out an update without changing anything. The same lesson gives the same update."""
        raise self._cannot_learn()

    def apply(self, effects: State) -> None:
        """Replay an update in place, while no other thread uses the network."""
        raise self._cannot_learn()

    @classmethod
    def _cannot_learn(cls) -> Invalid:
        return Invalid(
            f"A {cls.name} model cannot learn row by row. Send the rows to train with append=true."
        )

    @abstractmethod
    def predict(self, data: Dataset, options: Any) -> list[Json]:
        """One result for each row."""

    def results(self, data: Dataset, options: KindOptions | None = None) -> list[Json]:
        """`predict`, for which the options may be left out."""
        return self.predict(data, options or self.Options.defaults())

    def certainty(self, data: Dataset) -> Array:
        """For each row, a number that is lower the more its label would teach the network."""
        results = self.results(data)
        sure = (it.get("probability") or it.get("share") or 0 for it in results)
        return np.fromiter(sure, float) - np.tanh([it["novelty"] for it in results]) / 2

    @classmethod
    def suspects(cls, job: Job[Any]) -> Generator[Epoch, None, Suspects]:
        """The rows whose answer the other rows contradict."""
        raise Invalid(f"A {cls.name} model cannot check its labels. A perceptron can.")

    @classmethod
    def measuring_options(cls, job: Job[Any]) -> Any:
        chosen = job.thresholds and "thresholds" in cls.Options.schema._declared_fields
        return cls.Options.load({"thresholds": job.thresholds} if chosen else {})

    def require_answerable(self, rows: int, options: Any) -> None:
        """Refuse options that would make the reply for so many rows too large."""
        return

    def winner(self, data: Dataset, options: Any) -> list[Json]:
        """One result for each row, which names its winning `unit`."""
        raise Invalid(f"The units of a {self.name} model do not compete. Call predict instead.")

    def landscape(self, size: int) -> Json:
        """The error on a grid of `size` × `size` around the trained weights, and the path there."""
        raise Invalid(f"A {self.name} model has no error landscape. Read its history instead.")

    def cluster_count(self) -> int:
        raise Invalid(f"A {self.name} model has no clusters. A map and an ART network do.")

    def describe_clusters(self, clusters: range, terms: int) -> list[Json]:
        """What sets each of `clusters` apart, in at most `terms` terms and as many columns."""
        return []

    def typical_keys(self, cluster: int) -> Hashes:
        """The fingerprints of a cluster's most typical training rows."""
        return np.empty(0, np.uint64)

    @classmethod
    def optional_calls(cls) -> list[str]:
        """The calls that this kind answers, of those that a kind may refuse."""
        methods = {
            "learn": "plan",
            "winner": "winner",
            "landscape": "landscape",
            "clusters": "cluster_count",
            "suspects": "suspects",
        }
        own = {name for base in cls.__mro__[: cls.__mro__.index(Network)] for name in vars(base)}
        return [call for call, method in methods.items() if method in own]

    @classmethod
    def gives(cls, field: str) -> bool:
        """Whether this kind's results can have the field."""
        return field in cls.Result._declared_fields

    @abstractmethod
    def measure(self, data: Dataset, totals: Totals, options: Any) -> None:
        """Add what the kind's metrics need of these rows, which may have labels or targets."""

    def evaluate(self, data: Dataset, options: KindOptions | None = None) -> Json:
        self.measure(data, totals := Totals(), options or self.Options.defaults())
        return totals.metrics()

    @abstractmethod
    def weight_table(self) -> WeightTable:
        """All weights. Give views where possible: callers slice large matrices."""

    @property
    @abstractmethod
    def unit_count(self) -> int: ...

    @property
    def weight_count(self) -> int:
        return self.unit_count * self.features.width

    @abstractmethod
    def describe(self, units: range, terms: int) -> list[Json]:
        """What each of `units` stands for, with at most `terms` top terms each."""

    def describe_briefly(
        self, units: range, terms: int, columns: int, named: list[str]
    ) -> list[Json]:
        """`describe`, in which prototypes keep the `named` columns and so many telling ones."""
        return self.describe(units, terms)


def results_of(**columns: Sequence[Any]) -> list[Json]:
    """Equally long lists of plain Python values, as one result for each row."""
    return [dict(zip(columns, row, strict=False)) for row in zip(*columns.values(), strict=True)]
