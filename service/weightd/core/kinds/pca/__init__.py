"""Principal component analysis."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.common.projections.gaps import completed
from weightd.core.common.projections.monitoring import Monitored, MonitoredParams, MonitoredResult
from weightd.core.common.projections.network import MOST_COMPONENTS
from weightd.core.common.projections.principal import principal_axes
from weightd.core.common.projections.rows import check_rows, training_rows, warn_of_rank
from weightd.core.network import Epoch, Job
from weightd.schema import whole

_MOST_CHOSEN, _ENOUGH_EXPLAINED = 20, 0.95


class Params(MonitoredParams):
    components = whole(
        None,
        f"If absent, as many as explain {_ENOUGH_EXPLAINED:.0%} of the variance, "
        f"from 2 to {_MOST_CHOSEN}.",
        low=1,
        high=MOST_COMPONENTS,
    )


@dataclass(kw_only=True, eq=False)
class PrincipalComponents(Monitored):
    name = "pca"
    summary = "Principal components: the few directions in which rows differ most."
    Params = Params
    Result = MonitoredResult

    @classmethod
    def check(cls, job: Job) -> None:
        check_rows(job, job.params["components"] or _MOST_CHOSEN)

    @classmethod
    def fit(cls, job: Job) -> Generator[Epoch, None, Self]:
        most = job.params["components"] or _MOST_CHOSEN
        features, centre, rows = training_rows(job, most)
        rows, centre, plane = completed(rows, centre, job.params)
        axes, sums = principal_axes(rows, most)
        warn_of_rank(job, len(axes))
        explained = np.minimum(np.cumsum(sums) / np.vdot(rows, rows), 1)
        if not job.params["components"]:
            axes = axes[: max(2, int(np.searchsorted(explained, _ENOUGH_EXPLAINED)) + 1)]
        for count, share in enumerate(explained[: len(axes)].tolist(), 1):
            point = {"error": 1 - share, "components": count, "variance_explained": share}
            yield Epoch(count / len(axes), point)
        return cls._measured(
            rows,
            axes,
            axes,
            plane,
            features=features,
            centre=centre,
            params=job.params,
            metrics={"error": point["error"]},
        )


KIND = PrincipalComponents
