"""What the tests of lda, pca and pls share."""

import numpy as np

from tests.datasets import numeric_data
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.training import train


def mixtures(rows=120, width=12, seed=0):
    """Noisy mixtures of three sources, and the amounts of each."""
    rng = np.random.default_rng(seed)
    amounts = rng.normal(size=(rows, 3)) * [4, 2, 1]
    sources = np.random.default_rng(99).normal(size=(3, width))
    return 5 + amounts @ sources + rng.normal(0, 0.1, (rows, width)), amounts


def with_gaps(numbers, share=0.1):
    return np.where(np.random.default_rng(5).random(numbers.shape) < share, np.nan, numbers)


def column(network, numbers, field):
    results = network.predict(numeric_data(numbers), network.Options.defaults())
    return np.array([result[field] for result in results])


def warned(kind, data, **params):
    job = make_job(kind, data, params)
    return train(KINDS[kind], job), " ".join(job.warnings)


def assert_same_axes(ours, theirs, within=1e-6):
    """Columns agree up to their signs."""
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, within, within)
