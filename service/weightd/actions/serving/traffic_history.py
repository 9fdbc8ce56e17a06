"""Reading the counts of answered rows."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from weightd.actions.context import Service
from weightd.actions.serving.traffic import write_traffic
from weightd.core.labelling.drift import DriftCounts
from weightd.errors import Invalid
from weightd.schema import Json
from weightd.store import Row, history, models, traffic
from weightd.store.tables import to_json
from weightd.times import iso_time

_SUMS = "rows", "rated", "probability", "novel", "novelty", "unanswered"


def read_traffic(service: Service, name: str, options: Json) -> Json:
    """Like `read_history`. With `max_points`, neighbouring intervals are merged."""
    if options["run"] or options["after"]:
        raise Invalid(
            "Traffic has no `run`, and its latest point still grows. Poll it with `from`."
        )
    write_traffic(service)
    with service.database.read() as connection:
        model = models.get(connection, name)
        rows = traffic.of_model(connection, model.id, options["start"], options["end"])
    by_minute = {
        (row.start // traffic.HOUR, row.version) for row in rows if row.seconds == traffic.MINUTE
    }
    oldest = min((row.start for row in rows if row.seconds == traffic.MINUTE), default=None)
    rows = [
        row
        for row in rows
        if row.seconds == traffic.MINUTE
        or (
            (row.start // traffic.HOUR, row.version) not in by_minute
            and (oldest is None or row.start < oldest)
            and row.start >= (options["start"] or 0)
        )
    ]
    rows.sort(key=lambda row: (row.version, row.start))
    step, groups = 1, [[row] for row in rows]
    while len(groups) > max(options["max_points"] or len(rows), len({row.version for row in rows})):
        step *= 2
        groups = _merged(rows, step * traffic.MINUTE)
    points = sorted(map(point_of, groups), key=lambda point: point["time"])
    texts = [to_json(point).decode() for point in points]
    return {"points": texts, "total": len(rows), "sampled": len(points) < len(rows), "cursor": 0}


def _merged(rows: list[Row], seconds: int) -> list[list[Row]]:
    return [list(own) for _, own in groupby(rows, lambda row: (row.version, row.start // seconds))]


def point_of(rows: Sequence[Row]) -> Json:
    """The figures of one version's intervals together, which come oldest first."""
    first, last = rows[0], rows[-1]
    sums = {name: sum(row.sums.get(name, 0) for row in rows) for name in _SUMS}
    labels = sum((Counter(row.labels) for row in rows), Counter[str]())
    whole = np.sum([row.sums["drift"]["whole"] for row in rows], axis=0).tolist()
    count = sums["rows"]
    return history.point(None, first.start // traffic.MINUTE, None, 0) | {
        "time": iso_time(first.start),
        "seconds": last.start + last.seconds - first.start,
        "version": first.version,
        "rows": count,
        "label_shares": {label: own / count for label, own in labels.most_common()},
        "mean_probability": sums["probability"] / sums["rated"] if sums["rated"] else None,
        "unanswered_share": sums["unanswered"] / count,
        "novel_share": sums["novel"] / count,
        "mean_novelty": sums["novelty"] / count,
        "drift": DriftCounts(**last.sums["drift"] | {"whole": whole}).drift(),
    }
