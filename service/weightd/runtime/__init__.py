"""What a process keeps between requests: the model cache, locks and counters."""
