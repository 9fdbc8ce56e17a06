"""Every kind in process, with no server or database."""

from weightd.model.estimator import Model, load

__all__ = ["Model", "load"]
