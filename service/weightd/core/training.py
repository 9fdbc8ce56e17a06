"""Training a kind in process, as the worker does, without a database."""

from collections.abc import Callable, Generator
from typing import TypeVar

from weightd.core.network import Epoch, Job, Network
from weightd.core.settings import KindParams

T = TypeVar("T")


def train(
    kind: type[Network],
    job: Job[KindParams],
    on_epoch: Callable[[Epoch], object] = lambda epoch: None,
) -> Network:
    """Check the job and fit it. `on_epoch` may raise to stop the run."""
    kind.check(job)
    network = finished(kind.fit(job), on_epoch)
    network.metrics.setdefault("measured_on", "training")
    return network


def finished(
    epochs: Generator[Epoch, None, T], on_epoch: Callable[[Epoch], object] = lambda epoch: None
) -> T:
    """What a fit returns after its last epoch."""
    while True:
        try:
            on_epoch(next(epochs))
        except StopIteration as end:
            result: T = end.value
            return result
