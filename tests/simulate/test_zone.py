import inspect
import subprocess
import sys

import cyvcf2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import TRUTH, deme_means
from jhz.cli.simulate import command
from jhz.errors import InputError
from jhz.simulate.forward import Selection
from jhz.simulate.genomes import Genome, pack
from jhz.simulate.pedigree import breed
from jhz.simulate.zone import FILES, simulate_zone


def test_recombination_follows_haldanes_map():
    zone = simulate_zone(demes=0, classes={"BC0": 20_000}, loci=200, chromosomes=2, **TRUTH)
    first = zone.ancestry[:100]
    for step in (1, 10, 63, 64, 99):
        expected = (1 - np.exp(-2 * step / 100)) / 2
        assert (first[step:] != first[:-step]).mean() == pytest.approx(expected, rel=0.03)
    assert (zone.ancestry[99] != zone.ancestry[100]).mean() == pytest.approx(0.5, abs=0.012)
    assert zone.ancestry[0].mean() == pytest.approx(0.5, abs=0.012)


def test_pedigree_classes_have_mendels_means_and_hills_variance():
    expected = {"P0": (0, 0), "F1": (0.5, 1), "F2": (0.5, 0.5), "F3": (0.5, 0.5)}
    expected |= {"BC0": (0.25, 0.5), "BC1x2": (0.875, 0.25), "BC0x3": (0.0625, 0.125)}
    zone = simulate_zone(demes=0, classes=dict.fromkeys(expected, 2000), loci=500, **TRUTH)
    groups = zone.individuals.groupby("class")
    for name, means in expected.items():
        assert tuple(groups.get_group(name)[["h", "q10"]].mean()) == pytest.approx(means, abs=0.01)
    one_chromosome = (2 - 1 + np.exp(-2)) / 8
    assert groups.get_group("BC0")["q10"].var() == pytest.approx(one_chromosome / 10, rel=0.1)


def test_heterozygosity_decays_by_half_the_population_size_a_generation():
    settings = {"demes": 1, "deme_size": 20, "migration": 0, "generations": 30, "loci": 200}
    p = np.array([deme_means(**settings, chromosomes=200, seed=seed) for seed in range(40)])
    assert (2 * p * (1 - p)).mean() == pytest.approx(0.5 * (1 - 1 / 40) ** 30, rel=0.04)


@pytest.mark.parametrize("generations", [20, 80])
def test_a_neutral_cline_widens_by_diffusion(generations):
    p = deme_means(demes=30, deme_size=200, migration=0.2, generations=generations, loci=64)
    slope = np.diff(p.mean(0))
    variance = slope @ (np.arange(29) - 14) ** 2
    assert variance == pytest.approx(0.2 * generations, rel=0.08)


def test_a_tension_zone_has_bazykins_width():
    settings = {"demes": 24, "deme_size": 500, "migration": 0.4, "generations": 120}
    selected = {"loci": 1, "chromosomes": 1, "underdominant": 1, "selection": 0.1}
    p = np.array([deme_means(**settings, **selected, seed=seed)[0] for seed in range(4)])
    assert 4 * (p * (1 - p)).sum(1).mean() == pytest.approx(np.sqrt(8 * 0.4 / 0.1), rel=0.1)


@given(st.integers(0, 1000), st.floats(0, 1))
def test_fitness_is_the_product_over_selected_loci(seed, s):
    rng = np.random.default_rng(seed)
    bits = rng.random((6, 2, 2, 130)) < 0.5
    single, pairs = rng.choice(130, 5, replace=False), rng.choice(130, (3, 2))
    expected = np.ones(6)
    for individual, copies in enumerate(bits[:, :, 0].sum(1)):
        for locus in single:
            expected[individual] *= 1 - s * (copies[locus] == 1)
        for a, b in pairs:
            expected[individual] *= 1 - s * (2 - copies[a]) * copies[b] / 4
    np.testing.assert_allclose(Selection(s, single, pairs).fitness(pack(bits)), expected)


def test_pure_individuals_are_fully_fit():
    genome = Genome(np.full((70, 2), 0.5), 2, 1.0)
    selection = Selection(0.4, np.array([69]), np.array([[3, 66]]))
    rng = np.random.default_rng(0)
    found = [selection.fitness(breed(genome, name, 1, rng))[0] for name in ("P0", "P1", "F1")]
    assert found == pytest.approx([1, 1, 0.6 * 0.9])


def test_an_isolated_deme_purges_an_incompatibility():
    settings = {"demes": 1, "deme_size": 300, "migration": 0, "loci": 2, "chromosomes": 2}
    first, second = deme_means(**settings, generations=150, epistatic=1, selection=0.8)[:, 0]
    assert (1 - first) * second < 0.01


def test_alleles_follow_ancestry_and_errors_come_at_their_rate():
    zone = simulate_zone(demes=0, classes={"F2": 400}, loci=500, depth=0, genotype_error=0.05)
    p0, p1 = zone.loci[["p0", "p1"]].to_numpy().T[:, :, None]
    residual = zone.genotypes - (2 - zone.ancestry) * p0 - zone.ancestry * p1
    assert abs((residual * (p1 - p0) * (zone.ancestry - 1)).mean()) < 0.002
    assert (zone.observations != zone.genotypes).mean() == pytest.approx(0.05, rel=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"migration": float("nan")}, "migration must be"),
        ({"sampled": 300}, "cannot exceed"),
        ({"selection": 0.1}, "needs loci"),
        ({"underdominant": 2}, "need a strength"),
        ({"classes": {"f1": 2}}, "Did you mean 'F1'"),
        ({"demes": 0, "references": 0}, "Nobody"),
        ({"loci": 5_000_000}, "past the limit"),
        ({"demes": 10_000, "deme_size": 100_000, "sampled": 1}, "past the limit"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        simulate_zone(**settings)


def test_the_command_and_the_function_share_their_defaults():
    options = inspect.signature(command).parameters
    for name, parameter in inspect.signature(simulate_zone).parameters.items():
        assert (options[name].default or None) == (parameter.default or None)


def test_the_command_writes_a_vcf_that_matches_the_truth(cli, tmp_path):
    arguments = ("--loci", 50, "--depth", 60, "--generations", 5, "--classes", "F1=2, BC0=1")
    assert cli("simulate", "-o", tmp_path, *arguments).returncode == 0
    before = [(tmp_path / name).read_bytes() for name in FILES]
    assert cli("simulate", "-o", tmp_path, *arguments).returncode == 0
    assert [(tmp_path / name).read_bytes() for name in FILES] == before

    zone = simulate_zone(loci=50, depth=60, generations=5, classes={"F1": 2, "BC0": 1})
    vcf = cyvcf2.VCF(tmp_path / "zone.vcf.gz", gts012=True)
    samples = pd.read_csv(tmp_path / "samples.csv")
    assert vcf.samples == list(samples["sample"])
    assert (np.array([site.gt_types.copy() for site in vcf]) == zone.genotypes).mean() > 0.999
    distance = samples.groupby("population")["distance"].first()
    assert list(distance[["west", "deme01", "east"]]) == [0, 10, 130]


def test_a_full_disk_is_one_line(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, -1))"
    program = f"{limit}; from jhz.cli import main; main()"
    arguments = "simulate", "--generations", "2", "-o", tmp_path / "out"
    done = subprocess.run([sys.executable, "-Bc", program, *arguments], capture_output=True)
    expected = f"jhz: {tmp_path / 'out'}: File too large; free some space or write elsewhere.\n"
    assert (done.returncode, done.stderr.decode()) == (1, expected)


@pytest.mark.parametrize("name", FILES)
def test_the_command_spares_a_users_own_files(cli, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    result = cli("simulate", "-o", tmp_path)
    assert result.returncode == 1 and name in result.stderr
    assert (tmp_path / name).read_text() == '{"mine": 1}'
