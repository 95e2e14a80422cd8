import csv
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import jhz
from jhz import netcdf, tables
from jhz.folder import replacing
from jhz.results import quantiles

NAMES = ["001", "=1+1", "NA", '@é, "x"', "-5"]
STORED = Path(__file__).with_name("stored")


def result(value=0.5):
    individuals = pd.DataFrame({"sample": NAMES, "h": value, "a/b": list("vwxyz"), "flag": True})
    loci = pd.DataFrame({"chrom": ["1"], "pos": [2**40], "p0": [np.nan]})
    return jhz.Clines(summary={"x": np.float32(1)}, individuals=individuals, loci=loci)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_result_comes_back_whole_and_its_text_stays_text(tmp_path):
    result().write(tmp_path)
    back = jhz.load(tmp_path)
    pd.testing.assert_frame_equal(back.individuals, result().individuals)
    pd.testing.assert_frame_equal(back.loci, result().loci)
    assert back.summary == result().summary
    written = pd.read_csv(tmp_path / "individuals.csv", dtype=str, keep_default_na=False)
    assert written["sample"].tolist() == ["001", "'=1+1", "NA", '\'@é, "x"', "-5"]
    assert json.loads((tmp_path / "summary.json").read_text())["format_version"] == 3


def test_a_failed_write_keeps_the_earlier_result(tmp_path, monkeypatch):
    result().write(tmp_path)
    before = contents(tmp_path)

    def full(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(netcdf, "write", full)
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(OSError, match="No space"):
            result(0.1).write(folder)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("step", range(5))
def test_an_interrupt_at_any_move_puts_everything_back(tmp_path, monkeypatch, step):
    for name in "abc":
        (tmp_path / name).write_text("old")
    before, moves, replace = contents(tmp_path), iter(range(99)), Path.replace

    def interrupted(path, target):
        if next(moves) == step:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path, lambda: ["c"]) as staging:
        for name in "abd":
            (staging / name).write_text("new")
    assert contents(tmp_path) == before


def test_only_an_earlier_result_is_replaced(tmp_path):
    earlier = result()
    earlier.groups = pd.DataFrame({"group": ["Z"]})
    earlier.write(tmp_path / "out")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    result().write(tmp_path / "out")
    assert "groups.csv" not in contents(tmp_path / "out")
    assert "notes.txt" in contents(tmp_path / "out")
    with pytest.raises(jhz.InputError, match="not from an earlier run"):
        jhz.Ancestry.check_folder(tmp_path / "out")
    jhz.Ancestry(summary={}, individuals=earlier.individuals, loci=earlier.loci).write(
        tmp_path / "a"
    )
    assert "loci.csv" in result().write(tmp_path / "a")
    (tmp_path / "individuals.csv").write_text("my sample table")
    with pytest.raises(jhz.InputError, match="not from an earlier run"):
        result().write(tmp_path)


def test_files_that_are_not_ours_or_are_newer_are_refused(tmp_path):
    tree = result().to_datatree()
    tree.attrs["format_version"] = 99
    tree.to_netcdf(tmp_path / "newer.nc", engine="h5netcdf")
    (tmp_path / "text.nc").write_text("hello")
    for name, message in (("newer", "upgrade"), ("text", "not a result"), ("no", "does not exist")):
        with pytest.raises(jhz.InputError, match=message):
            jhz.load(tmp_path / f"{name}.nc")


def test_quantiles_are_exact_for_stratified_draws():
    draws = ((np.arange(200) + 0.5) / 200).reshape(4, 50)
    np.testing.assert_allclose(quantiles(draws, np.array([0.5, 0.025, 0.9])), [0.5, 0.025, 0.9])


KILLED = """
import itertools, os, sys
from pathlib import Path
from jhz.folder import replacing

steps = itertools.count()
def deadly(event, arguments):
    changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
    if changes and next(steps) == int(sys.argv[2]):
        os._exit(9)
sys.addaudithook(deadly)
with replacing(Path(sys.argv[1]), lambda: ["c"]) as staging:
    for name in "abd":
        (staging / name).write_text("new")
"""


def test_a_kill_at_any_step_leaves_the_old_files_or_the_new(tmp_path):
    outcomes = []
    for step in itertools.count():
        (folder := tmp_path / str(step)).mkdir()
        for name in "abc":
            (folder / name).write_text("old")
        killed = subprocess.run([sys.executable, "-c", KILLED, folder, str(step)]).returncode
        jhz.Clines.check_folder(folder)
        outcomes.append({path.name: path.read_text() for path in folder.glob("?")})
        with replacing(folder):
            pass
        assert not list(folder.glob(".*"))
        if not killed:
            break
    old, new = dict.fromkeys("abc", "old"), dict.fromkeys("abd", "new")
    assert outcomes.count(old) > 6
    assert outcomes == [old] * outcomes.count(old) + [new] * outcomes.count(new)


def test_writers_to_one_folder_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: result(value).write(tmp_path), np.arange(8) / 8))
    (value,) = set(pd.read_csv(tmp_path / "individuals.csv")["h"])
    assert set(jhz.load(tmp_path).individuals["h"]) == {value}
    assert not list(tmp_path.glob(".*"))


@given(
    st.lists(st.tuples(st.floats(), st.text('a,"\r\n é', min_size=1), st.booleans()), min_size=1)
)
def test_csv_holds_six_digits_and_any_text(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    tables.write_csv(pd.DataFrame(rows, columns=["x", "a,b", "flag"]), path)
    with path.open(newline="", encoding="utf-8") as file:
        header, *written = csv.reader(file)
    assert header == ["x", "a,b", "flag"]
    for (x, text, flag), cells in zip(rows, written, strict=True):
        assert cells[1:] == [text, str(flag)]
        assert float(cells[0] or "nan") == pytest.approx(x, rel=5.1e-6, abs=0, nan_ok=True)
        assert float(cells[0] or 0) == float(f"{float(cells[0] or 0):.6g}")


def test_a_large_result_opens_lazily_and_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(netcdf, "_LAZY_BYTES", 0)
    large, n = result(), 40_000
    large.loci = pd.DataFrame({"chrom": np.resize([*NAMES, ""], n), "pos": np.arange(n), "p0": 0.1})
    large.loci["id"], large.loci["outlier"] = ["x" * 500, *["."] * (n - 1)], np.arange(n) % 3 == 0
    large.write(tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "loci.parquet"), large.loci)
    with xr.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        assert not tree["loci/chrom"].variable._in_memory
        assert tree["loci/chrom"][3:5].to_numpy().tolist() == NAMES[3:]
    back = jhz.load(tmp_path)
    assert isinstance(vars(back)["loci"], netcdf.Unread)
    result(0.1).write(tmp_path)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(back)).loci, large.loci)
    pd.testing.assert_frame_equal(back.individuals, large.individuals)


@pytest.mark.parametrize(
    "folder", sorted(STORED.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_what_an_earlier_release_stored_opens_whole_and_can_be_replaced(folder, tmp_path):
    stored, summary = jhz.load(folder), json.loads((folder / "summary.json").read_text())
    assert stored.summary.items() <= summary.items()
    assert summary.keys() - stored.summary.keys() == {"format_version", "analysis", "files"}
    with xr.open_datatree(folder / "fit.nc", engine="h5netcdf") as tree:
        for name, group in tree.children.items():
            assert len(getattr(stored, name).keys()) == len(group.data_vars)
    stored.write(shutil.copytree(folder, tmp_path / "out"))
    for path in folder.glob("*.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out" / path.name), pd.read_csv(path))


def test_a_full_temporary_directory_is_named(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, -1))"
    program = f"{limit}; import jhz, sys; jhz.read(sys.argv[1])"
    command = [sys.executable, "-Bc", program, STORED / "0.2.0/simulation/zone.vcf.gz"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.stderr.endswith(f"set TMPDIR to another folder: '{tmp_path}'\n")


FULL = """
import errno, resource, signal, sys
import jhz

result, folder = jhz.load(sys.argv[1]), sys.argv[2]
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for size in range(100, 80_000, 8000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, 10**9))
    for write, target in ((result.write, folder), (result.save, f"{folder}/fit.nc")):
        try:
            write(target)
        except OSError as error:
            explained = error.strerror.endswith("free some space or write elsewhere")
            print(errno.errorcode[error.errno], explained and error.filename == target)
"""


def test_a_disk_that_fills_at_any_byte_gives_an_error_and_keeps_the_earlier_result(tmp_path):
    result().write(tmp_path)
    before, command = contents(tmp_path), [sys.executable, "-c", FULL, STORED / "format-1/clines"]
    done = subprocess.run(
        [*command, tmp_path.name], capture_output=True, text=True, cwd=tmp_path.parent
    )
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "EFBIG True\n" * 20)
    assert contents(tmp_path) == before
