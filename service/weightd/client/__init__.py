"""A client for a running service. It loads none of the numerical code."""

from weightd.client.client import Client

__all__ = ["Client"]
