"""Answering from a version."""
