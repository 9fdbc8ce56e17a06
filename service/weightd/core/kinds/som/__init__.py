"""Self-organizing maps."""

from weightd.core.kinds.som.network import SelfOrganizingMap

KIND = SelfOrganizingMap
