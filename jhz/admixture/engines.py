"""Posterior draws of one history by each method, with the evidence that they can be trusted."""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import expit

from jhz.admixture import histories
from jhz.admixture.evidence import MIN_ESS, Weighted
from jhz.admixture.posterior import LogDensity, Model, Sample
from jhz.infer.batch import unit_keys
from jhz.infer.target import Target

METHODS = ("fast", "nuts", "two-step")
_DRAWS = 4000
_TWO_STEP_DRAWS = 1000


class Fitted(NamedTuple):
    """`[chain, draw]` values by name, and diagnostics that include `converged`."""

    draws: dict[str, np.ndarray]
    diagnostics: dict[str, Any]


def by_importance(weighted: Weighted, rng: np.random.Generator) -> Fitted:
    draws = {name: values[None] for name, values in weighted.draws(_DRAWS, rng).items()}
    return Fitted(draws, {"ess": weighted.ess, "converged": weighted.ess >= MIN_ESS})


def by_nuts(
    model: Model, history: str, sample: Sample, generations: int | None, start: Weighted, seed: int
) -> Fitted:
    from jhz.infer import nuts

    span = histories.age_spans(history, generations)[0][0]
    mean, scale = (np.asarray(part)[None] for part in start.proposal)
    data = jax.tree.map(lambda array: np.asarray(array)[None], sample)
    target = Target(
        LogDensity(model, history), data, mean, scale, unit_keys(seed, np.zeros(1)), span
    )
    result = nuts.sample(target, warmup=100)
    cube = expit(np.moveaxis(result.values[0], -1, 0))
    diagnostics = {name: value[0] for name, value in result._asdict().items() if name != "values"}
    return Fitted(histories.parameters(history, cube, span), diagnostics)


def by_two_steps(model: Model, histogram: np.ndarray, rng: np.random.Generator) -> Fitted:
    from jhz.admixture.two_step import frequency_draws, nearest_contributions

    frequencies = frequency_draws(histogram, _TWO_STEP_DRAWS, rng)
    found, distances, converged = nearest_contributions(frequencies)
    diagnostics = {"total_variation": np.median(distances), "converged": converged.mean() >= 0.95}
    return Fitted(dict(zip("abh", found.T[:, None], strict=True)), diagnostics)
