"""The metrics of networks on rows that they have not learned, with each row's answer."""

from collections.abc import Iterable

import numpy as np

from weightd.core.comparison import answer_of, row_losses
from weightd.core.labels import Label
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored
from weightd.core.state import State
from weightd.core.totals import Totals
from weightd.engine.answering import stored_blocks
from weightd.engine.options import kind_options
from weightd.formats.roles import NUMBER_COLUMN
from weightd.schema import Json

_SAMPLED_POINTS, _WORST_POINTS = 2000, 100


def validated(
    pairs: Iterable[tuple[Network, Stored]],
    labels: list[Label],
    thresholds: Json | None,
    measured_on: str,
) -> State:
    """Each row has one of `guesses`, `numbers` and `losses`. A surer mistake has a higher loss."""
    totals, numbers, guesses, losses, targets = Totals(labels), [], list[object](), [], []
    for network, rows in pairs:
        own = kind_options(network, {"thresholds": thresholds} if thresholds else {}, {})
        numbers += rows.row_numbers.tolist()
        for data in stored_blocks(rows.data):
            network.measure(data, totals, own.deciding())
            totals.rows += len(data)
            results = network.results(data, own.deciding())
            sure = [1 + (result.get("probability") or 0) for result in results]
            losses += (row_losses(data, results) * sure).tolist()
            guesses += map(answer_of, results)
            if data.targets is not None:
                targets += data.targets.reshape(len(data), -1).tolist()
    arrays = {"numbers": np.array(numbers), "losses": np.nan_to_num(losses)}
    metrics = {"measured_on": measured_on, "rows": totals.rows} | totals.metrics()
    metrics.pop("mistakes", None)
    if targets:
        sampled = np.random.default_rng(0).permutation(len(numbers))[:_SAMPLED_POINTS]
        shown = np.union1d(sampled, np.argsort(-arrays["losses"])[:_WORST_POINTS])
        metrics["points"] = [
            {NUMBER_COLUMN: numbers[row], "targets": targets[row], "_guess": guesses[row]}
            for row in shown.tolist()
            if not np.isnan(targets[row]).any()
        ]
    return State({"metrics": metrics, "guesses": guesses}, arrays)
