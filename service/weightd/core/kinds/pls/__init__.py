"""Partial least squares."""

from weightd.core.kinds.pls.network import PartialLeastSquares

KIND = PartialLeastSquares
