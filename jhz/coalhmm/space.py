"""A model's free parameters, as unconstrained and nearly uncorrelated coordinates, with a prior."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jhz.coalhmm.likelihood import log_likelihood
from jhz.coalhmm.model import HMM, Parameters, build_hmm
from jhz.coalhmm.runs import Runs

# The mean and SD of each coordinate's normal prior.
_PRIOR = {
    "mean_time": (-6.0, 4.0),  # log mean coalescence time, which the divergence all but fixes
    "depth": (0.0, 2.5),  # log(split_time / theta)
    "recombination": (0.0, 2.5),  # log recombination_rate
    "flow_end": (0.0, 1.8),  # logit(flow_end_time / split_time), nearly uniform in the ratio
    "migrants": (0.0, 2.5),  # log 4Nm, the mean of the two directions' logs
    "asymmetry": (0.0, 1.5),  # ± log(migration_rate / migration_rate_reverse)
    "ancestor": (0.0, 1.5),  # log(theta / theta_ancestral)
    "rate_sd": (-1.0, 1.5),  # logit rate_sd
    "rate_length": (0.0, 1.2),  # logit of where log rate_length lies within its range
}
_FURTHEST = 4.5  # Prior SDs from the prior's mean.
# Shorter stretches hold too few differences to show a rate. With longer ones, the whole genome
# could sit in one class, whose rate would then trade freely against every time.
_SHORTEST, _LONGEST = 100, 20_000


@dataclass(frozen=True)
class Model:
    """Which parameters are free, and how finely time and rates are cut. It is hashable.

    Attributes:
        flow: whether a period of migration follows the split (`im`) or not (`i`).
        rates: whether the mutation rate varies along the sequence.
        ancestral: whether the ancestor has a size of its own.
        asymmetric: whether the two directions of migration differ.
    """

    flow: bool = False
    rates: bool = False
    ancestral: bool = False
    asymmetric: bool = False
    intervals: tuple[int, int] = (10, 10)
    rate_classes: int = 2

    @property
    def name(self) -> str:
        return "im" if self.flow else "i"

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x`."""
        present = {
            "flow_end": self.flow,
            "migrants": self.flow,
            "asymmetry": self.flow and self.asymmetric,
            "ancestor": self.ancestral,
            "rate_sd": self.rates,
            "rate_length": self.rates,
        }
        return [name for name in _PRIOR if present.get(name, True)]

    @property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and SD of the independent normal priors on `x`."""
        mean, sd = np.array([_PRIOR[name] for name in self.coordinates]).T
        return mean, sd

    def point(self, **coordinates: float) -> np.ndarray:
        """`x` from named coordinates; those left out are at the prior's mean."""
        return np.array([coordinates.get(name, _PRIOR[name][0]) for name in self.coordinates])

    def clip(self, x: np.ndarray) -> np.ndarray:
        """The nearest point at which the kernels keep their precision."""
        mean, sd = self.prior
        low, high = mean - _FURTHEST * sd, mean + _FURTHEST * sd
        return np.clip(x, low, high)

    def parameters(self, x: Any) -> Parameters:
        """The history at `x[..., coordinate]`, as NumPy arrays if `x` is one."""
        xp: Any = np if isinstance(x, np.ndarray) else jnp
        at = {name: xp.exp(x[..., i]) for i, name in enumerate(self.coordinates)}

        # Times are first in units of the ancestor's theta.
        split, size = at["depth"], at.get("ancestor", 1.0)
        mean = split + 0.5
        if self.flow:
            end, migration = split * at["flow_end"] / (1 + at["flow_end"]), at["migrants"] / size
            fast = 2 * migration + 1 / size + xp.sqrt(4 * migration**2 + 1 / size**2)
            slow = 4 * migration / size / fast
            mean = end
            for rate, other in ((slow, fast), (fast, slow)):
                lost = -xp.expm1(-rate * (split - end))
                mean = mean + other / (other - rate) * (lost / rate + (1 - lost) / 2)
        unit = at["mean_time"] / mean

        fields = {"theta_ancestral": unit} if self.ancestral else {}
        if self.flow:
            # Swapping the two rates leaves the likelihood alone, so the larger comes first.
            ratio = at.get("asymmetry", 1.0)
            skew = xp.sqrt(xp.maximum(ratio, 1 / ratio))
            fields |= {"flow_end_time": end * unit, "migration_rate": migration / unit * skew}
            if self.asymmetric:
                fields["migration_rate_reverse"] = migration / unit / skew
        if self.rates:
            fields |= rate_parameters(x)
        return Parameters(split * unit, size * unit, at["recombination"], **fields)

    def hmm(self, x: Array) -> HMM:
        """The HMM at `x[coordinate]`."""
        return build_hmm(self.parameters(jnp.asarray(x)), self.intervals, self.rate_classes)

    def log_density(self, x: Array, runs: Runs) -> Array:
        """The log posterior of `x`, up to a constant, for NumPyro or BlackJAX."""
        prior = jax.scipy.stats.norm.logpdf(x, *self.prior).sum()
        return prior + log_likelihood(self.hmm(x), runs)


def rate_parameters(x: Any) -> dict[str, Any]:
    """`rate_sd` and `rate_length`, from the last two coordinates."""
    exp: Any = np.exp if isinstance(x, np.ndarray) else jnp.exp
    sd, place = 1 / (1 + exp(-x[..., -2])), 1 / (1 + exp(-x[..., -1]))
    return {"rate_sd": sd, "rate_length": _SHORTEST * (_LONGEST / _SHORTEST) ** place}
