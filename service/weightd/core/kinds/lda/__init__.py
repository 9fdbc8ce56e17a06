"""Fisher's linear discriminants."""

from weightd.core.kinds.lda.network import Discriminants

KIND = Discriminants
