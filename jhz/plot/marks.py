"""Points, intervals and curves that stay legible, quick and small however many there are."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from scipy.special import betaincinv

from jhz.plot.style import BLUE, DARK, LIGHT, SKY, log_ticks

MOST_VECTORS = 1500
"""A layer with more marks than this is stored as pixels."""
CROWDED = 20_000
"""Past this many points, a cloud shows only its outline, and a density is drawn instead."""
_CELLS_AN_INCH = 120
_BLOCK = 2**16
_EVEN_AREAS = dict.fromkeys("^v<>PX", 1.25) | {"s": 0.9, "D": 0.85}


def points(ax: Axes, x: Any, y: Any, color: str, marker: str = "o", **options: Any) -> Any:
    """Draw points. Of very many, one stands for all that share its place, so set limits first."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if len(x) > CROWDED:
        cell, shape = _cells(ax, x, y, np.array(ax.bbox.size) / ax.figure.dpi * _CELLS_AN_INCH)
        holder = np.full(shape.prod() + 1, -1)
        holder[cell] = np.arange(len(x), dtype=np.int32)
        kept = holder[:-1][holder[:-1] >= 0]
        x, y = x[kept], y[kept]
    look: dict[str, Any] = {
        "markersize": 3,
        "markeredgewidth": 0,
        "rasterized": len(x) > MOST_VECTORS,
    } | options
    look["markersize"] *= _EVEN_AREAS.get(marker, 1)
    return ax.plot(x, y, linestyle="none", marker=marker, color=color, **look)[0]


def point_size(count: int) -> float:
    """In points, for a cloud of this many."""
    return float(np.interp(np.log10(max(count, 1)), [1.5, 3, 5], [4, 2.6, 1.3]))


def density(ax: Axes, x: Any, y: Any, unit: str) -> None:
    """Shade each small square by how many points it holds. Set limits first."""
    cell, shape = _cells(ax, np.asarray(x, float), np.asarray(y, float), np.array([90, 90]))
    counts = np.bincount(cell, minlength=shape.prod() + 1)[:-1].reshape(shape).T
    edges = np.linspace(0, 1, len(counts) + 1)
    mesh = ax.pcolormesh(
        edges,
        edges,
        np.ma.masked_equal(counts, 0),
        cmap=LinearSegmentedColormap.from_list("density", ["#D4D4D4", SKY, BLUE]),
        norm=LogNorm(1, max(float(counts.max()), 10)),
        transform=ax.transAxes,
        rasterized=True,
    )
    bar = ax.figure.colorbar(mesh, ax=ax, label=f"{unit} in a square", shrink=0.7, aspect=25)
    log_ticks(bar.ax.yaxis)


def _cells(ax: Axes, x: np.ndarray, y: np.ndarray, shape: np.ndarray) -> tuple[Any, np.ndarray]:
    """Each point's cell in a grid over the axes. Points outside share one past the last."""
    shape = np.ceil(shape).astype(int)
    if len(x) > _BLOCK:  # To bound the temporary arrays.
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(x), _BLOCK))
        return np.concatenate([_cells(ax, x[rows], y[rows], shape)[0] for rows in blocks]), shape
    places = []
    for values, axis, size in zip((x, y), (ax.xaxis, ax.yaxis), shape, strict=True):
        scale = axis.get_transform().transform
        low, high = scale(np.array(axis.get_view_interval()))
        places.append((scale(values) - low) * (size / (high - low)))
    i, j = places
    inside = (i >= 0) & (i < shape[0]) & (j >= 0) & (j < shape[1])
    return np.where(inside, np.floor(i) * shape[1] + np.floor(j), shape.prod()).astype(
        np.int32
    ), shape


def bars(ax: Axes, x: Any, y: Any, color: str = LIGHT, **options: Any) -> Any:
    """Straight lines, such as intervals. One of `x` and `y` is a pair of ends."""
    ends = [value if isinstance(value, tuple) else (value, value) for value in (x, y)]
    xs, ys = (np.c_[first, last, np.full(len(first), np.nan)].ravel() for first, last in ends)
    look: dict[str, Any] = {
        "linewidth": 0.6,
        "zorder": 1,
        "rasterized": len(xs) > 3 * MOST_VECTORS,
    } | options
    return ax.plot(xs, ys, color=color, solid_capstyle="butt", **look)[0]


def crosses(ax: Axes, table: Any, x: str, y: str, color: str = LIGHT, **options: Any) -> Any:
    """The intervals of two columns of a table."""
    bars(ax, (table[f"{x}_lo"], table[f"{x}_hi"]), table[y], color, **options)
    return bars(ax, table[x], (table[f"{y}_lo"], table[f"{y}_hi"]), color, **options)


def curves(ax: Axes, x: np.ndarray, y: np.ndarray, color: str, **options: Any) -> Any:
    """Draw `[curve, x]` values, fainter the more there are. Returns a mark for the legend."""
    alpha = float(np.clip(5 / max(len(y), 1) ** 0.6, 0.15, 0.9))
    look: dict[str, Any] = {"linewidth": 0.7, "zorder": 2} | options
    lines: Any = np.stack(np.broadcast_arrays(x, y), -1)
    ax.add_collection(
        LineCollection(lines, colors=color, alpha=alpha, rasterized=len(y) > 150, **look)
    )
    return ax.plot([], [], color=color, **look)[0]


def frequencies(ax: Axes, x: np.ndarray, count: np.ndarray, n: np.ndarray, level: float) -> Any:
    """Observed frequencies, with Jeffreys intervals that reach 0 or 1 where the frequency does."""
    x, count, n = (np.asarray(values, float)[n > 0] for values in (x, count, n))
    p = count / n
    low, high = (betaincinv(count + 0.5, n - count + 0.5, (1 + s * level) / 2) for s in (-1, 1))
    return means(ax, x, p, np.minimum(low, p), np.maximum(high, p))


def means(ax: Axes, x: Any, mean: Any, low: Any, high: Any) -> Any:
    """Observed values with their intervals."""
    line = bars(ax, x, (low, high), DARK, zorder=4)
    look: dict[str, Any] = {"markerfacecolor": "white", "markeredgewidth": 0.8, "zorder": 5}
    return line, points(ax, x, mean, "black", markersize=point_size(len(x)), **look)


def some(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` indexes, at random but always the same."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def counted(shown: int, count: int) -> str:
    """For a legend: how many there are, and how many are drawn if that is fewer."""
    return f"{count:,}" if shown >= count else f"{shown:,} of {count:,}"
