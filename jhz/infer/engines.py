"""Choose an engine by name, and run NumPyro models on any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import RLock
from typing import Any

import jax
import numpy as np

from jhz.checkpoint import Piece
from jhz.infer.batch import map_pieces
from jhz.infer.diagnostics import Draws
from jhz.infer.target import LogDensity, Target

METHODS = ("fast", "nuts", "vi")
CHAINS, DRAWS = 4, 500
TRACING = RLock()
"""Held while a NumPyro model runs, since all threads share NumPyro's stack of handlers."""
Sites = tuple[tuple[str, tuple[int, ...]], ...]
"""The name and unconstrained shape of each latent site, in the order of the flat vector."""


def run(method: str, target: Target, *, chunk: int, **nuts_options: Any) -> Draws:
    """`CHAINS` × `DRAWS` draws for each unit, by "nuts" or "vi"."""
    job = partial(_run, method, jax.config.jax_enable_x64, chunk=chunk, **nuts_options)
    n_units, size = len(target.mean), 8 * chunk
    parts = (target.units(np.s_[start : start + size]) for start in range(0, n_units, size))
    found = map_pieces(job, parts, n_units, "Sampling" if n_units > size else None)
    each = (found["each_rhat"], found["each_ess"]) if "each_rhat" in found else None
    return Draws(*(found[name] for name in Draws._fields[:-1]), each=each)  # type: ignore[misc]


def _run(method: str, x64: bool, target: Target, *, chunk: int, **nuts_options: Any) -> Piece:
    from jhz.infer import nuts, vi

    with jax.enable_x64(x64):
        if method == "vi":
            result = vi.approximate(target, chains=CHAINS, draws=DRAWS, chunk=chunk)
        else:
            result = nuts.sample(target, chains=CHAINS, draws=DRAWS, chunk=chunk, **nuts_options)
    piece = result._asdict()
    each = piece.pop("each") or ()
    return piece | dict(zip(("each_rhat", "each_ess"), each, strict=False))


def unpack(x: Any, sites: Sites) -> dict[str, Any]:
    """Cut the last axis of `x` into the sites."""
    parts, start = {}, 0
    for name, shape in sites:
        size = int(np.prod(shape))
        parts[name] = x[..., start : start + size].reshape(x.shape[:-1] + shape)
        start += size
    return parts


def model_density(model: Callable[..., None], sites: Sites) -> LogDensity:
    """The log density of a model, whose keyword arguments are a target's `data` and `shared`."""
    return _Density(model, sites)


@dataclass(frozen=True)
class _Density:
    """Equal ones share compiled code, and unlike a closure it can be sent to a worker."""

    model: Callable[..., None]
    sites: Sites

    def __call__(self, x: jax.Array, data: Any, shared: Any) -> jax.Array:
        from numpyro import validation_enabled
        from numpyro.infer.util import potential_energy

        with TRACING, validation_enabled(False):
            return -potential_energy(self.model, (), data | (shared or {}), unpack(x, self.sites))


def as_chains(draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle stratified `[unit, draw, ...]` draws into `[unit, chain, draw, ...]`."""
    order = rng.permuted(np.tile(np.arange(draws.shape[1]), (len(draws), 1)), axis=1)
    return draws[np.arange(len(draws))[:, None, None], order.reshape(len(draws), CHAINS, -1)]


def diagnostics(result: Draws, prefix: str = "") -> dict[str, np.ndarray]:
    """Columns for a table of the units."""
    return {
        prefix + name: getattr(result, name) for name in ("rhat", "ess", "divergences", "converged")
    }
