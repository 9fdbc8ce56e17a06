"""Hotelling's T², a row's distance within the components, and Q, its distance from them."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from marshmallow import fields
from scipy.special import chdtri, fdtri

from weightd.core.arrays import Array, Doubles, blocks, require_shape, squares, tidy
from weightd.core.common.classification.schemas import number_field
from weightd.core.common.novelty import add_columns, novelty_rate_setting, relative
from weightd.core.common.plane import Plane
from weightd.core.common.projections.contributions import contributions
from weightd.core.common.projections.network import Projection, ProjectionParams, ProjectionResult
from weightd.core.common.projections.rows import sampled
from weightd.core.dataset import Dataset
from weightd.core.network import results_of
from weightd.core.novelty_scale import NoveltyScale
from weightd.core.settings import KindOptions, setting
from weightd.core.totals import Totals
from weightd.errors import Invalid
from weightd.schema import Json, described, revealing, whole

_LEAST_RATE = 1e-12
# So many training rows may lie past the limits without widening them.
_ALLOWED_OUTLIERS = 1


class MonitoredParams(ProjectionParams):
    novelty_rate: float = setting(novelty_rate_setting())


class MonitoredOptions(KindOptions):
    explain: bool = setting(revealing("Name the columns or terms behind each row's T² and Q."))
    top_k: int = setting(whole(5, "How many columns or terms `explain` names.", low=1, high=1000))


class MonitoredResult(ProjectionResult):
    t2 = number_field("Hotelling's T²: how far out the scores lie.")
    q = number_field("The sum of squares that the components leave unexplained.")
    explanation = fields.List(
        fields.Dict(), **described("Each `feature` that adds most, with its part of `t2` and `q`.")
    )


@dataclass(kw_only=True, eq=False)
class Monitored(Projection):
    """A projection with uncorrelated scores, which can tell rows that are unlike its own."""

    Options = MonitoredOptions
    error_metric = "mean_q"
    metric_names: ClassVar[tuple[str, ...]] = ("error", "variance_explained", "t2_limit", "q_limit")

    #: Of each component's scores.
    variances: Doubles
    t2_limit: float
    q_limit: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("variances", self.variances, len(self.axes))
        limits = type(self.t2_limit) is type(self.q_limit) is float
        if not limits or not (self.variances > 0).all():
            raise Invalid("A stored model needs limits for T² and Q, and variances above zero.")

    def _answers(
        self, rows: Array, missing: Array, options: MonitoredOptions
    ) -> tuple[list[Json], Array]:
        scores = rows @ self.axes.T
        t2 = scores**2 @ (1 / self.variances)
        # Estimated cells leave next to nothing unexplained, so the others stand in for them.
        width = rows.shape[1]
        residuals = (rows - scores @ self.loadings) * np.sqrt(
            width / np.maximum(width - missing.sum(axis=1), 1)
        )[:, None]
        q = squares(residuals)
        results = results_of(**self._outcomes(scores), scores=tidy(scores), t2=tidy(t2), q=tidy(q))
        if options.explain:
            parts = rows * (scores / self.variances @ self.axes), residuals**2
            cells = (
                np.where(missing, np.nan, rows + self.centre),
                scores @ self.loadings + self.centre,
            )
            limits = self.t2_limit, self.q_limit
            explained = contributions(self.features, parts, limits, cells, options.top_k)
            add_columns(results, {"explanation": explained})
        return results, _novelty(t2, q, self.t2_limit, self.q_limit)

    def _outcomes(self, scores: Array) -> Json:
        """Columns of results that follow from the scores."""
        return {}

    def measure(self, data: Dataset, totals: Totals, options: KindOptions) -> None:
        results = self.predict(data, options)
        t2, q = (np.array([r[key] for r in results if "reason" not in r]) for key in ("t2", "q"))
        totals.add_means(mean_t2=t2, mean_q=q, novel_share=np.array([r["novel"] for r in results]))
        self._add_outcomes(totals, data, results)

    def _add_outcomes(self, totals: Totals, data: Dataset, results: list[Json]) -> None:
        """How the `_outcomes` compare with the rows' own."""

    def _described(self, unit: int, terms: int) -> Json:
        return {"variance": tidy(self.variances[unit])} | super()._described(unit, terms)


def monitored_fields(
    rows: Array,
    axes: Array,
    loadings: Array,
    sums: Array,
    total: float,
    plane: Plane | None,
    params: MonitoredParams,
    metrics: Json,
) -> Json:
    """What `Monitored` stores about these components, with limits from the training rows.

    `sums` are the squares of each component's scores and `total` those of the rows.
    """
    size, count, rows = len(rows), len(axes), sampled(rows)
    scores, lengths = rows @ axes.T, squares(rows)
    variances, total = sums / (size - 1), total / (size - 1)
    explained = variances * squares(loadings) / total
    q, leverages = np.empty((2, len(rows)))
    overlaps = loadings @ loadings.T
    for block in blocks(len(rows), 64 * count):
        part = scores[block]
        along = part if loadings is axes else rows[block] @ loadings.T
        q[block] = lengths[block] - np.vecdot(part, 2 * along - part @ overlaps)
        leverages[block] = 1 / size + part**2 @ (1 / variances) / (size - 1)
    # Components fit their own rows too well. Uncorrected, wide data calls every new row novel.
    left_out = np.maximum(1 - leverages, 0.1)
    t2, q = (leverages - 1 / size) * (size - 1) / left_out, np.maximum(q, 0) / left_out**2
    # Either limit can make a row novel, so each gets half of the rate.
    rate = max(params.novelty_rate / 2, _LEAST_RATE)
    t2_limit, q_limit = _t2_limit(size, count, rate), max(_q_limit(q, rate), 1e-11 * total)
    # Tails are often heavier than the normal ones that those limits assume.
    novelties = np.sort(_novelty(t2, q, t2_limit, q_limit))
    allowed = max(_ALLOWED_OUTLIERS, math.floor(params.novelty_rate * len(novelties)))
    wider = max(1.0, float(novelties[-allowed - 1])) if allowed < len(novelties) else 1.0
    limits: Json = {"t2_limit": t2_limit * wider, "q_limit": q_limit * wider}
    return limits | {
        "params": replace(params, components=count),
        "metrics": metrics | {"variance_explained": tidy(np.array(explained.sum()))} | limits,
        "novelty_scale": NoveltyScale.of(_novelty(t2, q, **limits)),
        "axes": axes,
        "loadings": loadings,
        "explained": explained,
        "variances": variances,
        "plane": plane or Plane.of(np.zeros(rows.shape[1]), loadings, variances, total),
    }


def _novelty(t2: Array, q: Array, t2_limit: float, q_limit: float) -> Doubles:
    return np.maximum(relative(t2, t2_limit), relative(q, q_limit))


def _t2_limit(size: int, count: int, rate: float) -> float:
    """For a new row, by the F distribution."""
    spare = max(1, size - count)
    return float(count * (size**2 - 1) / (size * spare) * fdtri(count, spare, 1 - rate))


def _q_limit(q: Array, rate: float) -> float:
    """Box's scaled chi-squared, matched to the Q that each row would have if it were left out."""
    if not (mean := float(q.mean())):
        return 0.0
    freedom = 2 / max(float((q / mean).var()), 1e-6)
    # Below one degree of freedom a few outliers would carry the limit away with them.
    freedom = max(freedom, 1.0)
    return float(mean / freedom * chdtri(freedom, rate))
