"""Principal component analysis (Pearson, 1901; Hotelling, 1933).

Each axis w, of length 1 and at right angles to those before it, maximizes the variance of X w.
"""

from weightd.core.kinds.pca.network import PrincipalComponents

KIND = PrincipalComponents
