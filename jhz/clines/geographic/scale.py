"""The standard transect, from −½ to ½, on which every model is fitted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jhz.results import estimate


@dataclass(frozen=True)
class Scale:
    """A change of origin, unit and direction, and the sites' order along the result.

    The direction follows from the data, so a transect measured backwards gives the same problem.
    """

    middle: float
    length: float
    sign: int
    order: np.ndarray
    x: np.ndarray

    @classmethod
    def of(cls, distance: np.ndarray, *tiebreaks: np.ndarray) -> Self:
        """For sites at `distance`. `[site]` totals of the data orient a symmetric layout."""
        middle, length = (distance.max() + distance.min()) / 2, np.ptp(distance)
        x = np.round((distance - middle) / length * 2**22) / 2**22
        leans = [
            (x**power) @ w / (abs(w).sum() + 1) for w in (1 + 0 * x, *tiebreaks) for power in (1, 3)
        ]
        sign = next((int(np.sign(lean)) for lean in leans if abs(lean) > 1e-6), 1)
        order = np.lexsort((*tiebreaks, sign * x))
        return cls(float(middle), float(length), sign, order, (sign * x[order]).astype(np.float32))

    def place(self, x: Any) -> np.ndarray:
        """Standard positions in the user's distances."""
        return self.middle + self.shift(x)

    def shift(self, x: Any) -> np.ndarray:
        """Standard differences of position in the user's distances."""
        return self.sign * self.length * np.asarray(x, float)

    def span(self, log_width: Any) -> np.ndarray:
        """Logarithms of standard widths as the user's widths."""
        return self.length * np.exp(np.asarray(log_width, float))

    def sides(self, left: Any, right: Any) -> tuple[Any, Any]:
        """What belongs to the standard left and right, as the user's left and right."""
        return (left, right) if self.sign > 0 else (right, left)


def crowding(x: np.ndarray) -> float:
    """How far, as a logarithm, a cluster of sites resolves narrower clines than even ones could.

    People who sample a narrow zone often add distant references, which must not set the scale.
    """
    places = np.unique(x)
    k = max(2, len(places) // 3)
    spans = places[k:] - places[:-k]
    return max(0.0, float(np.log(0.15 / np.min(spans, initial=1))))


def interval(name: str, quantiles: np.ndarray) -> dict[str, Any]:
    """`estimate`, for quantiles whose ends a change of direction may have swapped."""
    ends = np.sort(quantiles[..., 1:], axis=-1)
    return estimate(name, np.concatenate([quantiles[..., :1], ends], axis=-1))


def with_blanks(x: np.ndarray, *data: np.ndarray) -> list[np.ndarray]:
    """Distances and `[..., site]` data, with blank sites so that few shapes need compiling."""
    extra = next(size for size in (32, 256, 2048) if size >= len(x)) - len(x)
    blank = [np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, extra)]) for array in data]
    return [array.astype(np.float32) for array in (np.r_[x, [np.nan] * extra], *blank)]
