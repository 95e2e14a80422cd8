"""Every public file of genotypes reads, with the counts that its README gives."""

from collections import Counter

import numpy as np
import pytest

import jhz
from jhz.data import observed

CHICKADEES = "black_capped.txt.gz Carolina.txt.gz admixed.txt.gz"
CROWS = "Cb.s62.r0.05.maf0.02.het0.5.str.tsv.unlinked.gz"
REDSTARTS = "amre.breeding.ind85.ds_2x.sites-filter.top_50_each.beagle.gz"
SPARROWS = "RB_Italy_ggcline_precol_headers_{}ND2.csv"


@pytest.fixture
def read(real_data):
    def read(name, files, table=None, **options):
        folder = real_data / name
        return jhz.read([folder / f for f in files.split()], table and folder / table, **options)

    return read


def check(data, sites, samples, field=None, **sizes):
    assert (data.report["sites"], len(data.samples)) == (sites, samples)
    assert next(iter(data.report["fields"]), None) == field
    found = Counter(data.samples["population"].str.replace(" ", "_"))
    assert {name: found[name] for name in sizes} == sizes


def test_crayfish(read):
    data = read("crayfish", "first_filter.vcf.gz", "population_table.csv")
    check(data, 1882, 215, "GT", Rusticus=27, Samborni=39, Hybrid=149)
    assert data.report["dropped"] == {"multiallelic": 41}
    assert data.report["not_in_table"] == ["KOC14_LN2"]
    assert data.report["dropped_samples"] == ["KOA04"]
    assert 1 - observed(data.likelihoods).mean() == pytest.approx(0.68, abs=0.01)
    assert len(read("crayfish", "first_filter.vcf.gz", one_per_locus=True).loci) <= 446


def test_killifish(read):
    data = read("killifish", "200BestSNPs.vcf.gz", "popmap.tsv")
    check(data, 200, 39, "GL", Koce=11, Kher=21, Hybrid=7)
    calls = read("killifish", "200BestSNPs.vcf.gz", field="GT").likelihoods
    assert calls[:, :11, 2].all() and calls[:, 11:32, 0].all()
    with pytest.raises(jhz.InputError, match="No sample of"):  # Other names, in another order.
        read("killifish", "200BestSNPs.vcf.gz", "SampleInfo.txt")


def test_marsh_wrens(read):
    data = read("marsh-wren", "unlinked.filtered.vcf.gz", "samples.with.qvalues.plus.song.info.csv")
    check(data, 3087, 137, "AD", NEBRASKA=10, LOSTWOODS=9)
    assert data.loci["chrom"].is_unique


def test_parrots(read):
    check(
        read("parrots", "parrotsnpsunfiltered.vcf.gz", "parrotsamples.txt"), 10870, 30, "GT", CA=22
    )
    data = read("parrots", "parrotsnpsunfiltered.vcf.gz", "popmap.tsv")
    check(data, 10870, 30, "GT", finschi_Mexico=4, viridigenalis_Mexico=4, California=22)


def test_towhees(read):
    data = read("towhee", "towhee.75.mac2.unlinked.nomito.vcf.gz", "sample.locs.csv")
    check(data, 2668, 32, "PL", Tapalpa=4, El_Venerable=4)
    assert set(data.samples["sex"]) <= {"male", "female"}


def test_chickadees(read, real_data):
    places = real_data / "chickadee/genetic_map.txt"
    data = read("chickadee", CHICKADEES, "admixed_order.tsv", locus_map=places)
    check(data, 6748, 164, "AD", black_capped=41, Carolina=67, admixed=56)
    assert data.samples["sample"][108] == "132075_32592"
    assert data.loci.iloc[0].tolist() == ["1", 684563, "locus_1"]


def test_crows(read):
    table = "parental_define_from_Clumpp_0.98.csv"
    data = read("crow", CROWS, table, population_column="A_parental")
    check(data, 7292, 62, **{"1": 18})
    assert (len(data.loci), (data.samples["N_parental"] == "1").sum()) == (7292, 10)


def test_redstarts(read):
    table = "amre.breeding.ind85.reference_k5.IDs.txt"
    data = read("redstart-beagle", REDSTARTS, table, samples_in_order=True)
    check(data, 449, 85, Northwest=15, SouthDakota=13, South=23, Northeast=20, Newfoundland=14)
    assert data.loci.iloc[0].tolist()[:2] == ["scaffold2|size3399639", 166219]


@pytest.mark.parametrize("ploidy", ["diploid", "haploid"])
def test_sparrows(read, ploidy):
    data = read("sparrow", SPARROWS.format(ploidy))
    check(data, 77, 569, LesinaSPANISH=8)
    assert data.samples["population"].isin(["Kralove", "Oslo"]).sum() == 84
    assert data.loci["id"][0] == "ND2"
    assert (data.likelihoods[0, :, 1] == 0.5).any() == (ploidy == "haploid")


@pytest.mark.filterwarnings("ignore:Missing constructor", "ignore:Unknown encoding")
@pytest.mark.parametrize("name", ["genotypes", "gliks"])
def test_bgchm_examples(real_data, name):
    import rdata

    objects = rdata.read_rda(real_data / f"bgchm-simulated/{name}.rda")
    stem = {"genotypes": "Gen", "gliks": "Glik"}[name]
    data = jhz.read({group: objects[stem + group] for group in ("Hybrids", "P0", "P1")})
    check(data, 51, 200, Hybrids=100, P0=50, P1=50)
    if name == "genotypes":
        np.testing.assert_array_equal(data.likelihoods[:, :100].argmax(2).T, objects["GenHybrids"])
