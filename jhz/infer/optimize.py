"""L-BFGS minimisation that runs under `jit` and `vmap` and says whether it converged.

Directions come from optax. The line search shares the outer loop, so that each turn evaluates
the function once: it is compiled once, and vmapped problems never wait on each other's searches.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

_DIRECTIONS = optax.scale_by_lbfgs(memory_size=10)
_MOST_TRIALS = 20
_CALM_STEPS = 3
UNOPTIMISED = {"xla_backend_optimization_level": 0}
"""`compiler_options` for a kernel whose calls all take less time than optimising it would."""


class Minimum(NamedTuple):
    """Where a search ended.

    Attributes:
        x: the best point found, shaped like the start.
        value: the function there; not finite if it was not at the start.
        gradient: its gradient there, shaped like the start.
        evaluations: how many times the function and its gradient were computed.
        converged: whether the value had settled, rather than the search failing or running out.
    """

    x: Any
    value: Array
    gradient: Any
    evaluations: Array
    converged: Array


def minimize(
    function: Callable[[Any], Array],
    start: Any,
    *,
    tolerance: float = 0.0,
    max_evaluations: int = 500,
    max_move: float = jnp.inf,
) -> Minimum:
    """Find a local minimum of a smooth function, in the precision of `start`.

    Args:
        function: maps a pytree like `start` to a scalar. It may be NaN or infinite where it is
            undefined; the search backs away from there.
        start: a pytree of floating-point arrays, best scaled so that 1 is a large change.
        tolerance: the search has converged once the gain, both made and expected, stays below
            this for three steps. It is in the function's units, and never less than rounding
            error: 2e-5 in float32 and 4e-11 in float64, or more where the value is large.
        max_evaluations: where to give up.
        max_move: the most that any coordinate may change in a step.
    """
    flat, unravel = ravel_pytree(start)
    evaluate = jax.value_and_grad(lambda x: function(unravel(x)))
    search = jax.lax.while_loop(
        lambda search: ~search.done & (search.evaluations < max_evaluations),
        lambda search: _advance(search, *evaluate(search.trial), tolerance, max_move),
        _begin(flat),
    )
    return _minimum(search, unravel)


def minimize_stepwise(
    value_and_gradient: Callable[[Array], tuple[Any, Any]],
    start: ArrayLike,
    *,
    tolerance: float = 0.0,
    max_evaluations: int = 500,
    max_move: float = jnp.inf,
    calm_steps: int = _CALM_STEPS,
) -> Minimum:
    """`minimize` over a vector, looping in Python, for a function that JAX cannot trace.

    `calm_steps` is how many steps in a row must stay within `tolerance`. Fewer than three suit
    a costly function in well-scaled coordinates.
    """
    search = _begin_alone(jnp.asarray(start))
    while not search.done and int(search.evaluations) < max_evaluations:
        value, gradient = value_and_gradient(search.trial)
        search = _advance_alone(search, value, gradient, tolerance, max_move, calm_steps)
    return _minimum(search, lambda x: x)


class _Search(NamedTuple):
    x: Array
    value: Array
    gradient: Array
    memory: Any
    direction: Array
    trial: Array  # x + step * direction, the next point to evaluate
    step: Array
    too_short: Array  # the bracket on the step
    too_long: Array
    trials: Array  # along this direction
    calm: Array  # steps in a row that gained nothing
    evaluations: Array
    converged: Array
    done: Array


def _minimum(search: _Search, unravel: Callable[[Array], Any]) -> Minimum:
    x, gradient = unravel(search.x), unravel(search.gradient)
    return Minimum(x, search.value, gradient, search.evaluations, search.converged)


def _choose(condition: Array | bool, yes: Any, no: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b).astype(b.dtype), yes, no)


def _blank_memory(x: Array) -> Any:
    def like_x(leaf: Array) -> Array:
        return leaf.astype(x.dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf

    return jax.tree.map(like_x, _DIRECTIONS.init(x))


def _begin(x: Array) -> _Search:
    zero, count, no = jnp.zeros((), x.dtype), jnp.zeros((), jnp.int32), jnp.zeros((), bool)
    still = jnp.zeros(x.shape, x.dtype)
    return _Search(
        x + still, zero + jnp.inf, still, _blank_memory(x), still, x + still,
        zero, zero, zero, count, count, count, no, no,
    )  # fmt: skip


@jax.jit
def _advance(
    search: _Search,
    value: Array,
    gradient: Array,
    tolerance: float,
    max_move: float,
    calm_steps: int = _CALM_STEPS,
) -> _Search:
    """Take the function at the trial point, and name the next one."""
    first = search.evaluations == 0
    finite = jnp.isfinite(value) & jnp.isfinite(gradient).all()
    # A value near zero may be a sum of large terms, so rounding error is given a floor.
    eps = jnp.finfo(search.x.dtype).eps
    rounding = 4 * eps * jnp.abs(jnp.where(first, value, search.value)) + eps ** (2 / 3)
    negligible = jnp.maximum(tolerance, rounding)
    slope, new_slope = search.gradient @ search.direction, gradient @ search.direction
    gain = search.value - value

    # The weak Wolfe conditions. Where rounding hides the gain, the slope stands in for it.
    hidden = (jnp.abs(gain) <= rounding) & (new_slope <= -0.8 * slope)
    lower = finite & ((gain >= -1e-4 * search.step * slope) | hidden)
    longest = max_move / jnp.abs(search.direction).max()
    last_trial = search.trials >= _MOST_TRIALS
    far_enough = (new_slope >= 0.9 * slope) | (search.step >= 0.99 * longest) | last_trial
    accept = jnp.where(first, finite, lower & far_enough)

    too_short = jnp.where(lower, search.step, search.too_short)
    too_long = jnp.where(lower, search.too_long, search.step)
    parabola = jnp.nan_to_num(0.5 * slope * search.step / (slope * search.step + gain), nan=0.1)
    shorter = jnp.where(too_short > 0, 0.5, jnp.clip(parabola, 0.1, 0.5))
    step = jnp.where(
        jnp.isinf(too_long),
        jnp.minimum(4 * search.step, longest),
        too_short + shorter * (too_long - too_short),
    )
    retry = search._replace(
        step=step,
        too_short=too_short,
        too_long=too_long,
        trials=search.trials + 1,
        converged=last_trial & (-slope <= 100 * negligible),
        done=last_trial | first,
    )

    # A step without positive curvature would spoil the inverse Hessian, so it starts afresh.
    memory = _choose(new_slope > slope, search.memory, _blank_memory(search.x))
    uphill, memory = _DIRECTIONS.update(gradient, memory, search.trial)
    expected = 0.5 * gradient @ uphill
    calm = jnp.where((gain <= negligible) & (expected <= negligible), search.calm + 1, 0)
    converged = (calm >= calm_steps) | (gradient == 0).all()
    moved = search._replace(
        x=search.trial,
        value=value,
        gradient=gradient,
        memory=memory,
        direction=-uphill,
        step=jnp.minimum(1, max_move / jnp.abs(uphill).max()),
        too_short=jnp.zeros(()),
        too_long=jnp.array(jnp.inf),
        trials=jnp.array(0),
        calm=calm,
        converged=converged,
        done=converged,
    )

    search = _choose(accept, moved, _choose(True, retry, search))
    return search._replace(
        trial=search.x + search.step * search.direction, evaluations=search.evaluations + 1
    )


_begin_alone, _advance_alone = (
    jax.jit(function, compiler_options=UNOPTIMISED) for function in (_begin, _advance)
)
