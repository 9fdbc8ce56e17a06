"""The steps of `weightd.Model`, one by one, for tests and benchmarks of the core."""

from dataclasses import replace

import numpy as np

from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.online.replay_buffer import ReplayBuffer, Stored
from weightd.core.training import train


def fitted(kind, data, input=None, embeddings=None, **params):
    job = make_job(kind, data, params, input)
    return train(KINDS[kind], job if embeddings is None else replace(job, embeddings=embeddings))


def buffer_of(data, stored=True):
    """The buffer of a network that was trained on `data`, with or without those rows at hand."""
    parts = [Stored(data, np.arange(len(data)), taught=False)] if stored else []
    return ReplayBuffer(np.arange(len(data)), lambda start, end: parts)
