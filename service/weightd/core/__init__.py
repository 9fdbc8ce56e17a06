"""The numerical core. It knows nothing of HTTP or SQL."""
