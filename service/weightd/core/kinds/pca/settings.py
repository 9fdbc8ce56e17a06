"""The parameters of a principal component analysis."""

from weightd.core.common.projections.monitoring import MonitoredParams
from weightd.core.common.projections.network import MOST_COMPONENTS
from weightd.core.settings import setting
from weightd.schema import whole

MOST_CHOSEN, ENOUGH_EXPLAINED = 20, 0.95


class Params(MonitoredParams):
    components: int | None = setting(
        whole(
            None,
            f"If absent, as many as explain {ENOUGH_EXPLAINED:.0%} of the variance, "
            f"from 2 to {MOST_CHOSEN}.",
            low=1,
            high=MOST_COMPONENTS,
        )
    )
