"""The two learning rules of Kohonen (Self-Organizing Maps, 2001).

With c(x) the winner of row x and h the neighbourhood function on the grid:

    batch:   w[j] = Σ h(c(x), j) × x / Σ h(c(x), j)
    online:  w[j] += rate × h(c(x), j) × (x - w[j])

The radius of h and the rate fall geometrically.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from weightd.core.arrays import Array, Floats, Floats2D, Ints
from weightd.core.common.prototypes.axes import Axes, as_dense, filled
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.som import kernels
from weightd.core.kinds.som.codebook import METRICS, NO_TERMS, Codebook, Sketch, squared_lengths
from weightd.core.kinds.som.kernels import MANHATTAN, SQUARED, Match
from weightd.core.kinds.som.lattice import Lattice
from weightd.core.kinds.som.settings import LAST_RATE, TrainingParams
from weightd.core.threads import in_parallel, spans

#: From this many columns on, matrix products beat a direct scan.
WIDE = 96

# The online rule's radius shrinks in at least this many stages.
_STAGES = 64
# At this radius and above, units hardly leave the leading principal axes.
_SMOOTH = 2.0
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Trainer:
    """Trains on `comparable` rows that each have something known."""

    matrix: Matrix
    lattice: Lattice
    params: TrainingParams
    axes: Axes

    def epochs(
        self, weights: Floats2D, random: np.random.Generator
    ) -> Iterator[tuple[Codebook, Match, float]]:
        """After each epoch: the weights, how the rows match them, and the radius reached."""
        count, book = self.params.epochs, self.codebook(weights)
        if self.params.mode == "online":
            for epoch in range(count):
                book = self._online_epoch(book, epoch, random)
                yield book, self.match(book), self._sigma((epoch + 1) / count)
            return
        sigmas = [self._sigma(epoch / (count - 1) if count > 1 else 1.0) for epoch in range(count)]
        early = sum(sigma >= _SMOOTH for sigma in sigmas[:-2]) if self._projects else 0
        if early:
            match = yield from self._on_axes(book, sigmas[:early])
        else:
            match = self.match(book)
        for sigma in sigmas[early:]:
            book = self.batch_step(book, match.first, sigma)
            match = self.match(book)
            yield book, match, sigma

    @property
    def _projects(self) -> bool:
        """Whether a smooth map of these rows can be trained on their principal axes alone."""
        plain = self.params.init == "pca" and METRICS[self.params.distance] == SQUARED
        width, count = self.axes.directions.shape
        return plain and width >= 3 * count and self._sketch is not None

    def _on_axes(
        self, book: Codebook, sigmas: list[float]
    ) -> Generator[tuple[Codebook, Match, float], None, Match]:
        """Batch epochs that keep the units on the axes. They yield `book`, and true distances."""
        dense, mean = self.matrix.dense, self.axes.mean
        points = self.axes.scores(dense)
        rest = np.vecdot(dense, dense) - 2 * dense @ mean + mean @ mean - np.vecdot(points, points)
        narrow = replace(
            self, matrix=Matrix(points), params=replace(self.params, distance="sqeuclidean")
        )
        own = narrow.codebook(self.axes.scores(book.weights.T).T)
        match = narrow.match(own)
        for sigma in sigmas:
            own = narrow.batch_step(own, match.first, sigma)
            match = narrow.match(own)
            yield book, match._replace(distance=book.finished(match.distance + rest.clip(0))), sigma
        return match

    def codebook(self, weights: Floats2D) -> Codebook:
        return Codebook(weights, self.matrix.dense.shape[1], self.params.distance)

    def match(self, book: Codebook, rows: Array | None = None) -> Match:
        """How all training rows match, or some."""
        if rows is None:
            return book.match(self.matrix, self._sketch)
        return book.match(self.matrix.take(rows), self._sketch and self._sketch.take(rows))

    def batch_step(self, book: Codebook, winners: Ints, sigma: float) -> Codebook:
        """Each unit as the weighted mean of the rows near it. A winner of -1 leaves its row out."""
        width, units = book.dense_width, self.lattice.size
        totals = np.zeros((len(book.weights) + 1, units), np.float32)
        sums = self._sums(self.matrix.dense, self.matrix.terms or NO_TERMS, winners, totals[width:])
        totals[:width], totals[-1] = sums, np.bincount(winners + 1, minlength=units + 1)[1:]
        smoothed = self.lattice.smooth(totals, sigma)
        weights, mass = smoothed[:-1], smoothed[-1:]
        blocks = [(slice(None), mass)]
        if self._present is not None:
            counts = self._sums(self._present, NO_TERMS, winners, totals[:0])
            present = self.lattice.smooth(counts, sigma)
            blocks = [(slice(width), present), (slice(width, None), mass)]
        for features, mass in blocks:
            weights[features] /= np.where(mass > 0, mass, 1)
            if not mass.all():
                np.copyto(weights[features], book.weights[features], where=mass == 0)
        return self.codebook(weights)

    def _sums(self, dense: Floats2D, terms: Sparse, winners: Ints, term_totals: Floats2D) -> Array:
        sums = np.zeros((self.lattice.size, dense.shape[1]))

        def add(units: slice) -> None:
            kernels.add_rows(dense, terms, winners, units.start, units.stop, sums, term_totals)

        # Threads share out the units, so that the order of each sum is fixed.
        in_parallel(add, spans(len(sums), 1 if dense.size > _BLOCK_CELLS else len(sums)))
        return sums.T

    def _online_epoch(self, book: Codebook, epoch: int, random: np.random.Generator) -> Codebook:
        count, weights = len(self.matrix), book.weights.copy()
        order = random.permutation(count) if self.params.shuffle else np.arange(count)
        steps = count * self.params.epochs
        by_products = len(weights) >= WIDE and book.metric != MANHATTAN and self._present is None
        longest = max(1, _BLOCK_CELLS // len(weights))
        if by_products:
            longest = 96 if self.matrix.terms is None else 256
        length = min(longest, max(steps // _STAGES, 1))
        for start in range(0, count, length):
            rows = self.matrix.take(order[start : start + length])
            done = (epoch * count + start + np.arange(len(rows))) / max(steps - 1, 1)
            rates = (self.params.learning_rate * LAST_RATE**done).astype(np.float32)
            table = self.lattice.neighborhood_table(self._sigma(done[-1]))
            if by_products:
                online_block(rows, weights, table, rates, book.metric)
            else:
                kernels.online_steps(_spread_out(rows), weights, table, rates, book.metric)
        return self.codebook(weights)

    def _sigma(self, done: float) -> float:
        start, end = self.params.sigma_start, self.params.sigma_end
        return float(end if done == 1 else start * (end / start) ** done)

    @cached_property
    def _present(self) -> Floats2D | None:
        """1 for each cell that is there; None if all are."""
        missing = np.isnan(self.matrix.dense)
        return (~missing).astype(np.float32) if missing.any() else None

    @cached_property
    def _sketch(self) -> Sketch | None:
        dense = self.matrix.dense
        plain = self.matrix.terms is None and self._present is None
        wide = len(self.axes.directions) == dense.shape[1] >= WIDE
        if plain and wide and self.params.distance != "manhattan":
            return Sketch.of(dense, self.axes.directions)
        return None


def online_block(
    block: Matrix, weights: Floats2D, table: Floats2D, rates: Floats, metric: int
) -> None:
    """`kernels.online_steps` for complete rows, with one pass over the weights for all of them."""
    rows = filled(block)
    # Each thread keeps to its own features, which stay in its core's cache.
    parts = [(rows[:, part], weights[part]) for part in spans(len(weights), 256)]

    def measure(part: tuple[Any, Floats2D]) -> tuple[Array, Array, Array]:
        cells, own = part
        return cells @ own, as_dense(cells @ cells.T), squared_lengths(own)

    def move(part: tuple[Any, Floats2D]) -> None:
        cells, own = part
        own *= kept
        own += cells.T @ products

    products, gram, squares = (
        reduce(np.add, each) for each in zip(*in_parallel(measure, parts), strict=True)
    )
    kept = np.empty(weights.shape[1], np.float32)
    kernels.online_steps_on_products(products, gram, squares, table, rates, metric, kept)
    in_parallel(move, parts)


def _spread_out(rows: Matrix) -> Floats2D:
    if rows.terms is None:
        return rows.dense
    return np.hstack([rows.dense, rows.terms.scipy().toarray()])
