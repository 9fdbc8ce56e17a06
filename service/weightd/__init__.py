"""weightd: train, store and serve models that are matrices of weights."""
