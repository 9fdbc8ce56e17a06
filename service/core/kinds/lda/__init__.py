"""Fisher's linear discriminants."""

from service.core.kinds.lda.network import Discriminants

KIND = Discriminants
