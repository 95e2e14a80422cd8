import json
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import jhz
from jhz.sfs import make_table, open_table, reference, table
from jhz.sfs.aggregate import Scaling, aggregate

DESIGN = {"pairs": 5, "snps": 6000, "haploids": (4, 4), "rows": 3000}
ARRAYS = ("pulses", "member", "shares", "counts", "sites")


@pytest.fixture(scope="module")
def made(tmp_path_factory, isolation):
    return make_table(tmp_path_factory.mktemp("table"), isolation, **DESIGN)


def test_dask_and_a_resumed_run_give_the_same_table(tmp_path, isolation, cluster, monkeypatch):
    design = DESIGN | {"pairs": 50, "haploids": (2, 2), "rows": 1000}
    monkeypatch.setattr(table, "_CHUNK_CELLS", 50 * 9 * 256)
    tables = [make_table(tmp_path / "one", isolation, **design)]

    simulate, calls = table.simulate_counts, []

    def interrupted(*arguments):
        if calls.append(1) or len(calls) == 2:
            raise KeyboardInterrupt
        return simulate(*arguments)

    monkeypatch.setattr(table, "simulate_counts", interrupted)
    with pytest.raises(KeyboardInterrupt):
        make_table(tmp_path / "resumed", isolation, **design)
    finished = len(calls) - 1
    assert not (tmp_path / "resumed" / table.FILE).exists()
    tables.append(make_table(tmp_path / "resumed", isolation, **design))
    assert (finished >= 1, len(calls)) == (True, 4 + 1)
    assert [path.name for path in (tmp_path / "resumed").iterdir()] == [table.FILE]

    tables.append(make_table(tmp_path / "dask", isolation, **design, client=cluster))
    assert len(calls) == 5
    first, *others = (made.take(np.arange(1000), *ARRAYS) for made in tables)
    for other in others:
        np.testing.assert_equal(other, first)


FAILING_RUN = """
import json, os, resource, signal, sys
from jhz import checkpoint
from jhz.sfs import make_table, table

failure, directory, priors, design = sys.argv[1:3] + list(map(json.loads, sys.argv[3:]))
table._CHUNK_CELLS = 50 * 9 * 256

def kill_process(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)

if failure == "full disk":  # A checkpoint fits, but the table does not.
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, -1))
elif failure == "killed at the end":
    checkpoint.clear = kill_process
else:
    table.spread = lambda *arguments, spread=table.spread: (
        kill_process() if index == 3 else piece for index, piece in enumerate(spread(*arguments))
    )
try:
    make_table(directory, priors, **design)
except OSError as error:
    print(error.filename, error.strerror)
"""


@pytest.mark.parametrize("failure", ["killed midway", "killed at the end", "full disk"])
def test_a_failed_run_resumes_on_a_disk_with_just_enough_space(
    tmp_path, isolation, monkeypatch, failure
):
    design = DESIGN | {"pairs": 50, "haploids": (2, 2), "rows": 1000}
    monkeypatch.setattr(table, "_CHUNK_CELLS", 50 * 9 * 256)
    expected, directory = make_table(tmp_path / "one", isolation, **design), tmp_path / "resumed"
    arguments = failure, directory, json.dumps(isolation), json.dumps(design)
    done = subprocess.run([sys.executable, "-c", FAILING_RUN, *arguments], capture_output=True)
    if failure == "full disk":
        assert (done.returncode, done.stderr) == (0, b"")
        assert done.stdout.startswith(f"{directory / table.FILE} File too large; free".encode())
    else:
        assert done.returncode == -signal.SIGKILL
    assert list(directory.rglob("*.npz"))

    def measure_disk(path):
        used = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
        return SimpleNamespace(free=2.1 * expected.path.stat().st_size - used)

    monkeypatch.setattr(shutil, "disk_usage", measure_disk)
    resumed = make_table(directory, isolation, **design)
    np.testing.assert_equal(*(made.take(np.arange(1000), *ARRAYS) for made in (resumed, expected)))
    assert [path.name for path in directory.iterdir()] == [table.FILE]


def test_a_table_needs_space_for_its_checkpoints_too(made, isolation, tmp_path, monkeypatch):
    free = 1.5 * made.path.stat().st_size
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    with pytest.raises(jhz.InputError, match="MB free"):
        make_table(tmp_path, isolation, **DESIGN)


def test_a_table_is_reused_and_never_replaced(made, isolation):
    before, folder = made.path.stat().st_mtime_ns, made.path.parent
    assert make_table(folder, isolation, **DESIGN) == open_table(folder) == made
    with pytest.raises(jhz.InputError, match="differs in priors"):
        make_table(folder, isolation | {"buffer": 0}, **DESIGN)
    assert made.path.stat().st_mtime_ns == before


@pytest.mark.parametrize(("normalise", "power"), [("none", 0), ("sd", 0.5), ("variance", 1)])
def test_abc_keeps_the_nearest_rows_but_its_own(made, monkeypatch, normalise, power):
    monkeypatch.setattr(table, "_CHUNK_CELLS", 5 * 25 * 640)
    every = reference.table_statistics(made, np.arange(3000))
    vectors = aggregate(every).astype(float)
    vectors = (vectors - vectors.mean(0)) / vectors.var(0) ** power
    if power:
        runs = np.array_split(aggregate(every), 3)
        np.testing.assert_allclose(
            Scaling.over(runs, normalise)(runs[0]), vectors[:1000], 1e-3, 0.01
        )
    found = reference.hierarchical_abc(made, every[[5, 2500]], np.array([5, 2500]), normalise)
    for row, rows in zip((5, 2500), found, strict=True):
        assert set(rows) == set(np.argsort(((vectors - vectors[row]) ** 2).sum(1))[1:101])


@pytest.mark.parametrize("method", ["abc", "forest"])
def test_the_papers_methods(made, isolation, spectra, monkeypatch, method):
    monkeypatch.setattr(reference, "TREES", 20)
    result = jhz.fit_sfs(spectra, isolation, method=method, table=made.path.parent, validate=100)
    zeta, scores = result.summary["estimates"]["zeta"], result.validation.iloc[0]
    assert zeta["lo"] <= 0.6 <= zeta["hi"]
    assert zeta["estimate"] == pytest.approx(0.6, abs=0.2)
    assert (scores["r"] > 0.7, scores["coverage"] > 0.9) == (True, True)
    assert result.confusion["count"].sum() == 100
    np.testing.assert_allclose(result.pairs["split_time"], [8e4, 8e4, 8e4, 2e4, 2e5], rtol=0.15)
    assert result.pairs["shared_prob"].isna().all()


def test_a_table_that_does_not_suit_the_data(made, isolation, spectra, small):
    options = {"method": "abc", "table": made.path.parent}
    with pytest.raises(jhz.InputError, match="differs from this fit in pairs"):
        jhz.fit_sfs([small(5e4)], isolation, **options)
    with pytest.raises(jhz.InputError, match="worth only 1,500"):
        jhz.fit_sfs(spectra, isolation, linkage=4, **options)
