"""A run: the principal axes, and how many of them to keep."""

from collections.abc import Generator

import numpy as np

from weightd.core.common.projections.gaps import completed
from weightd.core.common.projections.monitoring import monitored_fields
from weightd.core.common.projections.principal import principal_axes
from weightd.core.common.projections.rows import check_rows, training_rows, warn_of_rank
from weightd.core.kinds.pca.settings import ENOUGH_EXPLAINED, MOST_CHOSEN, Params
from weightd.core.network import Epoch, Job
from weightd.schema import Json


def check(job: Job[Params]) -> None:
    check_rows(job, job.params.components or MOST_CHOSEN)


def fit(job: Job[Params]) -> Generator[Epoch, None, Json]:
    """Train, and return the network's fields."""
    most = job.params.components or MOST_CHOSEN
    features, centre, rows = training_rows(job, most)
    rows, centre, plane = completed(rows, centre, job.params)
    axes, sums = principal_axes(rows, most)
    warn_of_rank(job, job.params.components, len(axes))
    explained = np.minimum(np.cumsum(sums) / (total := float(np.vdot(rows, rows))), 1)
    if not job.params.components:
        axes = axes[: max(2, int(np.searchsorted(explained, ENOUGH_EXPLAINED)) + 1)]
    for count, share in enumerate(explained[: len(axes)].tolist(), 1):
        point = {"error": 1 - share, "components": count, "variance_explained": share}
        yield Epoch(count / len(axes), point)
    fields = monitored_fields(
        rows, axes, axes, sums[: len(axes)], total, plane, job.params, {"error": point["error"]}
    )
    return fields | {"features": features, "centre": centre}
