"""A file is replaced only if its content is still what jhz wrote."""

import json
import shutil
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import jhz
from jhz.checkpoint import FOLDER
from jhz.checksums import BLANK_SEAL, seal_content, verify_seal
from jhz.report import write_report
from jhz.sfs import open_table, read_spectrum

STORED = Path(__file__).with_name("stored")
ZONE = STORED / "0.2.0/simulation"
GENOTYPES = ZONE / "zone.vcf.gz", "--samples", ZONE / "samples.csv"
PARENTS = "--parents", "west", "east"
SIMULATE = "simulate", "--loci", 20, "--generations", 2


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def append_line(path):
    path.write_bytes(path.read_bytes() + b"\n\n")


def assert_refused(run, name):
    assert (run.returncode, run.stderr.count("\n")) == (1, 1) and name in run.stderr


@pytest.fixture(scope="module")
def clines():
    return jhz.load(STORED / "format-2/clines")


@pytest.fixture(scope="module")
def written(clines, tmp_path_factory):
    clines.write(directory := tmp_path_factory.mktemp("clines"), {"report.html": write_report})
    return directory


@pytest.fixture
def output(written, tmp_path):
    """A copy, which the checksums must travel with."""
    return shutil.copytree(written, tmp_path / "out")


def test_every_edited_file_of_a_result_is_kept(clines, output):
    unedited = read_files(output)
    assert len(unedited) == 9
    for name, content in unedited.items():
        append_line(output / name)
        edited = read_files(output)
        with pytest.raises(jhz.InputError, match=f"holds {name}, edited"):
            clines.write(output)
        assert read_files(output) == edited
        (output / name).write_bytes(content)
    clines.write(output)
    assert read_files(output).keys() == unedited.keys() - {"report.html"}


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize(
    ("command", "option", "name"),
    [
        ("run", "--hybrid-index", "individuals.csv"),
        ("run", "--frequencies", "loci.csv"),
        ("run", "--groups", "windows.csv"),
        ("check", "--hybrid-index", "individuals.csv"),
    ],
)
def test_a_command_never_replaces_its_input(cli, output, command, option, name, edited):
    if edited:
        append_line(output / name)
    before, path = read_files(output), output / ".." / "out" / name
    assert_refused(cli(command, *GENOTYPES, *PARENTS, option, path, "-o", output), name)
    assert read_files(output) == before


def test_an_edit_during_a_run_is_kept_and_so_is_the_finished_work(clines, output):
    def edit_table(result, path):
        path.touch()
        append_line(output / "loci.csv")

    with pytest.raises(jhz.InputError, match=r"loci\.csv"), jhz.resumable(output):
        jhz.read(ZONE / "zone.vcf.gz")
        clines.write(output, {"report.html": edit_table})
    assert (output / "loci.csv").read_text().endswith("\n\n")
    assert list((output / FOLDER).glob("*.npz"))


def test_a_manifest_cannot_name_a_file_outside_its_directory(clines, output):
    shutil.copy(output / "loci.csv", outside := output.parent / "loci.csv")
    manifest = json.loads((output / "summary.json").read_text())
    manifest["checksums"]["../loci.csv"] = manifest["checksums"]["loci.csv"]
    (output / "summary.json").write_bytes(seal_content(json.dumps(manifest).encode()))
    clines.write(output)
    assert outside.exists()


@pytest.mark.parametrize("name", ["samples.csv", "zone.vcf.gz", "simulation.json"])
def test_an_edited_simulation_is_kept(cli, tmp_path, name):
    assert cli(*SIMULATE, "-o", tmp_path).returncode == 0
    assert cli(*SIMULATE, "-o", tmp_path, "--seed", 1).returncode == 0
    append_line(tmp_path / name)
    before = read_files(tmp_path)
    assert_refused(cli(*SIMULATE, "-o", tmp_path), name)
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("suffix", ["svg", "pdf", "png"])
def test_an_edited_figure_is_kept(cli, clines, output, suffix):
    command = "plot", output, "--figure", "triangle", "--format", suffix
    path, axes = output / f"figures/triangle.{suffix}", jhz.plot.triangle(clines)
    jhz.plot.save(axes, path, dpi=30)
    assert cli(*command, "--dpi", 40).returncode == 0
    if suffix == "png":
        Image.open(BytesIO(path.read_bytes())).verify()  # This checks each chunk's CRC.
    append_line(path)
    edited = path.read_bytes()
    assert_refused(cli(*command), path.name)
    with pytest.raises(jhz.InputError, match="edited"):
        jhz.plot.save(axes, path)
    assert path.read_bytes() == edited


def test_an_edited_report_is_kept(clines, output):
    append_line(path := output / "report.html")
    with pytest.raises(jhz.InputError, match="edited"):
        write_report(clines, path)
    assert path.read_text().endswith("\n\n")


def test_an_edited_or_foreign_spectrum_is_kept(cli, tmp_path):
    path = tmp_path / "pair.fs"
    command = "sfs", "build", *GENOTYPES, "--populations", "west", "east", "-o", path
    assert [cli(*command).returncode for _ in range(2)] == [0, 0]
    stored = STORED / "0.2.0/pair.fs"
    assert read_spectrum(path).counts == pytest.approx(read_spectrum(stored).counts)
    for content in (path.read_text().replace("west", "coast"), stored.read_text()):
        path.write_text(content)
        assert_refused(cli(*command), path.name)
        assert read_files(tmp_path) == {path.name: content.encode()}


@given(st.binary(), st.binary(), st.integers(0), st.integers(1, 255))
def test_a_change_to_any_byte_breaks_a_seal(tmp_path_factory, head, tail, index, flipped_bits):
    path = tmp_path_factory.mktemp("sealed") / "file"
    content = bytearray(seal_content(head + BLANK_SEAL.encode() + tail))
    path.write_bytes(content)
    assert verify_seal(path)
    content[index % len(content)] ^= flipped_bits
    path.write_bytes(content)
    assert not verify_seal(path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("individuals.csv", lambda text: text.replace("\n", ",note\n")),
        ("loci.csv", lambda text: text.replace(",0.", ",0.9", 1)),
        ("summary.json", lambda text: text.replace('"seed"', '"note": 1, "seed"')),
    ],
)
def test_an_edit_to_a_result_without_checksums_is_kept(clines, tmp_path, version, name, edit):
    directory = shutil.copytree(STORED / f"format-{version}/clines", tmp_path / "out")
    (directory / name).write_text(edit((directory / name).read_text()))
    before = read_files(directory)
    with pytest.raises(jhz.InputError, match=f"holds {name}, edited"):
        clines.write(directory)
    assert read_files(directory) == before


def test_a_report_without_a_checksum_is_kept_under_another_name(clines, tmp_path):
    directory = shutil.copytree(STORED / "format-2/clines", tmp_path / "out")
    report = (directory / "report.html").read_bytes()
    assert "report-0.2.0.html" in clines.write(directory)
    clines.write(directory)
    assert (directory / "report-0.2.0.html").read_bytes() == report


def test_other_output_without_checksums_opens_and_is_kept(cli, tmp_path):
    stored = shutil.copytree(STORED / "0.2.0", tmp_path / "stored")
    assert_refused(cli(*SIMULATE, "-o", stored / "simulation"), "samples.csv")
    options = "--figure", "triangle", "--format", "svg", "-o", stored / "figures"
    assert_refused(cli("plot", STORED / "format-2/clines", *options), "triangle.svg")
    ((_, (counts,)),) = open_table(stored / "sfs-table").chunks("counts")
    assert counts.shape[:2] == (1000, 2) and (counts.sum(-1) == 200).all()


def test_text_stored_at_a_fixed_width_opens():
    directory = STORED / "format-2/fixed-width-text"
    pd.testing.assert_frame_equal(jhz.load(directory).loci, pd.read_csv(directory / "loci.csv"))
