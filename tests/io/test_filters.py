"""Each filter removes what it should, and says how many."""

import pytest

import jhz
from benchmarks import writers


@pytest.fixture
def path(vcf):
    return vcf(
        "1 100 . A G 50 PASS . GT:DP:GQ 0/0:2:9 0/1:10:40 ./.:0:0",
        "1 150 . A G 10 PASS . GT:DP:GQ 0/0:9:30 1/1:90:99 0/1:9:30",
        "1 1100 . A G 50 low . GT:DP:GQ 0/0:9:30 0/1:9:30 0/1:9:30",
        "1 1200 . A G . . . GT:AD 0/1:4,4 0/0:1,0 ./.",
        "2 100 . A G 50 PASS . GT:DP:GQ 0/0:9:30 0/0:9:30 ./.:0:0",
        "2 200 . A G 50 PASS . GT:DP:GQ 0/1:9:30 ./.:0:0 ./.:0:0",
        samples="a b c",
    )


@pytest.mark.parametrize(
    ("options", "kept", "dropped"),
    [
        ({}, "1:100 1:150 1:1200 2:100 2:200", [1]),
        ({"keep_filtered": True}, "1:100 1:150 1:1100 1:1200 2:100 2:200", []),
        ({"min_qual": 20}, "1:100 1:1200 2:100 2:200", [1, 1]),
        ({"region": "2"}, "2:100 2:200", [4]),
        ({"region": "1:150-1,200"}, "1:150 1:1200", [3, 1]),
        ({"region": "1:100,2:101-"}, "1:100 2:200", [4]),
        ({"region": ["1:1-100", "2"]}, "1:100 2:100 2:200", [3]),
        ({"max_missing": 1 / 3}, "1:100 1:150 1:1200 2:100", [1, 1]),
        ({"max_missing": 0, "max_sample_missing": 0.5}, "1:100 1:150 1:1200 2:100", [1, 1]),
        ({"thin": 1000}, "1:100 1:1200 2:200", [1, 1, 1]),
        ({"one_per_locus": True}, "1:150 2:200", [1, 1, 2]),
    ],
)
def test_site_filters(path, options, kept, dropped):
    data = jhz.read(path, **options)
    assert " ".join(data.loci["chrom"] + ":" + data.loci["pos"].astype(str)) == kept
    assert (data.report["sites"], sorted(data.report["dropped"].values())) == (6, sorted(dropped))
    assert len(data.likelihoods) == len(data.loci)


@pytest.mark.parametrize(
    ("options", "cells", "masked"),
    [
        ({"min_depth": 3}, ".1. 021 ?..", {"depth below 3": 2}),
        ({"max_depth": 10}, "01. 0.1 ??.", {"depth above 10": 1}),
        ({"min_gq": 30}, ".1. 021 ??.", {"GQ below 30": 1}),
    ],
)
def test_genotype_filters(path, shown, options, cells, masked):
    data = jhz.read(path, region="1", **options)
    assert (shown(data), data.report["masked"]) == (cells, masked)


def test_sparse_samples_are_dropped_by_name(path, shown):
    data = jhz.read(path, {"a": "p", "b": "p", "c": "q"}, max_sample_missing=0.5)
    assert (shown(data), data.report["dropped_samples"]) == ("01 02 ?? 00 1.", ["c"])
    assert data.report["empty_populations"] == ["q"]
    assert "lack over 50% of loci: c" in data.report["notes"][0]


def test_a_sample_with_no_data_is_left_out_in_one_line(vcf):
    data = jhz.read(vcf("GT:DP 0/1:5 0/0:0"))
    assert data.samples["sample"].tolist() == ["a"]
    assert "test.vcf has no data for b" in data.report["notes"][0]


def test_rad_loci_are_named_by_id_on_a_reference(vcf):
    places = [(10, "7:10:+"), (30, "7:30:+"), (900_000, "loc8_pos3"), (900_009, "loc8_pos12")]
    path = vcf(*(f"1 {pos} {name} A G . . . GT 0/0 0/1" for pos, name in places))
    assert jhz.read(path, one_per_locus=True).loci["pos"].tolist() == [10, 900_000]
    path = vcf(*(f"1 {pos} . A G . . . GT 0/0 0/1" for pos, _ in places))
    with pytest.raises(jhz.InputError, match="use --thin"):
        jhz.read(path, one_per_locus=True)


@pytest.mark.parametrize("write", [writers.vcz, writers.plink, writers.beagle, writers.structure])
def test_filters_act_alike_on_other_formats(sequenced, tmp_path, write):
    options = {"region": "chr2:5000-30000", "max_missing": 0.02}
    data = jhz.read(write(sequenced, tmp_path), **options)
    wanted = sequenced.loci[(sequenced.calls < 0).sum(axis=1) <= 1]
    wanted = wanted.query("chrom == 'chr2' and 5000 <= pos <= 30000")
    assert data.loci["pos"].tolist() == wanted["pos"].tolist()
    assert list(data.report["dropped"].values()) == [94, 26 - len(wanted)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "chr1"}, "no chromosome 'chr1'; the choices are 1, 2"),
        ({"region": "1:9-3"}, "ends before it starts"),
        ({"region": "1:1-2"}, r"no biallelic SNP left \(6 outside the region\)"),
        ({"max_missing": 20}, "--max-missing is a share from 0 to 1"),
        ({"min_depth": -1}, "--min-depth must be 0 or more"),
        ({"min_depth": 500}, "no genotype for any sample"),
    ],
)
def test_bad_filters(path, options, message):
    with pytest.raises(jhz.InputError, match=message):
        jhz.read(path, **options)


@pytest.mark.parametrize("name", ["thin", "min_depth", "min_gq", "min_qual"])
def test_a_filter_with_nothing_to_act_on_is_refused(name):
    with pytest.raises(jhz.InputError, match="cannot apply"):
        jhz.read([[0, 1], [2, 1]], **{name: 5})
