"""A model's penalised likelihood on a genome of any size, from kernels of one fixed shape."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import call
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jhz.coalhmm.likelihood import piece_log_likelihoods
from jhz.coalhmm.model import HMM, from_joint, joint_coalescence
from jhz.coalhmm.runs import PIECES, Runs, encode, lay_out
from jhz.coalhmm.space import Model, rate_parameters
from jhz.infer.batch import compiled, threaded
from jhz.infer.optimize import UNOPTIMISED, minimize_stepwise
from jhz.io.alignment import Contig

_STEPS, _WARMUP = 512, 64


class Genome(NamedTuple):
    """Equal chunks of events, each of which one call of the kernel takes."""

    chunks: list[Runs]
    events: int
    keep_adjacent: bool

    @classmethod
    def of(cls, contigs: Sequence[Contig], keep_adjacent: bool) -> "Genome":
        stream = encode(contigs, keep_adjacent)
        events = len(stream.then)
        count = -(-events // (PIECES * _STEPS))
        count += count == 3  # So that two cores share them evenly.
        steps = -(-events // (PIECES * count))
        starts = range(0, events, PIECES * steps)
        return cls(
            [lay_out(stream, i, steps, PIECES, _WARMUP, pad_to=_STEPS) for i in starts],
            events,
            keep_adjacent,
        )

    @property
    def masked(self) -> bool:
        return any(chunk.masked is not None for chunk in self.chunks)

    def sample(self, most: int) -> "Genome":
        """At most so many chunks, evenly spread."""
        total = len(self.chunks)
        if total <= most:
            return self
        chosen = ((np.arange(most) + 0.5) * total / most).astype(int)
        return self._replace(
            chunks=[self.chunks[i] for i in chosen], events=self.events * most // total
        )

    def thinned(self) -> "Genome":
        """As much as a search of many steps can afford: all of a small genome."""
        return self.sample(max(15, len(self.chunks) // 32))


@partial(jax.jit, static_argnums=0, compiler_options=UNOPTIMISED)
def _coalescent(model: Model, x: jax.Array) -> Any:
    def build(x: jax.Array) -> Any:
        result = joint_coalescence(model.parameters(x), model.intervals)
        return result, result

    return jax.jacfwd(build, has_aux=True)(x)


@partial(compiled, static_argnums=0)
def _chunk(classes: int, jacobian: Any, coalescent: Any, rates: Any, runs: Runs) -> Any:
    def total(coalescent: Any, rates: Any) -> Any:
        sd, length = rate_parameters(rates).values() if len(rates) else (None, None)
        pieces = piece_log_likelihoods(
            from_joint(coalescent[0], coalescent[1], sd, length, classes), runs
        )
        return pieces.sum(), pieces

    ((joint, times), rates), pieces = jax.grad(total, (0, 1), has_aux=True)(coalescent, rates)
    return pieces, jnp.append(jnp.tensordot(joint, jacobian[0]) + times @ jacobian[1], rates)


def _shared_stage(model: Model, x: np.ndarray) -> Any:
    """What no chunk and no mutation rate bears on, with its Jacobian."""
    return _coalescent(replace(model, rates=False, rate_classes=0), x[: len(x) - 2 * model.rates])


def evaluate(model: Model, x: np.ndarray, genome: Genome) -> tuple[np.ndarray, np.ndarray]:
    """Log likelihoods `[chunk, piece]`, and their gradients `[chunk, coordinate]`."""
    rates = x[-2:] if model.rates else x[:0]
    kernel = partial(_chunk, model.rate_classes, *_shared_stage(model, x), rates)
    pieces, gradients = zip(*at_once(kernel, genome.chunks), strict=True)
    return np.array(pieces), np.array(gradients)


def at_once[T](function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
    """`threaded` for a few long calls, without leaving cores idle during the first."""
    if len(items) == 1:
        return threaded(function, items)
    calls: list[Callable[[], Any]] = [tuple, *(partial(function, item) for item in items)]
    return islice(threaded(call, calls), 1, None)


class Curvature(NamedTuple):
    """How the log likelihood bends around a point.

    Attributes:
        observed: `[coordinate, coordinate]`, the negative Hessian per event.
        scores: `[piece, coordinate]`, the gradients of consecutive pieces.
        information: the mean of `observed` and the scores' variance. It is a safer guide for a
            step, since either may by chance be near zero in a direction that the data barely fix.
    """

    observed: np.ndarray
    scores: np.ndarray
    information: np.ndarray


def curvature(model: Model, x: np.ndarray, genome: Genome) -> Curvature:
    """By differences of exact gradients. A direction that curves the wrong way counts as flat."""
    step = 2e-5
    pieces, gradients = evaluate(model, x, genome)
    moved = [evaluate(model, x + offset, genome) for offset in step * np.eye(len(x))]
    hessian = np.array([(gradients - other).sum(0) for _, other in moved]) / step
    scores = np.array([(other - pieces).ravel() for other, _ in moved]).T / step
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    observed = vectors * np.maximum(values, 0) @ vectors.T / genome.events
    variance = np.cov(scores.T) * len(scores) / genome.events
    return Curvature(observed, scores, (observed + variance) / 2)


def precision(information: np.ndarray, events: int, sd: np.ndarray) -> np.ndarray:
    """The negative Hessian of the log likelihood of so many events, plus a prior of these SDs."""
    return information * events + np.diag(sd**-2)


class Optimum(NamedTuple):
    """A local maximum of the penalised likelihood; `gradients` are each chunk's, unpenalised."""

    model: Model
    x: np.ndarray
    log_likelihood: float
    penalised: float
    gradients: np.ndarray
    evaluations: int
    converged: bool

    @property
    def aic(self) -> float:
        return 2 * len(self.x) - 2 * self.log_likelihood

    @property
    def coordinates(self) -> dict[str, float]:
        return dict(zip(self.model.coordinates, self.x, strict=True))


def fitted_hmm(optimum: Optimum) -> HMM:
    """`Model.hmm` at the optimum, from the code that is already compiled."""
    model, history = optimum.model, optimum.model.parameters(optimum.x)
    coalescent = _shared_stage(model, optimum.x)[1]
    build = jax.jit(from_joint, static_argnums=4)
    return build(*coalescent, history.rate_sd, history.rate_length, model.rate_classes)


def guessed_information(model: Model) -> np.ndarray:
    """Roughly that in one event, where nothing better is known."""
    guess = {"mean_time": 0.5, "depth": 0.01, "recombination": 0.01}
    return np.diag([guess.get(name, 0.002) for name in model.coordinates])


def maximize(
    model: Model,
    start: np.ndarray,
    genome: Genome,
    information: np.ndarray | None = None,
    tolerance: float = 0.01,
    hold_rates: bool = False,
    prior: tuple[np.ndarray, np.ndarray] | None = None,
) -> Optimum:
    """L-BFGS. Given the `information` in one event, it begins with a Newton step.

    `hold_rates` keeps the variation of the mutation rate as it is at the start. `prior` replaces
    the model's means and SDs.
    """
    informed = information is not None
    if information is None:
        information = guessed_information(model)
    free = len(start) - 2 * (hold_rates and model.rates)
    mean, sd = prior or model.prior
    hessian = precision(information, genome.events, sd)[:free, :free]
    scale = np.eye(len(start), free) @ np.linalg.cholesky(np.linalg.inv(hessian))
    best = Optimum(model, start, np.nan, -np.inf, np.zeros((0, len(start))), 0, False)

    def loss(x: np.ndarray) -> tuple[np.float64, np.ndarray]:
        nonlocal best
        distance = (x - mean) / sd
        if not np.array_equal(x, model.clip(x)):
            return np.float64(np.nan), np.zeros(len(x))
        pieces, gradients = evaluate(model, x, genome)
        value = pieces.sum() - distance @ distance / 2
        if value > best.penalised and np.isfinite(gradients).all():
            best = Optimum(model, x, float(pieces.sum()), float(value), gradients, 0, False)
        return -value, distance / sd - gradients.sum(0)

    first = loss(start)
    if informed:  # The first step of L-BFGS is at most 1 long.
        scale *= max(1.0, float(np.linalg.norm(first[1] @ scale)))

    def whitened(z: Any) -> tuple[np.float64, np.ndarray]:
        z = np.asarray(z)
        value, gradient = loss(start + scale @ z) if z.any() else first
        return value, gradient @ scale

    found = minimize_stepwise(
        whitened,
        jax.device_put(np.zeros(free)),
        tolerance=tolerance,
        max_evaluations=200,
        calm_steps=1 if informed else 2,
    )
    return best._replace(evaluations=int(found.evaluations), converged=bool(found.converged))
