"""Training and teaching a network, without a database."""

from collections.abc import Callable, Generator

import numpy as np

from weightd.core.arrays import Longs
from weightd.core.dataset import Dataset
from weightd.core.network import Epoch, Job, LearnBatch, Network, Update
from weightd.core.online.replay_buffer import ReplayBuffer
from weightd.core.settings import KindParams
from weightd.limits import Limits


def train(
    kind: type[Network],
    job: Job[KindParams],
    on_epoch: Callable[[Epoch], object] = lambda epoch: None,
) -> Network:
    """Check the job and fit it. `on_epoch` may raise to stop the run."""
    kind.check(job)
    with job.embeddings.in_use():
        network = finished(kind.fit(job), on_epoch)
    network.novelty_scale.fit_missing(job.data)
    network.metrics.setdefault("measured_on", "training")
    return network


def teach(
    network: Network,
    buffer: ReplayBuffer,
    data: Dataset,
    limits: Limits | None = None,
    row_numbers: Longs | None = None,
) -> Update:
    """Learn one lesson in place, and add its rows to the buffer. By default they number on."""
    update = network.plan(LearnBatch(data, buffer, limits or Limits()))
    network.apply(update.effects)
    buffer.extend(len(buffer) + np.arange(len(data)) if row_numbers is None else row_numbers, data)
    return update


def finished[T](
    epochs: Generator[Epoch, None, T], on_epoch: Callable[[Epoch], object] = lambda epoch: None
) -> T:
    """What a fit returns after its last epoch."""
    while True:
        try:
            on_epoch(next(epochs))
        except StopIteration as end:
            result: T = end.value
            return result
