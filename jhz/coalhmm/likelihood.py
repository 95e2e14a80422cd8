"""The forward algorithm at one step for each difference or masked run. Pure JAX, in float64.

The chain is reversible, so the matrix for one equal site is similar to a symmetric one. In its
eigenbasis any number of equal sites is a product by powers of the eigenvalues, and a difference
is one fixed matrix, which many pieces of the sequence share in one matrix product.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jhz.coalhmm.model import HMM, require_float64
from jhz.coalhmm.runs import Runs


def log_likelihood(hmm: HMM, runs: Runs) -> Array:
    """The log probability of which callable sites differ; the bases themselves are not counted.

    It has exact reverse-mode gradients, and vmaps over either argument.
    """
    return piece_log_likelihoods(hmm, runs).sum()


def piece_log_likelihoods(hmm: HMM, runs: Runs) -> Array:
    """The terms `[piece]` of `log_likelihood`."""
    require_float64(*hmm)
    states, pieces = len(hmm.initial), runs.equal.shape[1]
    root, same = jnp.sqrt(hmm.initial), jnp.sqrt(1 - hmm.differ)

    # Both matrices are decomposed less the identity, which keeps small rates precise.
    leaving = hmm.transitions * (1 - jnp.eye(states))
    change = root[:, None] * (leaving - jnp.diag(leaving.sum(1))) / root
    values, basis = _eigh(same[:, None] * change * same - jnp.diag(hmm.differ))
    decay = jnp.log1p(values)

    def by_piece(vector: Array) -> Array:
        return jnp.broadcast_to(vector[:, None], (states, pieces))

    matrices: tuple[Array, ...]
    if runs.masked is None:
        matrices = (basis.T * (hmm.differ / same**2) @ basis * (1 + values),)
    else:
        mixing, free = _eigh(change)
        mixing = by_piece(jnp.log1p(mixing - mixing[-1]))
        matrices = (free.T * same @ basis, mixing, basis.T / same @ free, by_piece(1 + values))
    operators = _Operators(by_piece(decay - decay[-1]), matrices)

    vector, mass = by_piece(root / same @ basis), root * same @ basis
    if runs.warmup is not None:
        vector, _ = _propagate(operators, vector, runs.warmup)
    end, log_scale = _propagate(operators, vector, runs)
    equal = runs.equal.sum(0, dtype=float)
    return jnp.log((mass @ end) / (mass @ vector)) + log_scale + equal * decay[-1]


@jax.custom_jvp
def _eigh(matrix: Array) -> tuple[Array, Array]:
    """`eigh`, with a derivative that survives the repeated eigenvalues of three or more rates."""
    values, vectors = jnp.linalg.eigh(matrix)
    return values, vectors


@_eigh.defjvp
def _eigh_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    values, vectors = _eigh(*primals)
    change = vectors.T @ (tangents[0] + tangents[0].T) @ vectors / 2
    gaps = values - values[:, None]
    gaps = jnp.where(jnp.abs(gaps) > 1e-12 * jnp.abs(values).max(), gaps, jnp.inf)
    return (values, vectors), (jnp.diag(change), vectors @ (change / gaps))


class _Operators(NamedTuple):
    decay: Array
    matrices: tuple[Array, ...]


def _size(vector: Array) -> Array:
    """A scale that keeps the vector in range. Any would do, so it takes no part in gradients."""
    return jax.lax.stop_gradient(jnp.abs(vector[..., -1, :]) + 1e-100)


def _step(operators: _Operators, vector: Array, runs: Runs, step: Array) -> Array:
    differ = runs.differ[step]
    vector = vector * jnp.exp(operators.decay * runs.equal[step]) * (1 / _size(vector))
    if runs.masked is None:
        return jnp.where(differ, operators.matrices[0] @ vector, vector)
    # A difference is a masked site less an equal one, so both kinds share the same two products.
    enter, mixing, leave, one_equal = operators.matrices
    anything = leave @ (jnp.exp(mixing * (runs.masked[step] + differ)) * (enter @ vector))
    return anything - differ * one_equal * vector


def _forward(operators: _Operators, vector: Array, runs: Runs, keep: slice) -> Any:
    """The last vector, the log of what it was divided by, and the rows `keep` of every other."""

    def advance(step: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        vector, history = carry
        return _step(operators, vector, runs, step), history.at[step].set(vector[keep])

    runs = jax.tree.map(jnp.asarray, runs)
    history = jnp.ones((len(runs.equal), *vector[keep].shape))
    vector, history = jax.lax.fori_loop(0, _steps(runs), advance, (vector, history))
    return (vector, jnp.log(_size(history)).sum(0)), history


def _steps(runs: Runs) -> Any:
    return len(runs.equal) if runs.steps is None else runs.steps


@jax.custom_vjp
def _propagate(operators: _Operators, vector: Array, runs: Runs) -> tuple[Array, Array]:
    return _forward(operators, vector, runs, slice(-1, None))[0]


def _propagate_forward(operators: _Operators, vector: Array, runs: Runs) -> Any:
    result, history = _forward(operators, vector, runs, slice(None))
    return result, (operators, history, runs)


def _propagate_backward(saved: Any, cotangents: tuple[Array, Array]) -> Any:
    """The backward algorithm. Autodiff would store several arrays a step, where this needs one."""
    operators, history, runs = jax.tree.map(jnp.asarray, saved)

    def retreat(count: Array, carry: tuple[_Operators, Array]) -> tuple[_Operators, Array]:
        total, cotangent = carry
        step = _steps(runs) - 1 - count
        _, pull = jax.vjp(lambda a, b: _step(a, b, runs, step), operators, history[step])
        part, cotangent = pull(cotangent)
        return jax.tree.map(jnp.add, total, part), cotangent

    start = jax.tree.map(jnp.zeros_like, operators), cotangents[0]
    return *jax.lax.fori_loop(0, _steps(runs), retreat, start), None


_propagate.defvjp(_propagate_forward, _propagate_backward)
