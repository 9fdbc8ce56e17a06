"""Making up for what picking mistakes does to the held-out rows.

Where users teach a model's mistakes, the rows that it was trained on get no taught row on their
side, and many against them. Held out later, they score 10 to 20 points below new rows. So each
gets back a share of its own influence on the model that made the mistakes. That share follows from
one condition: held-out rows which that model would have got wrong must do as well as held-out
taught rows which it did get wrong. Wrong lessons do badly themselves, and so earn no share.
"""

from collections.abc import Callable, Sequence

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Flags, Ints, Longs
from weightd.core.common.classification.validation import FEWEST_MEASURED, Fold

#: Trains without the flagged rows, and scores the rows at some places.
Scorer = Callable[[Flags, Longs], Doubles2D]
_STEPS = 101


def lost_scores(
    scores: Doubles2D,
    lesson_scores: Doubles2D,
    folds: Sequence[Fold],
    classes: Ints,
    taught: Flags,
    fit: Scorer,
) -> Doubles2D | None:
    """What to add to the `scores` of all folds' measured rows. None if no rows were picked."""
    measured = np.concatenate([fold.measured for fold in folds])
    lessons = np.concatenate([fold.lessons for fold in folds])
    if len(lessons) < FEWEST_MEASURED:
        return None
    with_own, on_lessons = np.split(
        fit(taught, np.concatenate([measured, lessons])), [len(measured)]
    )
    without = np.concatenate([fit(taught | fold.held, fold.measured) for fold in folds])
    missed = margins(without, classes[measured]) <= 0
    # Rows of a new label are wrong by necessity, and say nothing of the old labels' mistakes.
    old = np.isin(classes[lessons], classes[~taught])
    hard = margins(on_lessons, classes[lessons]) <= 0
    # Among random rows there would be so many mistakes for each row that was right.
    by_chance = (~hard).mean() * missed.sum() / max(1, (~missed).sum())
    picked = ((hard & old).mean() - by_chance) * taught.sum() / (~taught).sum()
    if picked <= 0 or not missed.any():
        return None
    wanted, influence = (
        np.mean(margins(lesson_scores, classes[lessons])[hard & old] > 0),
        with_own - without,
    )
    # A few lessons cannot have cost the held-out rows much, however alike they are.
    for share in np.linspace(0, min(picked, 1), _STEPS):
        lifted = scores[missed] + share * influence[missed]
        if np.mean(margins(lifted, classes[measured][missed]) > 0) >= wanted:
            break
    return np.asarray(share * influence)


def margins(scores: Doubles2D, classes: Ints) -> Array:
    """By how much each row's label leads, or with a minus sign trails."""
    if scores.shape[1] == 1:
        return np.asarray(scores[:, 0] * (2 * classes - 1))
    rows, rivals = np.arange(len(scores)), scores.copy()
    rivals[rows, classes] = -np.inf
    return np.asarray(scores[rows, classes] - rivals.max(axis=1))
