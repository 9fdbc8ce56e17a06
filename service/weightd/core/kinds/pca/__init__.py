"""Principal component analysis."""

from weightd.core.kinds.pca.network import PrincipalComponents

KIND = PrincipalComponents
