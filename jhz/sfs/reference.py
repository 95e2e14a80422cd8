"""Xue and Hickerson's inference from a reference table: rejection ABC and random forests.

Each method answers a `[query, pair, class]` array of statistics with `[query, draw]` rows of the
table, which stand for the posterior. A query that is itself a row never draws that row.
"""

from collections.abc import Callable, Iterator

import numpy as np

from jhz import progress
from jhz.sfs.aggregate import Scaling, aggregate, statistics
from jhz.sfs.table import Table

MOST_ACCEPTED = 1500
TREES, TREE_ROWS, FOREST_ROWS = 100, 5000, 100_000
_FOREST_CELLS = 2**26


def accepted(rows: int) -> int:
    """How many rows ABC keeps: 1 in 200, from 100 to `MOST_ACCEPTED`."""
    return int(np.clip(rows // 200, 100, MOST_ACCEPTED))


def table_statistics(table: Table, rows: np.ndarray) -> np.ndarray:
    """Some rows as queries."""
    counts, sites = table.take(rows, "counts", "sites")
    return statistics(counts, sites, table.recipe.priors.calibrated)


def _runs(table: Table) -> Iterator[np.ndarray]:
    for _, (counts, sites) in table.chunks("counts", "sites"):
        yield statistics(counts, sites, table.recipe.priors.calibrated)


def hierarchical_abc(
    table: Table, queries: np.ndarray, own: np.ndarray, normalise: str
) -> np.ndarray:
    """The rows whose ajSFS is nearest. `own` is each query's row, or −1."""
    count = accepted(table.recipe.rows)
    return _nearest(lambda: map(aggregate, _runs(table)), aggregate(queries), own, count, normalise)


def single_abc(table: Table, pairs: np.ndarray, normalise: str) -> np.ndarray:
    """`[pair, draw, free]` shares from ABC on each of `[pair, class]` statistics alone.

    Every pair in the table counts as one draw from a single pair's prior.
    """
    n = table.recipe.pairs

    def runs() -> Iterator[np.ndarray]:
        return (run.reshape(-1, run.shape[-1]) for run in _runs(table))

    found = _nearest(runs, pairs, np.full(len(pairs), -1), accepted(table.recipe.rows), normalise)
    shares = table.take(found // n, "shares")[0]
    return np.take_along_axis(shares, (found % n)[..., None, None], 2)[:, :, 0].astype(float)


def _nearest(
    runs: Callable[[], Iterator[np.ndarray]],
    queries: np.ndarray,
    own: np.ndarray,
    count: int,
    normalise: str,
) -> np.ndarray:
    """The `count` nearest rows to each query by Euclidean distance, a run at a time."""
    scaling = Scaling.over(runs(), normalise)
    queries, start = scaling(queries), 0
    rows, scores = np.empty((len(queries), 0), np.int32), np.empty((len(queries), 0), np.float32)
    with progress.task("Searching the reference table"):
        for run in (scaling(plain) for plain in runs()):
            index = np.arange(start, start := start + len(run), dtype=np.int32)
            score = np.einsum("re,re->r", run, run) - 2 * queries @ run.T
            score[own[:, None] == index] = np.inf
            scores = np.hstack([scores, score])
            rows = np.hstack([rows, np.broadcast_to(index, score.shape)])
            if scores.shape[1] > count:
                best = np.argpartition(scores, count)[:, :count]
                rows = np.take_along_axis(rows, best, 1)
                scores = np.take_along_axis(scores, best, 1)
    return np.sort(rows)


def random_forest(
    table: Table, queries: np.ndarray, own: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows that share a query's leaves, in a forest that regresses ζ on the ajSFS.

    Their mean is the forest's prediction, and their spread gives an interval, as in a quantile
    regression forest (Meinshausen 2006). Rows that are queries are not trained on.
    """
    from sklearn.ensemble import RandomForestRegressor

    most = min(table.recipe.rows, FOREST_ROWS, _FOREST_CELLS // queries[0].size)
    rows = np.setdiff1d(np.arange(most), own)
    features = aggregate(table_statistics(table, rows))
    forest = RandomForestRegressor(
        TREES,
        max_features=1 / 3,
        min_samples_leaf=5,
        max_samples=min(TREE_ROWS, len(rows)),
        n_jobs=-1,
        random_state=int(rng.integers(2**32)),
    )
    with progress.task("Growing the forest"):
        forest.fit(features, (table.take(rows, "member")[0] > 0).mean(1))
    leaves, reached = forest.apply(features), forest.apply(aggregate(queries))
    found = np.empty((len(queries), draws), int)
    for tree in range(TREES):
        order = np.argsort(leaves[:, tree], kind="stable")
        first, last = np.searchsorted(leaves[order, tree], [reached[:, tree], reached[:, tree] + 1])
        places = rng.integers(first[:, None], last[:, None], found[:, tree::TREES].shape)
        leaf_rows = order[places]
        found[:, tree::TREES] = rows[leaf_rows]
    return found
