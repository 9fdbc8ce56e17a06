"""What kinds that learn from answers share: results, probabilities and metrics."""
