"""Self-organizing maps."""

from service.core.kinds.som.network import SelfOrganizingMap

KIND = SelfOrganizingMap
