"""A run: its checks, the loop over epochs, and the state from which lessons go on.

Two copies of the weights learn side by side: the final one from every row, and a probe from all
but the held-out rows. What is measured on the probe is honest, and no row is lost to measuring.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from weightd.core.arrays import Flags
from weightd.core.common.classification.validation import Fold, sample_rows
from weightd.core.features import Features
from weightd.core.features.kernel_widths import EMBEDDING_FEATURES, table_features
from weightd.core.features.numeric import column_width
from weightd.core.features.settings import LONGEST_PHRASE, LONGEST_PIECE
from weightd.core.kinds.perceptron.connections import SPARSE_WEIGHTS_A_TERM
from weightd.core.kinds.perceptron.kernels import (
    VALUES,
    DualCoef,
    Problem,
    impute_dual,
    margins,
    measure,
)
from weightd.core.kinds.perceptron.landscape import Landscape, PathRecorder
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.kinds.perceptron.rules import (
    RULES,
    Margin,
    Prepared,
    Rates,
    Rosenblatt,
    Rule,
    slots_for,
    zero_dual,
)
from weightd.core.kinds.perceptron.settings import Params, ResolvedParams
from weightd.core.kinds.perceptron.state import OnlineState, power_of_two
from weightd.core.kinds.perceptron.tasks import REGRESSION, Task
from weightd.core.network import Epoch, Job
from weightd.core.threads import in_parallel
from weightd.errors import Invalid
from weightd.schema import Json

_MOST_EPOCHS, _PATIENCE = 100, 5
# Training has diverged at this many times the loss of zero weights.
_DIVERGED = 1e6
_MOST_DENSE_LABELS = 500


@dataclass(frozen=True, eq=False)
class Trained:
    layer: Layer
    dual: DualCoef | None
    #: The weights that have not seen the held-out rows; the final ones if none are held out.
    probe: Layer
    metrics: Json
    landscape: Landscape


def check(job: Job[Params], task: Task) -> None:
    params, rows = job.params, len(job.data)
    job.limits.require("max_labels", len(task.labels), "The number of labels")
    dense = column_width(job.data, sparse_categories=True)
    if job.input.kernel == "rbf":
        expanded = EMBEDDING_FEATURES if job.input.encoder else table_features(dense)
        job.limits.require("max_cells", rows * expanded, "Rows × the kernel's features")
        job.limits.require("max_weights", task.units * expanded, "Units × the kernel's features")
    # A huge `max_features` means "all", and a character starts only so many terms.
    characters = sum(sum(map(len, column)) for column in job.data.texts)
    terms = min(job.input.max_features or 1, characters * (LONGEST_PHRASE + LONGEST_PIECE))
    terms += column_width(job.data) - dense
    job.limits.require("max_weights", task.units * (dense + terms), "Units × features")
    job.limits.require("max_cells", rows * dense, "Rows × columns, with one for each category,")
    if params.rule == "gradient" and params.batch_size is not None:
        batch = min(params.batch_size or rows, rows)
        job.limits.require("max_weights", task.units * batch, "Units × `batch_size`")
    if task.name == REGRESSION and params.rule in ("rosenblatt", "averaged"):
        raise Invalid(
            f"The rule {params.rule!r} learns labels. For targets use 'margin' or 'gradient'."
        )
    if task.name == REGRESSION and params.loss == "logistic":
        raise Invalid("The loss 'logistic' needs labels. For targets use 'squared'.")


def prepared(
    job: Job[Params], task: Task, held: Flags | None = None, by_label: bool = True
) -> Prepared:
    """The features, which see no label of the `held` rows, and the rows as kernels take them."""
    classes = task.classes if by_label else None
    if classes is not None and held is not None:
        classes = np.where(held, np.int32(-1), classes)
    sparse = _is_sparse(job, task)
    affordable = job.limits.affordable_features(SPARSE_WEIGHTS_A_TERM if sparse else task.units)
    fitted = Features.fit(
        job.data,
        job.input,
        affordable,
        "float32",
        classes,
        sparse_categories=True,
        strata=task.kinds_of_answer(),
    )
    return Prepared.of(job, task, *fitted)._replace(sparse=sparse)


def _is_sparse(job: Job[Params], task: Task) -> bool:
    """Columns and embeddings speak to every unit, and `max_features` asks for a dense matrix."""
    only_terms = job.data.columns.input_type == "text" and not job.input.encoder
    usual = job.params.rule == "margin" and not job.input.max_features
    return only_terms and usual and len(task.labels) > _MOST_DENSE_LABELS


def resolved(job: Job[Params], rows: Prepared, validation: float) -> tuple[ResolvedParams, Rates]:
    """The parameters with the rule's choices filled in. Warns of those that the rule ignores."""
    given, rule = job.params, RULES[job.params.rule]
    optional = {
        "batch_size": given.batch_size,
        "cost": given.cost,
        "learning_rate": given.learning_rate,
        "loss": given.loss,
    }
    for name, value in optional.items():
        if value is not None and name not in rule.reads:
            job.warnings.append(f"The rule {given.rule!r} does not use `{name}`.")
    return rule.resolve(rows, ResolvedParams.of(replace(given, validation=validation)))


def run_epochs(
    rows: Prepared, fold: Fold | None, params: Params, rates: Rates, epoch_limit: int
) -> Generator[Epoch, None, Trained]:
    rule, problem, lengths = RULES[params.rule], rows.problem, rows.lengths
    layers = in_parallel(rows.blank_layer, [None, fold.held] if fold else [None])
    final = rule(problem, lengths, rates, layers[0])
    probe = rule(problem, lengths, rates, layers[1]) if fold else final
    epochs = params.epochs or min(_MOST_EPOCHS, epoch_limit)
    # The margin rule has an optimum, and is better stopped by its distance from that.
    patient = params.epochs is None and rule.tolerance <= 0
    patience = params.patience or (_PATIENCE if patient else epochs)
    random = np.random.default_rng(params.seed)
    order = np.arange(len(lengths))
    held, validation = fold[:2] if fold else (np.zeros(len(order), np.bool_), order[:0])
    ceiling = _DIVERGED * max(1.0, float(np.abs(problem.truth.values).max(initial=0)) ** 2)
    # The loss is the smoother sign, but under the mistake rules it grows with the weights.
    watched = "validation_error" if issubclass(rule, Rosenblatt) else "validation_loss"
    best, stale, recorder = math.inf, 0, PathRecorder(problem, final.layer)

    # Sparse weights and a kernel's features gain nothing on new rows from the last epochs.
    tolerance = rule.tolerance * (2 if rows.sparse or rows.features.kernel else 1)

    def advance(learner: Rule) -> tuple[float, ...]:
        if learner is final:
            return learner.epoch(order)
        learner.epoch(order[~held[order]])
        return measure(learner.result(), problem, validation)

    for epoch in range(1, epochs + 1):
        if params.shuffle:
            random.shuffle(order)
        sums = in_parallel(advance, [final] if probe is final else [final, probe])
        point = mean_errors(problem, sums[0], len(order), "") | {"validation_error": None}
        if probe is not final:
            point |= mean_errors(problem, sums[1], len(validation), "validation_")
        if _diverged(point["loss"], ceiling, params):
            yield Epoch(epoch / epochs, dict.fromkeys(point))
            raise _divergence(epoch, final)
        if (latest := point.get(watched)) is not None:
            best, stale = (latest, 0) if latest < best * 0.999 else (best, stale + 1)
        converged = params.epochs is None and sums[0][2] <= tolerance
        stalled = stale >= patience
        yield Epoch(1.0 if converged or stalled else epoch / epochs, point)
        if converged or stalled:
            break
        if epoch < epochs and recorder.is_due(epoch):
            recorder.record(epoch, final.result())

    layer, sample = final.result(), sample_rows(len(held))
    on_sample = mean_errors(problem, measure(layer, problem, sample), len(sample), "")
    if _diverged(on_sample["loss"], ceiling, params) or not np.isfinite(layer.weights).all():
        raise _divergence(epoch, final)
    metrics = point | {"epochs": epoch, "validation_rows": len(validation)}
    recorder.record(epoch, layer)
    unseen = layer if probe is final else probe.result()
    return Trained(layer, final.dual, unseen, metrics, recorder.landscape())


def fit_fold(rows: Prepared, held: Flags, params: Params, rates: Rates, epochs: int) -> Layer:
    """Weights that have not seen the `held` rows, after as many epochs as the final ones had."""
    rule = RULES[params.rule](rows.problem, rows.lengths, rates, rows.blank_layer(held))
    order, random = np.flatnonzero(~held), np.random.default_rng(params.seed)
    for _ in range(epochs):
        if params.shuffle:
            random.shuffle(order)
        rule.epoch(order)
    return rule.result()


def mean_errors(problem: Problem, sums: tuple[float, ...], rows: int, prefix: str) -> Json:
    """The error is the share of wrong decisions, or for targets the root mean square."""
    error, loss = sums[0] / rows, sums[1] / rows
    means = {"error": math.sqrt(error) if problem.goal == VALUES else error, "loss": loss}
    return {prefix + name: mean if math.isfinite(mean) else None for name, mean in means.items()}


def _diverged(loss: float | None, ceiling: float, params: Params) -> bool:
    return loss is None or (params.rule == "gradient" and loss > ceiling)


def _divergence(epoch: int, rule: Rule) -> Invalid:
    parameter = rule.reads[0]
    return Invalid(
        f"Training diverged in epoch {epoch}: the weights grew without bound. Lower `{parameter}` "
        f"(now {rule.rates.rate:g}), or scale the input."
    )


def cold_start(rows: Prepared, params: Params) -> OnlineState:
    """The state of weights that have learned nothing yet."""
    rates = Margin.rates_for(rows, params.cost if params.rule == "margin" else None)
    return OnlineState(rates.rate, rates.bias_rate, familiarities=np.empty(0))


def warm_start(
    rows: Prepared, task: Task, params: Params, layer: Layer, dual: DualCoef | None, count: int
) -> tuple[OnlineState, DualCoef]:
    """The state of trained weights. Rules other than `margin` leave no `dual`, so it is imputed.

    Rows past `count` are the labels' names.
    """
    state, problem = cold_start(rows, params), rows.problem
    state.label_counts = np.bincount(task.codes_of(count), minlength=len(task.labels))
    state.unlabelled_rows = int(task.unlabelled.sum())
    if dual is not None:
        return state, dual
    if problem.goal != VALUES:
        # Under the margin rule, a typical row is right by about one margin.
        sampled = margins(layer, problem, sample_rows(len(rows.lengths)))
        state.margin = power_of_two(float(np.quantile(np.abs(sampled), 0.3)))
    dual = zero_dual(len(rows.lengths), slots_for(problem.goal, task.units))
    impute_dual(layer.divided(state.margin), problem, dual, state.cost)
    return state, dual
