"""The histories that are compared, and their priors.

Each prior is a map from the unit cube, so that every engine samples independent uniform numbers.
The maps take NumPy or JAX arrays.
"""

from itertools import pairwise
from typing import Any

import numpy as np

HISTORIES = ("constant", "pulse", "two-stage")
_DIMENSIONS = {"constant": 2, "pulse": 2, "two-stage": 5}
_AGE_BOUNDS = (1, 2, 3, 4, 5, 7, 11, 101)
"""Ages are log-uniform from 1 to 100 generations. Each span between two bounds is fitted alone."""
_CONCENTRATIONS = (1.0, 1e5)


def dimension(history: str, drift: bool) -> int:
    """How many uniform numbers `parameters` takes."""
    return _DIMENSIONS[history] + drift


def age_spans(history: str, generations: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """`[span, 2]` ranges of age that exclude their ends, and the prior probability of each."""
    if generations is not None or history == "constant":
        age = generations or 1
        return np.array([[age, age + 0.5]]), np.ones(1)
    widths = np.diff(np.log(_AGE_BOUNDS))
    return np.array(list(pairwise(_AGE_BOUNDS)), float), widths / widths.sum()


def parameters(history: str, cube: Any, span: Any) -> dict[str, Any]:
    """Named parameters from `[dimension, ...]` uniform numbers and a range of ages.

    Contributions are Dirichlet(1, 1, 1). A last number beyond those that the history needs sets
    the Dirichlet–multinomial's concentration.
    """
    if history == "pulse":
        named = {"a0": cube[0], "b0": 1 - cube[0]}
    else:
        named = _contributions(cube[0], cube[1])
    if history == "two-stage":
        named |= _contributions(cube[2], cube[3], "_early")
    if history != "constant":
        named["generations"] = _log_uniform(cube[_DIMENSIONS[history] - 1], *span) // 1
    if len(cube) > _DIMENSIONS[history]:
        named["concentration"] = _log_uniform(cube[-1], *_CONCENTRATIONS)
    return named


def prior_draws(history: str, drift: bool, n: int, rng: np.random.Generator) -> dict[str, Any]:
    """`n` draws of each parameter from its prior."""
    cube = rng.random((dimension(history, drift), n))
    return parameters(history, cube, (_AGE_BOUNDS[0], _AGE_BOUNDS[-1]))


def stages(named: dict[str, Any]) -> tuple[Any, Any]:
    """Any history as two stages: contributions `[..., 2, 3]` and generations `[..., 1]`.

    One shape lets one compiled likelihood serve them all.
    """
    first = named["a0" if "a0" in named else "a"]
    xp, zero = first.__array_namespace__(), 0 * first
    if "a0" in named:
        rows = [[first, named["b0"], zero], [zero, zero, zero + 1]]
    else:
        rows = [[named.get(f"{x}_early", named[x]) for x in "abh"], [named[x] for x in "abh"]]
    contributions = xp.stack([xp.stack(row, axis=-1) for row in rows], axis=-2)
    return contributions, named.get("generations", zero)[..., None]


def _contributions(share: Any, square: Any, suffix: str = "") -> dict[str, Any]:
    inflow = square**0.5
    values = {"a": share * inflow, "b": (1 - share) * inflow, "h": 1 - inflow}
    return {name + suffix: value for name, value in values.items()}


def _log_uniform(u: Any, low: Any, high: Any) -> Any:
    return low * (high / low) ** (u * (1 - 1e-12))  # The top of the range is excluded.
