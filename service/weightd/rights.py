"""What a caller may do."""

from typing import NamedTuple

#: Each includes those before it.
SCOPES = ("predict", "read", "write", "admin")
#: Where a request's WSGI environment holds its caller's rights.
RIGHTS = "weightd.rights"


class Rights(NamedTuple):
    scope: str
    #: The only models that it may touch, or None for all.
    models: list[str] | None = None
    key_id: int | None = None

    def includes(self, scope: str) -> bool:
        return SCOPES.index(self.scope) >= SCOPES.index(scope)

    def covers(self, model: str) -> bool:
        return self.models is None or model in self.models


FULL_RIGHTS = Rights("admin")
