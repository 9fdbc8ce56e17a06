"""Training a kind in process, as the worker does, without a database."""

from collections.abc import Callable

from service.core.kinds.base import Epoch, Job, Network


def train(
    kind: type[Network], job: Job, on_epoch: Callable[[Epoch], object] = lambda epoch: None
) -> Network:
    """Check the job and fit it. `on_epoch` may raise to stop the run."""
    kind.check(job)
    epochs = kind.fit(job)
    while True:
        try:
            on_epoch(next(epochs))
        except StopIteration as finished:
            network: Network = finished.value
            return network
