import numpy as np
import pandas as pd
import pytest

from benchmarks.writers import Sequenced
from jhz.simulate.reads import genotypes_from_ancestry, sample_reads, source_frequencies

TYPES = {"GT": "String", "PL": "Integer", "AD": "Integer", "DP": "Integer", "GQ": "Integer"}
TYPES |= {"GL": "Float", "GP": "Float"}


@pytest.fixture(scope="session")
def sequenced():
    """Ten samples of each source and 31 hybrids, at 120 loci on three chromosomes."""
    rng = np.random.default_rng(4)
    h = np.concatenate([np.zeros(10), np.linspace(0.1, 0.9, 31), np.ones(10)])
    ancestry = rng.binomial(2, h, (120, len(h)))
    genotypes = genotypes_from_ancestry(rng, ancestry, source_frequencies(rng, 120, 0.6))
    loci = pd.DataFrame(
        {
            "chrom": np.repeat(["chr1", "chr2", "chr3"], 40),
            "pos": np.tile(np.arange(1, 41) * 1000, 3),
            "id": [f"snp{number}" for number in range(120)],
        }
    )
    samples = pd.DataFrame(
        {
            "sample": ["001", "NA", "1E5", "=1+1", *(f"bird{n}" for n in range(4, len(h)))],
            "population": np.repeat(["west", "zone", "east"], [10, 31, 10]),
        }
    )
    return Sequenced(sample_reads(rng, genotypes, 4), loci, samples)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def vcf(write):
    """A VCF from records with spaces for tabs. One that starts at FORMAT gets a plain SNP."""

    def vcf(*records, samples="a b", meta="", name="test.vcf", declared=TYPES):
        header = "##fileformat=VCFv4.2\n" + meta
        for field, kind in declared.items():
            number = 1 if field in ("GT", "DP", "GQ") else "."
            header += f'##FORMAT=<ID={field},Number={number},Type={kind},Description="">\n'
        lines = [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}"]
        for rank, record in enumerate(records, 1):
            lines.append(f"1 {rank} . A G . . . {record}" if record[:2] in TYPES else record)
        return write(name, header + "".join(f"{line}\n" for line in lines).replace(" ", "\t"))

    return vcf


@pytest.fixture(scope="session")
def shown():
    """Cells as text: 0, 1 or 2 for a call, r or a for a haploid, . if missing and ? otherwise."""
    names = {(1, 0, 0): "0", (0, 1, 0): "1", (0, 0, 1): "2", (1, 1, 1): "."}
    names |= {(1, 0.5, 0): "r", (0, 0.5, 1): "a"}

    def shown(data):
        rows = data.likelihoods.tolist()
        return " ".join("".join(names.get(tuple(cell), "?") for cell in row) for row in rows)

    return shown
