"""Choosing rows to label, and telling when traffic has moved away from the training rows."""
