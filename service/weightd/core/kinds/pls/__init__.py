"""Partial least squares (Wold, Sjöström and Eriksson, 2001).

Each w of length 1 maximizes |Yᵀ X w|², over what the earlier components leave of X.
"""

from weightd.core.kinds.pls.network import PartialLeastSquares

KIND = PartialLeastSquares
