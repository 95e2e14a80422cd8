"""Timing and printing for the benchmarks."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd


@dataclass
class Timing:
    """Seconds. CPU time covers every thread and any finished child process."""

    wall: float = 0.0
    cpu: float = 0.0


def _cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@contextmanager
def timed() -> Iterator[Timing]:
    timing, wall, cpu = Timing(), time.perf_counter(), _cpu()
    yield timing
    timing.wall, timing.cpu = time.perf_counter() - wall, _cpu() - cpu


def time_command(*arguments: object, cache: object) -> Timing:
    """Time `jhz` from the shell, with its compiled code kept in the folder `cache`."""
    command = [sys.executable, "-m", "jhz", *map(str, arguments)]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    with timed() as timing:
        subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
    return timing


def show(title: str, rows: list[dict[str, object]] | pd.DataFrame) -> None:
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format)
    print(f"\n{title}\n{table}", flush=True)
