"""Bad input gets one line that names it: never a traceback, and never a hang."""

import bz2
import os
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest

import jhz
from benchmarks import writers
from benchmarks.writers import Sequenced
from jhz.io import read_frequencies, read_groups, read_hybrid_index, rows, source, tables
from tests.io.test_formats import STRUCTURES, TABLES

BEAGLE = "marker allele1 allele2 a a a\n1_5 0 1 0.1 0.2 0.7\n"
ROUNDS = int(os.environ.get("JHZ_FUZZ_ROUNDS", 60))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.vcf", "", "is empty"),
        ("x.vcf", "sample,pop\na,b\n", "does not begin as a VCF"),
        ("x.vcf", "<!DOCTYPE html><html>", "web page"),
        ("x.vcf", "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO\n", "line 2.*tabs"),
        ("x.vcf", "## x \n" * 40 + "text", "does not begin as a VCF"),
        ("x.bz2", bz2.compress(b"text"), "not by gzip"),
        ("x.fa", ">one\nACGT\n", "FASTA"),
        ("x.png", b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        ("x.csv", "sample,population\na,west\nb,east\n", "line 2: 'west' .* not a genotype"),
        ("x.csv", "id,x,y\na,0,1\nb,0\nc,1,1\n", "line 3: 2 cells where 3"),
        ("x.csv", "id,x,y\na,0,1\nb,0,1,2\nc,1,1\n", "line 3: 4 cells where 3"),
        ("x.csv", "id,x,y\na,0\nb,0,1\nc,1,1\n", "line 2: 2 cells where 3"),
        ("x.csv", "0,1,1\n0,1,2,2\n1,1,0,2\n1,1,0,0\n", "line 1: 3 cells where 4"),
        ("x.csv", "id,x,y\na,0,1\nb,4,1\nc,1,1\n", "line 3: '4' in column 2 .* polyploids"),
        ("x.csv", "id,x,y\na,0.1,1.9\nb,0.4,1.2\n", "line 2: '0.1' .* dosages"),
        ("x.csv", "id,x,y\na,0,1\na,1,1\nb,1,1\nc,0,0\n", "duplicate sample, 'a'"),
        ("x.csv", "id,x,y\na,0,A/G\nb,1,G/G\n", "mixes genotypes"),
        ("x.txt", "".join(f"s{n}" + " 1 2 0 0 2 2" * 9 + "\n" for n in range(5)), "--format struc"),
        ("x.str", "x y\na 1 1\na 1 2\nb 1 1\nc 1 1\nc 2 2\nd 1 1\nd 1 1\n", "sample b does not"),
        ("x.str", "x y\n" + "a 1 1\n" * 4 + "b 1 2\n" * 4, "polyploid"),
        ("x.str", "x y\na 1 1\na 1 2\nb 1\nb 1 1\n", "line 4: 2 cells where 3"),
        ("x.beagle", BEAGLE + "1_6 0 1 0.1 nan 0.7\n", "line 3: value 2 is 'nan'"),
        ("x.beagle", BEAGLE + "1_6 0 1 0.1 0.7\n", "line 3: 2 values where 3"),
        ("x.beagle", BEAGLE[:-2], "cut short"),
        ("x.mpgl", "1 3\na\n1:5 0 10 20\n", "holds 1 loci, but its first line says 3"),
        ("x.mpgl", "2 1\na b\n1:5 0 1 2 3 4 0 1 2 3 4\n", "polyploid"),
        ("x.txt", "locus_1\n5 0\n3 3\nlocus_2\n5 0\n", "line 4: this locus has 1 individuals"),
        ("x.txt", "locus_1\n5 0\n3 3\nlocus_2\n5 0\n3 NaN\n", "line 6: a whole count"),
        ("x.msp", "#Subpopulation order/codes: a=0\tb=1\tc=2\n#chm\n", "two sources"),
    ],
)
def test_bad_files(write, name, content, message):
    with pytest.raises(jhz.InputError, match=message) as refusal:
        jhz.read(write(name, content))
    assert name in str(refusal.value)


def test_bad_sets_of_files(vcf, sequenced, tmp_path):
    path = vcf("GT 0/0 0/1")
    (bed,) = writers.plink(sequenced, tmp_path)
    bed.write_bytes(bed.read_bytes()[:-13])
    for given, message in (
        (tmp_path / "tset.vcf", "does not exist. Did you mean .*test.vcf"),
        ("s3://bucket.invalid/test.vcf", "not a local file"),
        (tmp_path, "not a VCF Zarr store"),
        (bed, "cut short"),
        ([path, path], "given twice"),
        ([path, vcf("GT 0/0 0/1", name="copy.vcf")], "hold the same loci"),
        ([path, vcf("GT 0/0", samples="c", name="c.vcf")], "share no sample"),
        (vcf(name="none.vcf"), "header but no sites"),
        (vcf("GT 0/0 0/1", samples="a a", name="twice.vcf"), "duplicate sample, 'a'"),
        (vcf("GT ./. ./.", name="blank.vcf"), "no genotype for any sample"),
    ):
        with pytest.raises(jhz.InputError, match=message):
            jhz.read(given)


@pytest.mark.parametrize("array", ["call_genotype", "call_PL", "variant_position"])
def test_a_zarr_store_that_lost_a_chunk(sequenced, tmp_path, array):
    (store,) = writers.vcz(sequenced, tmp_path)
    next((store / array).glob("0*")).unlink()
    with pytest.raises(jhz.InputError, match=f"cut short.*{array}"):
        jhz.read(store)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros(3), "shape"),
        ([[0, 1], [2]], "differ in length"),
        ([[0, 0.5]], "0.5 for sample 1 at locus_2"),
        ([[0, 4]], "polyploid"),
        (np.zeros((2, 2, 5)), "polyploid"),
        (np.array([[[0.5, np.nan, 0.5]]]), "three NaN"),
        (np.array([[[0, 10, 20]]]), "field='PL'"),
        (pd.DataFrame({"x": ["0", "1", "what"]}), "'what'"),
        ({"a": np.zeros((2, 3)), "b": np.zeros((2, 4))}, "same loci"),
    ],
)
def test_bad_arrays(given, message):
    with pytest.raises(jhz.InputError, match=message):
        jhz.read(given)


def test_limits(vcf, monkeypatch):
    with pytest.raises(jhz.InputError, match="100,001 samples, and the limit is 100,000"):
        jhz.read(vcf(samples=" ".join(map(str, range(100_001)))))
    with pytest.raises(jhz.InputError, match="limit of 50,000,000 loci"):
        jhz.read(np.broadcast_to(0, (2, 50_000_001)))
    monkeypatch.setattr(source, "MAX_LOCI", 2)
    with pytest.raises(jhz.InputError, match="limit of 2 loci"):
        jhz.read(vcf(*["GT 0/0 0/1"] * 3))
    monkeypatch.setattr(rows, "MAX_BYTES", 100)
    with pytest.raises(jhz.InputError, match="larger than a table"):
        tables.read_table(__file__)


SCRAPS = [b"", b"\n", b"\r", b"\t", b" ", b",", b";", b'"', b"#", b"-", b".", b":", b"/", b"\0"]
SCRAPS += [b"NA", b"nan", b"inf", b"-9", b"0", b"7", b"1e999", b"9" * 25, b"\xff", "²é".encode()]


def mutated(content, rng):
    for _ in range(rng.randint(1, 3)):
        lines = content.splitlines(keepends=True) or [b""]
        row, at = rng.randrange(len(lines)), rng.randrange(len(content) + 1)
        content = rng.choice(
            [
                content[:at],
                b"".join(lines[:row] + lines[row + 1 :]),
                b"".join(lines[: row + 1] + lines[row:]),
                b"".join(lines[:row]),
                content.replace(content[at : at + 1] or b"?", rng.choice(SCRAPS)),
                *[content[:at] + rng.choice(SCRAPS) + content[at + rng.randrange(4) :]] * 4,
            ]
        )
    return content


def fuzz(path, read, rounds=ROUNDS):
    rng, clean, refused = random.Random(path.name), path.read_bytes(), 0
    for _ in range(rounds):
        path.unlink()
        path.write_bytes(content := mutated(clean, rng))
        try:
            read()
        except jhz.InputError:
            refused += 1
        except Exception as error:
            error.add_note(repr(content))
            raise
    path.write_bytes(clean)
    assert refused


TEXT = {"RFMix": writers.rfmix} | writers.WITH_READS | writers.WITH_CALLS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted(TEXT.keys() - {"VCF.gz", "BCF", "VCF Zarr"}))
def test_fuzzed_genotypes(sequenced, tmp_path, name):
    small = Sequenced(sequenced.reads[:5, ::13], sequenced.loci[:5], sequenced.samples[::13])
    (path,) = TEXT[name](small, tmp_path)

    def read():
        data = jhz.read(path)
        assert data.likelihoods.shape == (len(data.loci), len(data.samples), 3)
        assert (data.likelihoods.max(axis=2) == 1).all()

    for target in (
        [path.with_suffix(".bim"), path.with_suffix(".fam")] if name == "PLINK" else [path]
    ):
        fuzz(target, read)


@pytest.mark.filterwarnings("error")
def test_fuzzed_dialects(write):
    others = ["locus 0\n7 3\nlocus 1\n0 5\n", "chrom\tposition\t2,0\t1,1\t0,2\n1\t5\t1\t0\t0\n"]
    for suffix, texts in ((".str", STRUCTURES.values()), (".txt", [*TABLES.values(), *others])):
        for number, text in enumerate(texts):
            path = write(f"{number}{suffix}", text)
            fuzz(path, partial(jhz.read, path), ROUNDS // 3)


@pytest.mark.filterwarnings("error")
def test_fuzzed_tables(vcf, write):
    path = vcf("GT 0/0 0/1", "GT 1/1 0/1")
    data = jhz.read(path)
    for name, text, read in (
        ("s.csv", "sample,pop,sex\na,west,F\nb,east,M\n", lambda table: jhz.read(path, table)),
        ("popmap", "a\twest\nb\teast\n", lambda table: jhz.read(path, table)),
        ("h.txt", "sample h\na 0.5\nb 1\n", lambda table: read_hybrid_index(table, data)),
        (
            "p.csv",
            "chr;pos;p0;p1\n1;1;0,5;1\n1;2;0;1\n",
            lambda table: read_frequencies(table, data),
        ),
        ("g.bed", "1\t0\t1\tx\n1\t1\t5\ty\n", lambda table: read_groups(table, data)),
        ("m.csv", "chr,pos\n1,5\n1,9\n", lambda table: jhz.read([[0, 1]], locus_map=table)),
    ):
        table = write(name, text)
        fuzz(table, partial(read, table))
