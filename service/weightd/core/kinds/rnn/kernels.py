"""The steps that must go token by token, forwards and back, and the optimiser's.

Texts lie end to end: text `i` has the rows from `starts[i]` to `starts[i + 1]`. A row of `drive`
or `echo` has a block of `hidden` columns for a plain cell, and three for a gated one: the reset
gate, the update gate and the candidate state.
"""

import numpy as np

from weightd.core.arrays import Floats, Floats2D, Ints2D, Longs
from weightd.core.compiled import reordering_kernel, step

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
# Smaller numbers add nothing, and soon become subnormal, which some processors crawl on.
_NEGLIGIBLE = np.float32(1e-15)
# A gradient that explodes along a text must stay finite until it is clipped.
_EXPLODED = np.float32(1e6)
# Lambert's continued fraction for tanh, cut after ten terms, as two polynomials in x².
_ABOVE = tuple(np.float32(c / 654729075) for c in (654729075, 91891800, 2837835, 25740, 55))
_BELOW = tuple(np.float32(c / 654729075) for c in (654729075, 310134825, 18918900, 315315, 1485, 1))
_SATURATED = np.float32(6.3)


@step
def _tanh(x: np.float32) -> np.float32:
    """Within 2e-5 of the library's, which cannot run in vector registers."""
    x = min(max(x, -_SATURATED), _SATURATED)
    s, a, b = x * x, _ABOVE, _BELOW
    above = a[0] + s * (a[1] + s * (a[2] + s * (a[3] + s * a[4])))
    return x * above / (b[0] + s * (b[1] + s * (b[2] + s * (b[3] + s * (b[4] + s * b[5])))))


@reordering_kernel
def _add_product(vector: Floats, matrix: Floats2D, total: Floats) -> None:
    """total += vector @ matrix, four rows at a time for a quarter of the stores."""
    for quad in range(len(vector) // 4):
        i = 4 * quad
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(len(total)):
            pair = a * matrix[i, j] + b * matrix[i + 1, j]
            total[j] += pair + c * matrix[i + 2, j] + d * matrix[i + 3, j]
    for i in range(len(vector) // 4 * 4, len(vector)):
        for j in range(len(total)):
            total[j] += vector[i] * matrix[i, j]


@reordering_kernel
def product(rows: Floats2D, matrix: Floats2D) -> Floats2D:
    """rows @ matrix. Unlike with BLAS, a row's rounding does not depend on the rows beside it."""
    result = np.zeros((len(rows), matrix.shape[1]), np.float32)
    for row in range(len(rows)):
        _add_product(rows[row], matrix, result[row])
    return result


@reordering_kernel
def forward(
    starts: Longs,
    recurrent: Floats2D,
    drive: Floats2D,
    echo: Floats2D,
    before: Floats2D,
    peaks: Floats2D,
    peak_rows: Ints2D,
) -> None:
    """Read each text. `drive` comes as what each token adds, and leaves as the activations.

    The others come as zeros. They get the state `before` each token, its `echo` through
    `recurrent`, and for each text every unit's highest state, with the row where that was.
    """
    hidden = len(recurrent)
    state = np.zeros(hidden, np.float32)
    for text in range(len(starts) - 1):
        for row in range(starts[text], starts[text + 1]):
            own, heard, last = drive[row], echo[row], before[row]
            first = row == starts[text]
            if not first:
                for j in range(hidden):
                    last[j] = state[j]
                _add_product(last, recurrent, heard)
            if len(own) == hidden:
                for j in range(hidden):
                    own[j] = state[j] = _tanh(own[j] + heard[j])
            else:
                for j in range(2 * hidden):
                    own[j] = _HALF + _HALF * _tanh(_HALF * (own[j] + heard[j]))
                keep, fresh, recalled = own[hidden:], own[2 * hidden :], heard[2 * hidden :]
                for j in range(hidden):
                    fresh[j] = _tanh(fresh[j] + own[j] * recalled[j])
                for j in range(hidden):
                    state[j] = fresh[j] + keep[j] * (last[j] - fresh[j])
            peak, peak_row = peaks[text], peak_rows[text]
            for j in range(hidden):
                higher = first | (state[j] > peak[j])
                peak[j] = state[j] if higher else peak[j]
                peak_row[j] = np.int32(row) if higher else peak_row[j]


@reordering_kernel
def backward(
    starts: Longs,
    transposed: Floats2D,
    drive: Floats2D,
    echo: Floats2D,
    before: Floats2D,
    by_peaks: Floats2D,
    peak_rows: Ints2D,
) -> None:
    """Replace what `forward` left in `drive` and `echo` by the loss's gradients for them."""
    hidden = transposed.shape[1]
    by_state = np.zeros(hidden, np.float32)
    for text in range(len(starts) - 1):
        for row in range(starts[text + 1] - 1, starts[text] - 1, -1):
            own, heard, last = drive[row], echo[row], before[row]
            final = row == starts[text + 1] - 1
            for j in range(hidden):
                carried = _ZERO if final | (abs(by_state[j]) < _NEGLIGIBLE) else by_state[j]
                carried = min(max(carried, -_EXPLODED), _EXPLODED)
                by_state[j] = carried + by_peaks[text, j] * np.float32(peak_rows[text, j] == row)
            if len(own) == hidden:
                for j in range(hidden):
                    own[j] = heard[j] = by_state[j] * (_ONE - own[j] * own[j])
                    by_state[j] = _ZERO
            else:
                keep, fresh, recalled = own[hidden:], own[2 * hidden :], heard[2 * hidden :]
                for j in range(hidden):
                    kept, candidate = keep[j], fresh[j]
                    by_candidate = by_state[j] * (_ONE - kept)
                    keep[j] = by_candidate * kept * (last[j] - candidate)
                    fresh[j] = by_candidate * (_ONE - candidate * candidate)
                    by_state[j] *= kept
                for j in range(hidden):
                    by_recalled = fresh[j] * own[j]
                    own[j] = by_recalled * recalled[j] * (_ONE - own[j])
                    recalled[j] = by_recalled
                for j in range(2 * hidden):
                    heard[j] = own[j]
            if row > starts[text]:
                _add_product(heard, transposed, by_state)


@reordering_kernel
def add_rows(rows: Floats2D, places: Longs, totals: Floats2D) -> None:
    for row in range(len(rows)):
        for j in range(rows.shape[1]):
            totals[places[row], j] += rows[row, j]


#: Adam's usual decays, of the gradient's mean and of its square's.
DECAYS = (0.9, 0.999)
_MEAN_PACE, _SQUARE_PACE = (np.float32(1 - decay) for decay in DECAYS)
_EPSILON = np.float32(1e-8)


@reordering_kernel
def adam(
    weights: Floats2D,
    means: Floats2D,
    squares: Floats2D,
    places: Longs,
    gradient: Floats2D,
    shrink: float,
    rate: float,
) -> None:
    """Move the rows at `places` against `shrink` times their rows of `gradient`."""
    for row in range(len(places)):
        weight, mean, square = weights[places[row]], means[places[row]], squares[places[row]]
        for j in range(len(weight)):
            slope = np.float32(shrink) * gradient[row, j] + _NEGLIGIBLE
            mean[j] += _MEAN_PACE * (slope - mean[j])
            square[j] += _SQUARE_PACE * (slope * slope - square[j])
            weight[j] -= np.float32(rate) * mean[j] / (np.sqrt(square[j]) + _EPSILON)
