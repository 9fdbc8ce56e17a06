"""Partial least squares."""

from service.core.kinds.pls.network import PartialLeastSquares

KIND = PartialLeastSquares
