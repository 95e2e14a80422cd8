"""A history's posterior and marginal likelihood, by adaptive importance sampling.

Ages are whole numbers, and a young history can look nothing like an old one, so each span of ages
adapts a proposal of its own. The spans then share the final points by their posterior mass.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import expit, logsumexp, softmax

from jhz.admixture import histories
from jhz.admixture.posterior import BATCH, Model, Sample, log_prior
from jhz.infer import importance
from jhz.infer.batch import mix_keys, unit_keys
from jhz.infer.importance import Proposal

MIN_ESS = 400
_MOST_ROUNDS = 40
_ADAPTING_ESS = 32
_FINAL_BATCHES = 12
_EXTENSIONS = 8
_NEGLIGIBLE = 15.0
"""A span whose log evidence is this far behind cannot change an answer."""

_draw = jax.jit(partial(importance.draw, n=BATCH, widen=1.2))
_refit = jax.jit(importance.refit)


class Weighted(NamedTuple):
    """A posterior as weighted points.

    Attributes:
        parameters: `[point]` values by name.
        weights: normalised.
        log_evidence: the log marginal likelihood.
        proposal: of the likeliest span of ages, in `posterior.LogDensity`'s coordinates.
    """

    parameters: dict[str, np.ndarray]
    weights: np.ndarray
    log_evidence: float
    proposal: Proposal

    @property
    def ess(self) -> float:
        return float(importance.effective_size(self.weights))  # type: ignore[arg-type]

    def draws(self, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """`n` equally weighted draws, in random order."""
        places = (rng.permutation(n) + rng.random()) / n
        index = np.searchsorted(np.cumsum(self.weights)[:-1], places)
        return {name: values[index] for name, values in self.parameters.items()}


def weigh(
    model: Model,
    history: str,
    sample: Sample,
    *,
    generations: int | None = None,
    seed: int = 0,
) -> Weighted:
    """Sample one history, in float64."""
    spans, prior = histories.age_spans(history, generations)
    sample = jax.device_put(sample)
    key = unit_keys(seed, np.array([histories.HISTORIES.index(history)]))
    salts = iter(range(2**31))

    def batch(proposal: Proposal, span: np.ndarray) -> tuple[np.ndarray, Any, np.ndarray]:
        x, log_proposal = jax.device_get(_draw(proposal, mix_keys(key, next(salts))[0]))
        named = histories.parameters(history, expit(x), span)
        log_weights = model.log_likelihoods(named, sample) + log_prior(x) - log_proposal
        return x, named, np.where(np.isnan(log_weights), -np.inf, log_weights)

    proposals, log_mass = [], np.log(prior)
    size = histories.dimension(history, model.drift)
    for index, span in enumerate(spans):
        proposal: Any = Proposal(np.zeros(size), np.eye(size) * np.pi / 3**0.5)  # type: ignore
        settled, tops = 0, []
        for _ in range(_MOST_ROUNDS):
            x, _, log_weights = batch(proposal, span)
            weights, tempered = _temper(log_weights)
            proposal = _refit(proposal, x, weights)
            settled += not tempered
            tops.append(logsumexp(log_weights) - np.log(BATCH))
            stalled = len(tops) > 10 and max(tops[-5:]) < max(tops[:-5]) + 0.5
            if settled == 2 or stalled:
                break
        proposals.append(proposal)
        log_mass[index] += tops[-1]

    parts: list[list[tuple[Any, np.ndarray]]] = [[] for _ in spans]
    for _ in range(_EXTENSIONS):
        behind = log_mass < log_mass.max() - _NEGLIGIBLE
        batches = np.ceil(softmax(log_mass) * _FINAL_BATCHES) * ~behind
        for index in np.repeat(np.arange(len(spans)), batches.astype(int)).tolist():
            parts[index].append(batch(proposals[index], spans[index])[1:])
        pooled = [
            (index, named, values + np.log(prior[index] / (BATCH * len(part))))
            for index, part in enumerate(parts)
            for named, values in part
        ]
        for index in {index for index, _, _ in pooled}:
            log_mass[index] = logsumexp([values for i, _, values in pooled if i == index])
        log_weights = np.concatenate([values for _, _, values in pooled])
        result = Weighted(
            jax.tree.map(lambda *values: np.concatenate(values), *(p[1] for p in pooled)),
            softmax(log_weights),
            float(logsumexp(log_weights)),
            proposals[log_mass.argmax()],
        )
        if result.ess >= 2 * MIN_ESS:
            break
    order = list(pooled[0][1])  # JAX sorts the keys of a dictionary.
    return result._replace(parameters={name: result.parameters[name] for name in order})


def _temper(log_weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Normalised weights, flattened until enough points count, and whether that was needed."""
    powers = 0.7 ** np.arange(64)[:, None]
    weights = softmax(powers * log_weights, axis=1)
    enough = importance.effective_size(weights) >= _ADAPTING_ESS
    return weights[enough.argmax() if enough.any() else -1], not enough[0]
