"""A trained principal component analysis."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.common.projections.gaps import completed
from weightd.core.common.projections.monitoring import Monitored, MonitoredResult
from weightd.core.common.projections.principal import principal_axes
from weightd.core.common.projections.rows import check_rows, training_rows, warn_of_rank
from weightd.core.kinds.pca import settings
from weightd.core.network import Epoch, Job


@dataclass(kw_only=True, eq=False)
class PrincipalComponents(Monitored):
    name = "pca"
    summary = "Principal components: the few directions in which rows differ most."
    Params = settings.Params
    Result = MonitoredResult

    params: settings.Params

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        check_rows(job, job.params.components or settings.MOST_CHOSEN)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        most = job.params.components or settings.MOST_CHOSEN
        features, centre, rows = training_rows(job, most)
        rows, centre, plane = completed(rows, centre, job.params)
        axes, sums = principal_axes(rows, most)
        warn_of_rank(job, job.params.components, len(axes))
        explained = np.minimum(np.cumsum(sums) / np.vdot(rows, rows), 1)
        if not job.params.components:
            axes = axes[: max(2, int(np.searchsorted(explained, settings.ENOUGH_EXPLAINED)) + 1)]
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
