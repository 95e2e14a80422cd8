"""A light counter-based random generator for the samplers.

NUTS draws a few numbers at every leapfrog step. On a CPU, JAX's default generator is a loop that
XLA cannot fuse, and it costs more than a small model's gradient, to run and to compile.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import define_prng_impl

_GOLDEN = np.uint32(0x9E3779B9)


def _avalanche(x: Array) -> Array:
    """MurmurHash3's finaliser: each bit of the input flips half of the output's."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _hash(key: Array, counter: Array, purpose: int) -> tuple[Array, Array]:
    """Two words. For one counter, distinct keys give distinct pairs."""
    first = _avalanche(key[0] + (counter + np.uint32(1)) * _GOLDEN)
    second = _avalanche((key[1] + np.uint32(purpose)) ^ first)
    return _avalanche(first + second), second


def _counters(shape: Sequence[int]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


def _bits(key: Array, width: int, shape: Sequence[int]) -> Array:
    first, second = _hash(key, _counters(shape), 0)
    if width == 64:
        return first.astype(jnp.uint64) << 32 | second.astype(jnp.uint64)
    return first.astype(f"uint{width}")


_LIGHT = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: jnp.stack(_hash(jnp.zeros(2, jnp.uint32), seed.astype(jnp.uint32), 3)),
    split=lambda key, shape: jnp.stack(_hash(key, _counters(shape), 1), axis=-1),
    fold_in=lambda key, data: jnp.stack(_hash(key, jnp.uint32(data), 2)),
    random_bits=_bits,
    name="jhz_light",
    tag="jhz",
)


def light(key: Array) -> Array:
    """A key of this generator, from any JAX key of two words, raw or typed."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_LIGHT)
