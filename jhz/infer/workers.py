"""Spread the pieces of a job over this machine's cores and devices, or over a Dask cluster."""

import logging
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from itertools import count, islice
from typing import Any, NamedTuple
from weakref import WeakSet

from threadpoolctl import threadpool_limits

from jhz import progress
from jhz.checkpoint import Checkpoints
from jhz.errors import InputError
from jhz.versions import code_stamp

MOST_THREADS, _MOST_REMOTE = 16, 256
_NO_WORKERS_TIMEOUT = 60.0  # Seconds. Dask restarts a worker that crashed in far less.
_POLL_INTERVAL = 0.5
_NO_WORKERS = (
    "Every Dask worker has ended, perhaps at its walltime, and no other has started; start new "
    "workers, and run this again."
)


class Work(NamedTuple):
    """Where a job's pieces are computed, and where they are kept. Either may be None."""

    client: Any = None
    checkpoints: Checkpoints | None = None


_work = ContextVar("jhz_work", default=Work())  # noqa: B039 (it is immutable)
_busy = ContextVar("jhz_busy", default=False)  # Whether the other cores have pieces of their own.
_turns = count()
_started_clients: WeakSet[Any] = WeakSet()  # Those whose cluster has had a worker.


@contextmanager
def using(client: Any = None, checkpoints: Checkpoints | None = None) -> Iterator[None]:
    """Within this block, `spread` uses these unless it is given others."""
    outer = _work.get()
    token = _work.set(Work(client or outer.client, checkpoints or outer.checkpoints))
    try:
        yield
    finally:
        _work.reset(token)


def takes_client[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Make a call within `using` its `client` argument."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with using(kwargs.get("client")):
            return function(*args, **kwargs)

    return call


def current() -> Work:
    return _work.get()


def spread[T](
    function: Callable[[Any], T],
    items: Iterable[Any],
    client: Any = None,
    checkpoints: Checkpoints | None = None,
) -> Iterator[T]:
    """`map`, in order and with few results in flight, on a Dask `client` or on local threads.

    `function` and the items must pickle and hold all that the answer depends on, JAX's float64
    scope included. With `checkpoints`, `function` returns a `jhz.checkpoint.Piece`.
    """
    client, checkpoints = client or current().client, checkpoints or current().checkpoints
    submitted: set[Any] = set()

    def compute(item: Any) -> T:
        if client is None:
            return _alone(function, item)
        future = client.submit(_on_worker, code_stamp(), partial(function, item), pure=False)
        submitted.add(future)
        try:
            return future.result()
        finally:
            submitted.discard(future)

    def run(item: Any) -> Any:
        if checkpoints is None:
            return compute(item)
        return checkpoints.kept(function, item, partial(compute, item))  # type: ignore[arg-type]

    if client is None:
        yield from on_threads(run, items)
        return
    from distributed import KilledWorker
    from distributed.comm import CommClosedError
    from distributed.scheduler import NoWorkerError

    pool = ThreadPoolExecutor(_MOST_REMOTE)
    try:
        # Workers come and go, so their threads are counted again and again.
        futures = _in_order(pool, run, items, lambda: 2 * _count_threads(client))
        yield from (_wait_for_piece(future, client) for future in futures)
    except NoWorkerError as error:  # The scheduler has a no-workers-timeout of its own.
        raise ConnectionError(_NO_WORKERS) from error
    except Exception as error:
        lost = isinstance(error, CancelledError | CommClosedError) or client.status != "running"
        if lost or isinstance(error, KilledWorker):
            cause = (
                "Dask's scheduler was lost" if lost else "Workers kept dying, perhaps for memory"
            )
            raise ConnectionError(f"{cause}; put that right, and run this again.") from error
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for future in list(submitted):
            with suppress(Exception):  # The scheduler may be gone.
                future.cancel()


def _count_threads(client: Any) -> int:
    if thread_count := sum(client.nthreads().values()):
        _started_clients.add(client)
    return thread_count


def _wait_for_piece[T](future: Future[T], client: Any) -> T:
    """The result of `future`, unless every worker has ended: Dask would then wait for ever.

    The wait for a cluster's first worker has no timeout, since its job may be in a queue.
    """
    from dask import config
    from dask.utils import parse_timedelta

    timeout = parse_timedelta(config.get("jhz.no-workers-timeout", _NO_WORKERS_TIMEOUT))
    while not wait([future], _POLL_INTERVAL).done:
        if _count_threads(client):
            continue
        deadline = time.monotonic() + timeout
        with progress.task("Waiting for a Dask worker"):
            while not (wait([future], _POLL_INTERVAL).done or _count_threads(client)):
                if client in _started_clients and time.monotonic() > deadline:
                    raise ConnectionError(_NO_WORKERS)
    return future.result()


def on_threads[T](function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map`, in order, on a thread for each core, with each thread on one of JAX's devices.

    A call from within another runs on its caller's thread.
    """
    items = iter(items)
    if _busy.get():
        yield from map(function, items)
        return
    yield from map(function, islice(items, 1))  # It goes alone, so that one thread compiles.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    devices = _devices()
    threads = max(min(cores or 1, MOST_THREADS), len(devices))

    def run(turn: tuple[int, Any]) -> T:
        with _on_device(devices, turn[0]):
            return function(turn[1])

    pool = ThreadPoolExecutor(threads)
    try:
        yield from map(Future.result, _in_order(pool, run, enumerate(items, 1), lambda: threads))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile[T](job: Callable[[], T]) -> Iterator[Future[T]]:
    """Run `job` on another thread during this block. XLA compiles a kernel on one core."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(copy_context().run, job)
        yield future
        future.result()


def _in_order[T](
    pool: ThreadPoolExecutor, run: Callable[[Any], T], items: Iterable[Any], most: Callable[[], int]
) -> Iterator[Future[T]]:
    pending: deque[Future[T]] = deque()
    for item in items:
        pending.append(pool.submit(run, item))
        while len(pending) > min(max(most(), 1), _MOST_REMOTE):
            yield pending.popleft()
    while pending:
        yield pending.popleft()


def _devices() -> list[Any]:
    """JAX's devices, if it is in use: reading a file does not load it."""
    return sys.modules["jax"].local_devices() if "jax" in sys.modules else []


@contextmanager
def _on_device(devices: list[Any], turn: int) -> Iterator[None]:
    token = _busy.set(True)
    with ExitStack() as stack:
        stack.callback(_busy.reset, token)
        if len(devices) > 1:
            stack.enter_context(sys.modules["jax"].default_device(devices[turn % len(devices)]))
        yield


def _alone[T](function: Callable[[Any], T], item: Any) -> T:
    """A piece is computed whole, and not spread or kept again."""
    context = copy_context()
    context.run(_work.set, Work())
    return context.run(function, item)


def _on_worker[T](stamp: str, job: Callable[[], T]) -> T:
    if stamp != code_stamp():
        raise ConnectionError(
            "A worker has another version of jhz or its libraries; start the workers from the "
            "environment of this command."
        )
    threadpool_limits(1, "blas")
    with _on_device(_devices(), next(_turns)):
        return job()


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, or None if there is no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; install jhz with its [dask] extra.") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Faults are raised as well.
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}; give the address that it printed, such as "
            "tcp://host:8786."
        ) from error
    with client:
        yield client
