"""Run compiled kernels over many units, in chunks of one shape, on every core."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial, wraps
from hashlib import blake2b
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_limits

from jhz import disk, progress
from jhz.checkpoint import Piece
from jhz.infer.workers import MOST_THREADS, on_threads, spread

FACTORS = 8
"""How many factors `log_product` multiplies before it takes a logarithm."""


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit` for an outermost kernel, using the CPU's widest vectors (twice as fast on AVX-512).

    JAX does not allow the result inside another `jit`.
    """
    return jax.jit(function, compiler_options={"xla_cpu_prefer_vector_width": 512}, **options)


def serial_blas[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Keep NumPy's BLAS to one thread during a call.

    Our matrices are small, and on a busy machine its spinning threads cost a hundredfold.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        with threadpool_limits(1, "blas"):
            return function(*args, **kwargs)

    return limited


def log_product(factor: Callable[[Any], jax.Array], rows: Any) -> jax.Array:
    """The sum of `log(factor(row))` over the first axis of a tree, with few logarithms.

    The number of rows is a multiple of `FACTORS`. In float32, factors must exceed 2e-5.
    """

    factor = jax.jit(factor)  # So that it is traced once.

    def add(total: jax.Array, block: Any) -> tuple[jax.Array, None]:
        return total + jnp.log(math.prod(factor(take(block, k)) for k in range(FACTORS))), None

    blocks = jax.tree.map(lambda array: array.reshape(-1, FACTORS, *array.shape[1:]), rows)
    return jax.lax.scan(add, jnp.zeros_like(factor(take(rows, 0))), blocks)[0]


def padded(array: np.ndarray, axis: int, value: float) -> np.ndarray:
    """`array`, lengthened with `value` to a multiple of `FACTORS` along one axis."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % FACTORS)
    return np.pad(array, widths, constant_values=value) if widths[axis][1] else array


def threaded[T](function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map` on one thread a core, in order, with few results in flight, as NumPy arrays."""
    x64 = jax.config.jax_enable_x64

    def work(item: Any) -> T:
        with jax.enable_x64(x64):  # The caller's scope does not reach other threads.
            return jax.device_get(function(item))

    return on_threads(work, items)


def map_chunks[T](
    function: Callable[[np.ndarray], T],
    n_units: int,
    size: int,
    description: str | None = "Fitting",
) -> T:
    """Call `function` on the indexes of `size` units at a time and join its `[unit, ...]` arrays.

    The last chunk repeats its final index, so that one compiled shape serves every call.
    """
    starts = range(0, n_units, size)
    chunks = (np.minimum(np.arange(start, start + size), n_units - 1) for start in starts)
    joined: Any = None
    with progress.task(description, n_units) as advance:
        for start, part in zip(starts, threaded(function, chunks), strict=True):
            if joined is None:
                joined = jax.tree.map(lambda x: np.empty((n_units, *x.shape[1:]), x.dtype), part)
            for whole, piece in zip(jax.tree.leaves(joined), jax.tree.leaves(part), strict=True):
                whole[start : start + size] = piece[: n_units - start]
            advance(size)
    return joined


def until_passed[T](
    fit: Callable[[np.ndarray, int, Any], T],
    passed: Callable[[T], np.ndarray],
    n_units: int,
    sizes: Iterable[int],
    description: str | None = None,
) -> T:
    """`map_chunks` of `fit(units, attempt, result so far)`, then again on the units that failed.

    `sizes` has the chunk size of each attempt.
    """
    pending = np.arange(n_units)
    result: Any = None

    def chunk(attempt: int, places: np.ndarray) -> T:
        return fit(pending[places], attempt, result)

    for attempt, size in enumerate(sizes):
        latest = map_chunks(partial(chunk, attempt), len(pending), size, description)
        if attempt:
            put(result, pending, latest)
        else:
            result = latest
        if not len(pending := pending[~passed(latest)]):
            break
    return result


def map_pieces(
    function: Callable[[Any], Piece], pieces: Iterable[Any], n_units: int, description: str | None
) -> Piece:
    """`spread` a function over the pieces of a job, and join its `[unit, ...]` arrays on disk."""

    def results() -> Iterator[Piece]:
        for result in spread(function, pieces):
            advance(len(next(iter(result.values()))))
            yield result

    with progress.task(description, n_units) as advance:
        return disk.joined(results())


def chunk_size(on_cpu: int, bytes_each: int, most: int) -> int:
    """Units to a chunk: few on a CPU, for its cache, and a share of any other device's memory."""
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    if not memory:
        return on_cpu
    fitting = max(memory // (2 * MOST_THREADS * bytes_each), 1)
    return min(2 ** int(math.log2(fitting)), max(2 ** math.ceil(math.log2(most)), on_cpu))


def take[T](tree: T, index: Any) -> T:
    """The same rows of every array in a tree."""
    return jax.tree.map(lambda array: array[index], tree)


def put[T](tree: T, index: Any, rows: T) -> None:
    """Overwrite the same rows of every NumPy array in a tree."""
    for whole, piece in zip(jax.tree.leaves(tree), jax.tree.leaves(rows), strict=True):
        whole[index] = piece


def unit_keys(seed: int, identities: np.ndarray) -> np.ndarray:
    """A raw JAX key `[unit, 2]` for each integer identity, whatever the order or the chunks."""
    return mix_keys(np.asarray(identities).astype(np.uint64).view(np.uint32).reshape(-1, 2), seed)


def text_keys(seed: int, names: Iterable[str]) -> np.ndarray:
    """`unit_keys` for units that are known by name."""
    digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names)
    return unit_keys(seed, np.frombuffer(digests, "<u8"))


def mix_keys(keys: np.ndarray, salt: int) -> np.ndarray:
    """Unrelated keys for each `salt`, by the SplitMix64 hash. Nothing is compiled."""
    step = np.uint64((int(salt) + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = np.ascontiguousarray(keys).view(np.uint64) + step
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits.view(np.uint32)
