"""A trained principal component analysis."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

from weightd.core.common.projections.monitoring import Monitored, MonitoredResult
from weightd.core.kinds.pca import settings, training
from weightd.core.network import Epoch, Job


@dataclass(kw_only=True, eq=False)
class PrincipalComponents(Monitored):
    """The axes along which rows vary most.

    >>> from weightd import Model
    >>> rows = [[x, 2 * x + x % 2] for x in range(20)]
    >>> Model("pca", {"components": 1}).fit_transform(rows).shape
    (20, 1)
    """

    name = "pca"
    summary = "Principal components: the few directions in which rows differ most."
    Params = settings.Params
    Result = MonitoredResult

    params: settings.Params

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        training.check(job)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        return cls(**(yield from training.fit(job)))
