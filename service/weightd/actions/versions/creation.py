"""Making a version, whether of a run's weights, a user's, an import's or none at all."""

from dataclasses import dataclass, field

from weightd.actions.documents import summary_of
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import Connection, Row, snapshots, versions


@dataclass(frozen=True, eq=False)
class NewVersion:
    #: `run`, `weights`, `import` or `learn`.
    source: str
    state: VersionState
    recipe: Json
    #: It has learned the taught examples below this number, but for the ranges in `skipped`.
    seen: int = 0
    skipped: list[list[int]] = field(default_factory=list)
    run_id: int | None = None


def create_version(
    connection: Connection, model: Row, new: NewVersion, staged: int | None = None
) -> Row:
    """The locked model's next version. `staged` is the id of its snapshot, if that is written."""
    return versions.add(
        connection,
        model,
        staged or snapshots.write(connection, model.id, new.state.snapshot()),
        summary=summary_of(new.state.network),
        **{key: getattr(new, key) for key in ("source", "recipe", "seen", "skipped", "run_id")},
    )
