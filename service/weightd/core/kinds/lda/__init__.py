"""Linear discriminants (Fisher, 1936).

Each axis w maximizes wᵀBw / wᵀWw, the scatter between labels over the scatter within them.
"""

from weightd.core.kinds.lda.network import Discriminants

KIND = Discriminants
