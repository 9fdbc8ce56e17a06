"""Queueing, executing and following runs."""
