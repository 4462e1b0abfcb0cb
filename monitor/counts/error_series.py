"""A regression's errors by bucket of time, which show whether large ones come together."""

from dataclasses import dataclass

import numpy as np

from monitor.counts.model_queries import Strata
from monitor.counts.query import Array, CountQuery
from monitor.counts.requests import Answers, CountsRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import Grid

SQUARE_OF = {"error": "error2", "error2": "error4"}  # each loss's sum, and that of its squares


def loss_sums(scope: Scope) -> dict[str, str]:
    """The SQL of each loss and of its square, by name."""
    sums = dict(scope.queries.outcomes(None, Strata()).sums)
    return {name: sums[name] for name in ("error", "error2", "error4")}


@dataclass(frozen=True)
class ErrorSeriesRequest(CountsRequest):
    """The labelled rows and their losses, in the buckets of the model's own timeline."""

    grid: Grid

    @classmethod
    def of(cls, scope: Scope) -> "ErrorSeriesRequest":
        grid = scope.history.grid
        sums = loss_sums(scope)
        bucket = scope.queries.bucket_axis("t", grid.origin, grid.width)
        query = CountQuery((bucket,), tuple(sums.items()), where=f"{sums['error']} IS NOT NULL")
        return cls(query, scope.history.span, grid)

    def series(self, answers: Answers, loss: str) -> Array:
        """Of shape (3, buckets): the rows, the sum of their losses, and of the squares."""
        columns = answers[self].columns
        series = np.zeros((3, self.grid.length))
        totals = [columns["n"], columns[loss], columns[SQUARE_OF[loss]]]
        series[:, columns["bucket"] - self.grid.first] = totals
        return series
