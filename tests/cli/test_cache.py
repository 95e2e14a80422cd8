import os
import subprocess
import sys

PROGRAM = """
import resource, sys, warnings
import jax
from jhz.cli.cache import cache_compiled_code

cache_compiled_code()
hits = []
jax.monitoring.register_event_listener(lambda name, **_: hits.append(name.endswith("/cache_hits")))
if sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]), -1))
print(jax.jit(lambda x: 2 * x)(3), jax.jit(jax.lax.neg)(3), sum(hits))
warnings.warn("unrelated")
"""


def run_kernels(directory, *size_limit):
    """Returns the number of kernels that came from the cache."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(directory)}
    command = [sys.executable, "-B", "-c", PROGRAM, *size_limit]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.stdout.startswith("6 -3 "), done.stderr
    assert "unrelated" in done.stderr and "cache" not in done.stderr
    return int(done.stdout.split()[-1])


def test_a_truncated_entry_is_written_again(tmp_path):
    assert run_kernels(tmp_path) == 0
    for entry, size in zip(tmp_path.glob("*-cache"), (0, 100), strict=True):
        os.truncate(entry, size)
    assert [run_kernels(tmp_path) for _ in range(2)] == [0, 2]


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    assert run_kernels(tmp_path, "100") == 0
    assert not list(tmp_path.glob("*-cache"))
    (tmp_path / "file").touch()
    assert run_kernels(tmp_path / "file") == 0
