"""One process, several devices, a cluster and a resumed run give the same numbers."""

import errno
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import jhz
from benchmarks.genome import PARENTS, write_genome
from jhz import checkpoint
from jhz.ancestry import cells
from jhz.checkpoint import FOLDER, Checkpoints
from jhz.infer import batch, workers
from jhz.io import files

SMALL_PIECES = """
import os, signal, sys
from jhz.ancestry import cells
from jhz.io import files
cells.PIECE_CELLS, files.PIECE_BYTES = 1, 2**17
"""


@pytest.fixture(scope="module", autouse=True)
def small_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "PIECE_CELLS", 1)
        patch.setattr(files, "PIECE_BYTES", 2**17)
        yield


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return write_genome(tmp_path_factory.mktemp("genome"), 1600, 96, references=10)


def analyse(genome, client=None, **options):
    data = jhz.read(*genome, client=client)
    ancestry = jhz.fit_ancestry(data, PARENTS, client=client, **options)
    return jhz.fit_clines(data, ancestry, subset=512, client=client)


@pytest.fixture(scope="module")
def expected(genome, small_pieces):
    return analyse(genome)


def assert_same(found, expected):
    for name in ("individuals", "loci", "windows"):
        pd.testing.assert_frame_equal(
            getattr(found, name), getattr(expected, name), check_exact=True
        )
    assert found.summary["sigma_center"] == expected.summary["sigma_center"]


def command(genome, out):
    vcf, samples = genome
    return "run", vcf, "--samples", samples, "--parents", *PARENTS, "--subset", 512, "-o", out


def in_a_process(setup, arguments, **environment):
    script = f"{SMALL_PIECES}\n{setup}\nfrom jhz.cli import main\nmain()"
    line = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


def test_a_run_that_is_killed_on_two_devices_goes_on_to_the_same_result(
    genome, expected, tmp_path, cli
):
    setup = """
import jax, threading
from jhz.clines import fast
fit, devices = fast.summarise, []
def doomed(*arguments):
    result = fit(*arguments)
    devices.extend(result.ess.devices())
    if len(devices) == 25:  # The last chunk of the last of four pieces.
        print(len(set(devices)), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return result
fast.summarise = doomed
"""
    killed = in_a_process(setup, command(genome, tmp_path), JAX_NUM_CPU_DEVICES="2")
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, "2\n"), killed.stderr
    finished = len(list((tmp_path / FOLDER).glob("*.npz")))
    again = cli(*command(genome, tmp_path))
    assert finished > 20
    assert f"reused {finished} of its pieces" in again.stdout
    assert_same(jhz.load(tmp_path), expected)
    assert not list(tmp_path.glob(".*"))


def test_a_cluster_that_loses_a_worker_gives_the_same_result(
    genome, expected, cluster, monkeypatch
):
    before, submit, calls = set(cluster.run(os.getpid).values()), cluster.submit, []
    guard = threading.Lock()

    def fatal(function, stamp, job, **options):
        future = submit(function, stamp, job, **options)
        with guard:
            calls.append(job)
            if len(calls) == 5:
                os.kill(min(before), signal.SIGKILL)
        return future

    monkeypatch.setattr(cluster, "submit", fatal)
    assert_same(analyse(genome, cluster), expected)
    cluster.wait_for_workers(2)
    assert min(before) not in cluster.run(os.getpid).values()
    assert calls[0].args[-1].path == genome[0]  # It is told where to read, and is sent no text.
    names = {job.func.__name__ for job in calls}
    assert names == {"_read", "_summarise", "_sums", "_frequencies", "_search", "_fit_part"}


def test_the_command_finds_its_scheduler(genome, expected, cluster, cli, tmp_path):
    def done():
        return cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    before = done()
    assert cli(*command(genome, tmp_path), "--scheduler", cluster.scheduler.address).returncode == 0
    assert done() > before + 20
    assert_same(jhz.load(tmp_path), expected)
    refused = cli(*command(genome, tmp_path), "--scheduler", "nonsense://")
    assert refused.stderr.startswith("jhz: No Dask scheduler answers")


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(workers, "code_stamp", lambda: "other")
    with pytest.raises(ConnectionError, match="another version"):
        list(workers.spread(abs, [1], cluster))


def interrupted(folder, job):
    with pytest.raises(KeyboardInterrupt), jhz.resumable(folder):
        job()
        raise KeyboardInterrupt


def test_pieces_from_other_settings_are_not_mixed_in(genome, expected, tmp_path):
    interrupted(tmp_path, lambda: analyse(genome, error_rate=0.01, seed=1))
    with jhz.resumable(tmp_path) as kept:
        assert_same(analyse(genome), expected)
    spans = -(-len(jhz.read(*genome).loci) * 2000 // 2**19)
    assert 0 < kept.reused <= spans  # Only the reading is the same.


def test_a_file_changed_in_place_is_read_again(tmp_path):
    from benchmarks.genome import bgzip

    head = b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\n"
    texts = [
        bgzip(head + b"1\t%d\t.\tA\tC\t.\t.\t.\tGT\t0/1\n" % k) + bgzip(b"") for k in range(1, 10)
    ]
    one, other = next((a, b) for a in texts for b in texts if a != b and len(a) == len(b))
    path = tmp_path / "a.vcf.gz"
    path.write_bytes(one)
    first, state = jhz.read(path), path.stat()
    interrupted(tmp_path, lambda: jhz.read(path))
    path.write_bytes(other)
    os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))
    with jhz.resumable(tmp_path):
        assert jhz.read(path).loci["pos"][0] != first.loci["pos"][0]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-30], lambda b: b"", lambda b: b[:900] + b"x" + b[901:]]
)
def test_a_damaged_piece_is_made_again(tmp_path, damage):
    def piece():
        return {"values": np.zeros(500), "count": 1}

    kept = Checkpoints(tmp_path)
    kept.kept(abs, 1, piece)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    for reused in (0, 1):
        np.testing.assert_equal(kept.kept(abs, 1, piece), piece())
        assert kept.reused == reused


def test_an_interrupt_while_a_piece_is_saved_leaves_none_of_it(tmp_path, monkeypatch):
    write = np.lib.format.write_array

    def interrupting(file, array, **options):
        if array.size == 500:
            raise KeyboardInterrupt
        write(file, array, **options)

    monkeypatch.setattr(np.lib.format, "write_array", interrupting)
    with pytest.raises(KeyboardInterrupt):
        Checkpoints(tmp_path).kept(abs, 1, lambda: {"first": np.zeros(3), "second": np.zeros(500)})
    assert not list(tmp_path.iterdir())


def test_a_lost_scheduler_is_one_line():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        LocalCluster(n_workers=1, protocol="tcp", **options) as local,
        Client(local.scheduler_address, timeout=2) as client,
    ):
        results = workers.spread(abs, range(1000), client)
        assert next(results) == 0
        local.close()
        with pytest.raises(ConnectionError, match="scheduler was lost"):
            list(results)


def test_a_cluster_waits_for_its_first_worker_but_not_for_one_that_has_ended(monkeypatch):
    import dask
    from distributed import Client, LocalCluster

    monkeypatch.setattr(workers, "_POLL_INTERVAL", 0.02)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        dask.config.set({"jhz.no-workers-timeout": "100ms"}),
        LocalCluster(n_workers=0, protocol="tcp", **options) as local,
        Client(local) as client,
    ):
        threading.Timer(1, local.scale, [1]).start()
        results = workers.spread(abs, range(1000), client)
        assert next(results) == 0
        local.scale(0)
        for job in (results, workers.spread(abs, [1], client)):
            with pytest.raises(ConnectionError, match="Every Dask worker has ended"):
                list(job)


def test_a_full_disk_loses_nothing_that_was_finished(genome, expected, tmp_path, cli, monkeypatch):
    save = np.savez

    def filling(path, **arrays):
        if len(list((tmp_path / FOLDER).glob("*.npz"))) < 12:
            return save(path, **arrays)
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", filling)
        stopped = cli(*command(genome, tmp_path))
    assert stopped.returncode == 1
    assert stopped.stderr.count("\n") == 1
    assert "No space left on device; what was finished is kept" in stopped.stderr
    finished = len(list((tmp_path / FOLDER).glob("*.npz")))
    assert f"reused {finished} of" in cli(*command(genome, tmp_path)).stdout
    assert_same(jhz.load(tmp_path), expected)


def test_a_second_run_in_one_folder_is_refused_and_harms_nothing(genome, tmp_path, cli):
    with jhz.resumable(tmp_path):
        jhz.read(*genome)
        held = sorted((tmp_path / FOLDER).iterdir())
        assert "Another run is using" in cli(*command(genome, tmp_path)).stderr
        assert sorted((tmp_path / FOLDER).iterdir()) == held


def test_a_refusal_leaves_nothing_unless_much_was_done(genome, tmp_path, cli, monkeypatch):
    interrupted(tmp_path / "out", lambda: jhz.read(*genome, region="chr1"))
    held = sorted(tmp_path.rglob("*"))
    for out in (tmp_path / "out", tmp_path / "new" / "out"):
        assert cli(*command(genome, out), "--z-chrom", "none").returncode == 1
    assert sorted(tmp_path.rglob("*")) == held
    monkeypatch.setattr(checkpoint, "_WORTH_KEEPING", 10**5)
    assert cli(*command(genome, tmp_path / "new"), "--z-chrom", "none").returncode == 1
    assert "reused" in cli(*command(genome, tmp_path / "new")).stdout


def test_workers_read_a_zarr_store_and_a_bcf(genome, cluster, tmp_path):
    from benchmarks import writers

    data = jhz.read(*genome)
    reads = np.random.default_rng(0).poisson(2, (*data.likelihoods.shape[:2], 2))
    made = writers.Sequenced(reads, data.loci, data.samples)
    for write in (writers.vcz, writers.bcf):
        here, there = jhz.read(paths := write(made, tmp_path)), jhz.read(paths, client=cluster)
        np.testing.assert_array_equal(there.likelihoods, here.likelihoods)
        assert there.report == here.report


def test_chunks_are_sized_from_a_devices_memory(monkeypatch):
    class Device:
        def __init__(self, limit):
            self.memory_stats = lambda: {"bytes_limit": limit}

    for limit, size in ((2**20, 1), (2**33, 1024), (2**37, 8192)):
        monkeypatch.setattr(batch.jax, "local_devices", lambda n=limit: [Device(n)])
        assert batch.chunk_size(64, 150_000, 8192) == size
    assert batch.chunk_size(64, 150_000, 100) == 128
