"""How a data set is written down changes no estimate, and published results come back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

import jhz
from benchmarks import writers
from benchmarks.writers import WITH_CALLS, WITH_READS, Sequenced
from jhz.io import files, source

PARENTS = ("west", "east")
SCALES = {
    "h": lambda x: x,
    "q10": lambda x: x,
    "p0": lambda x: x,
    "center": logit,
    "gradient": np.log,
}


def fit(data, parents=PARENTS):
    return jhz.fit_clines(data, jhz.fit_ancestry(data, parents), joint=False)


def assert_same(result, reference, skip=()):
    """Each estimate agrees to within Monte Carlo error: a small part of its interval."""
    for name, keys in (("individuals", ["sample"]), ("loci", ["chrom", "pos"])):
        ours, theirs = (getattr(r, name).set_index(keys).sort_index() for r in (result, reference))
        assert ours.index.equals(theirs.index)
        for column in SCALES.keys() & set(ours) - set(skip):
            a, b, low, high = (
                SCALES[column](values.to_numpy())
                for values in (ours[column], *(theirs[column + end] for end in ("", "_lo", "_hi")))
            )
            assert (abs(a - b) / (high - low)).max() < 0.05, column
    for name in ("sigma_center", "sigma_gradient"):
        width = reference.summary[f"{name}_hi"] - reference.summary[f"{name}_lo"]
        assert result.summary[name] == pytest.approx(reference.summary[name], abs=0.05 * width)


@pytest.fixture(scope="module")
def refit(sequenced, tmp_path_factory):
    def refit(data=sequenced, write=writers.vcf, parents=PARENTS):
        paths = write(data, tmp_path_factory.mktemp("data"))
        return fit(
            jhz.read(
                paths, data.samples, locus_map=None if "bgc" not in paths[0].name else data.loci
            ),
            parents,
        )

    return refit


@pytest.fixture(scope="module")
def reference(refit):
    return refit()


@pytest.mark.parametrize("formats", [WITH_READS, WITH_CALLS], ids=["reads", "calls"])
def test_every_format_gives_the_same_estimates(refit, formats):
    first, *others = (refit(write=write) for write in formats.values())
    for other in others:
        assert_same(other, first)


@settings(max_examples=4)
@given(st.permutations(range(120)), st.permutations(range(51)))
def test_the_order_of_loci_and_samples(sequenced, refit, reference, loci, samples):
    reads = sequenced.reads[loci][:, samples]
    shuffled = Sequenced(reads, sequenced.loci.iloc[loci], sequenced.samples.iloc[samples])
    assert_same(refit(shuffled), reference)


@settings(max_examples=4)
@given(st.sets(st.integers(0, 119), min_size=30).map(list))
def test_swapping_ref_and_alt(sequenced, refit, reference, swapped):
    reads = sequenced.reads.copy()
    reads[swapped] = reads[swapped, :, ::-1]
    result = refit(replace(sequenced, reads=reads))
    flipped = result.loci["id"].isin(sequenced.loci["id"][swapped])
    result.loci["p0"] = result.loci["p0"].mask(flipped, 1 - result.loci["p0"])
    assert_same(result, reference)


@settings(max_examples=3)
@given(st.integers(1, 5000))
def test_the_chunk_size(refit, reference, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "PIECE_BYTES", size)
        patch.setattr(source, "BLOCK_CELLS", size)
        pd.testing.assert_frame_equal(refit().loci, reference.loci)


@settings(max_examples=3)
@given(st.integers(0, 120), st.integers(1, 400))
def test_a_stretch_of_useless_sites_is_dropped_and_counted(sequenced, refit, reference, at, count):
    useless = np.zeros((4, count, 51, 2), np.int16)
    useless[0, ..., 0] = useless[1, ..., 1] = 5
    useless[2, :, 10:] = 3
    reads = np.insert(sequenced.reads, at, useless.reshape(-1, 51, 2), axis=0)
    names = pd.DataFrame({"chrom": "extra", "pos": np.arange(4 * count) + 1, "id": "."})
    loci = pd.concat([sequenced.loci[:at], names, sequenced.loci[at:]])
    result = refit(Sequenced(reads, loci, sequenced.samples))
    assert_same(result, reference)
    before, after = (r.summary["counts"]["dropped"] for r in (reference, result))
    added = {why: n - before.get(why, 0) for why, n in after.items() if n > before.get(why, 0)}
    assert added == {"monomorphic": 2 * count, "no data in one parent": count, "no data": count}


def test_swapping_the_parents_mirrors_the_estimates(refit, reference):
    result = refit(parents=PARENTS[::-1])
    result.individuals["h"] = 1 - result.individuals["h"]
    result.loci[["center", "p0"]] = np.c_[1 - result.loci["center"], result.loci["p1"]]
    assert_same(result, reference)


def test_no_fixed_differences_are_needed():
    rng = np.random.default_rng(0)
    h = np.repeat([0, 0.25, 0.75, 1], [20, 5, 6, 20])
    data = jhz.read(
        rng.binomial(2, 0.3 + 0.4 * h[:, None], (51, 500)),
        np.repeat(["west", "zone", "east"], [20, 11, 20]),
    )
    ancestry = jhz.fit_ancestry(data, PARENTS)
    assert len(ancestry.loci) > 490
    assert abs(ancestry.individuals["h"] - h)[20:31].mean() < 0.05


def against_bgc(loci, alpha, beta):
    """Where bgc's interval excludes 0, how often jhz has the same sign; and rank correlations.

    A positive alpha favours source 1, as does a centre below ½. A positive beta is a steep cline.
    """
    for ours, path in ((-logit(loci["center"]), alpha), (np.log(loci["gradient"]), beta)):
        theirs = pd.read_csv(path).iloc[loci["pos"] - 1].set_axis(loci.index)
        sure = theirs["0.950_CI_LB"] * theirs["0.950_CI_UB"] > 0
        yield (ours * theirs["median"] > 0)[sure].mean(), ours.corr(theirs["median"], "spearman")


def test_sparrows_against_bgc(real_data):
    folder = real_data / "sparrow"
    spanish = "LesinaSPANISH,Lauro_Lesina,MasseriaFontanarosa,MasseriaMustazzo"
    data = jhz.read(folder / "RB_Italy_ggcline_precol_headers_diploidND2.csv")
    result = fit(data, ("Kralove,Oslo", spanish))
    birds = pd.read_csv(folder / "id_italy.csv")
    published = pd.read_csv(folder / "hi.out_italy.txt")["median"][birds["BGC"]]
    h = result.individuals.set_index("sample")["h"][birds["individual"]]
    assert np.corrcoef(h, published)[0, 1] >= 0.99
    found = list(against_bgc(result.loci, folder / "a.out_italy.txt", folder / "b.out_italy.txt"))
    assert (np.array(found) > [0.8, 0.6]).all()


@pytest.fixture(scope="module")
def chickadees(real_data):
    folder = real_data / "chickadee"
    paths = [folder / f"{name}.txt.gz" for name in ("black_capped", "Carolina", "admixed")]
    result = fit(jhz.read(paths, folder / "admixed_order.tsv"), ("black_capped", "Carolina"))
    chains = [pd.read_csv(folder / f"run{n}_output/hi.txt")["median"].to_numpy() for n in (1, 2)]
    return folder, result, result.individuals[108:].set_index("sample")["h"], chains


def test_chickadees_against_structure_and_bgc(chickadees):
    folder, result, h, chains = chickadees
    structure = pd.read_csv(folder / "popmap_w_structure.txt", sep=" ", header=None, index_col=0)
    ours, *theirs = np.corrcoef([1 - structure[2][h.index], h, *chains])[0, 1:]
    assert ours >= 0.99 > 0.975 > max(theirs)
    assert np.corrcoef([h, *chains])[0].min() > 0.97
    outputs = (folder / f"run1_output/{name}est.txt.gz" for name in ("alpha", "beta"))
    found = list(against_bgc(result.loci, *outputs))
    assert (np.array(found) > [0.7, 0.5]).all()


@pytest.mark.xfail(strict=True, reason="bgc's own indexes are drawn toward ½; see docs/input.md")
def test_chickadee_indexes_correlate_with_bgc_at_99(chickadees):
    *_, h, chains = chickadees
    assert np.corrcoef([h, *chains])[0].min() >= 0.99
