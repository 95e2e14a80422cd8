"""From true genotypes to what a lab would hand over: reads, likelihoods and a VCF."""

import os
import zlib
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from jhz.data import Data

READ_ERROR = 0.01


def source_frequencies(rng: np.random.Generator, n_loci: int, fst: float) -> np.ndarray:
    """`[locus, 2]` frequencies that drifted apart from a common one (Balding and Nichols 1995).

    An Fst of 1 gives fixed differences.
    """
    if fst >= 1:
        flipped = rng.random(n_loci) < 0.5
        return np.stack([flipped, ~flipped], axis=1).astype(float)
    common = rng.uniform(0.05, 0.95, (n_loci, 1))
    size = (1 - fst) / fst
    return rng.beta(common * size, (1 - common) * size, (n_loci, 2))


def genotypes_from_ancestry(
    rng: np.random.Generator, ancestry: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """`[locus, sample]` alternate allele counts, from counts of copies from source 1."""
    p0, p1 = frequencies.T[:, :, None]
    copies = (rng.random(ancestry.shape) < np.where(ancestry > copy, p1, p0) for copy in (0, 1))
    return np.add(*copies, dtype=np.int8)


def sample_reads(
    rng: np.random.Generator, genotypes: np.ndarray, depth: float, error: float = READ_ERROR
) -> np.ndarray:
    """`[locus, sample, 2]` reference and alternate read counts, at a Poisson depth."""
    total = rng.poisson(depth, genotypes.shape)
    alternate = rng.binomial(total, _alternate_share(error)[genotypes])
    return np.stack([total - alternate, alternate], axis=-1).astype(np.int16)


def _alternate_share(error: float) -> np.ndarray:
    return np.array([error, 0.5, 1 - error])


def _log_likelihoods(reads: np.ndarray, error: float) -> np.ndarray:
    share = _alternate_share(error)
    log = reads[..., :1] * np.log1p(-share) + reads[..., 1:] * np.log(share)
    return log - log.max(-1, keepdims=True)


def as_data(
    observations: np.ndarray, loci: pd.DataFrame, samples: pd.DataFrame, error: float = READ_ERROR
) -> Data:
    """`Data` from `[locus, sample]` calls (-1 if missing) or `[locus, sample, 2]` read counts."""
    if observations.ndim == 2:
        likelihoods = np.vstack([np.eye(3), np.ones(3)]).astype(np.float16)[observations]
    else:
        likelihoods = np.exp(_log_likelihoods(observations, error)).astype(np.float16)
    report = {"sites": len(loci), "dropped": {}, "notes": []}
    return Data(likelihoods, loci[["chrom", "pos", "id"]], samples.astype(str), report=report)


def write_vcf(
    path: str | os.PathLike[str],
    observations: np.ndarray,
    loci: pd.DataFrame,
    samples: Sequence[str],
    error: float = READ_ERROR,
) -> None:
    """Write calls as GT, or read counts as GT:AD:DP:PL, gzipped if the name ends in `.gz`."""
    calls = ["0/0", "0/1", "1/1", "./."]
    if observations.ndim == 2:
        fields, cells, codes = "GT", calls, observations
    else:  # Few pairs of counts occur, so each is formatted once.
        base = int(observations.max(initial=0)) + 1
        pairs = observations[..., 0].astype(np.int64) * base + observations[..., 1]
        codes, distinct = pd.factorize(pairs.ravel())
        codes = codes.reshape(pairs.shape)
        reads = np.stack(np.divmod(distinct, base), axis=1)
        phred = np.rint(-10 / np.log(10) * _log_likelihoods(reads, error)).astype(int)
        fields = "GT:AD:DP:PL"
        cells = [
            f"{calls[pl.argmin() if ref + alt else -1]}:{ref},{alt}:{ref + alt}:"
            + ",".join(map(str, pl))
            for (ref, alt), pl in zip(reads, phred, strict=True)
        ]
    header = [
        "##fileformat=VCFv4.2",
        "##source=jhz",
        *(f"##contig=<ID={name}>" for name in loci["chrom"].unique()),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads of each allele">',
        '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">',
        '##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred-scaled likelihoods">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples]),
    ]
    text = np.array(cells, object)
    path = Path(path)
    sites = zip(loci["chrom"], loci["pos"], loci["id"], codes, strict=True)
    records = (
        f"{chrom}\t{pos}\t{name}\tA\tG\t.\tPASS\t.\t{fields}\t" + "\t".join(text[row])
        for chrom, pos, name, row in sites
    )
    # A GzipFile prints a traceback from its finalizer after the disk has filled.
    compressor = zlib.compressobj(2, wbits=31) if path.suffix == ".gz" else None
    with path.open("wb") as file:
        for line in chain(header, records):
            content = f"{line}\n".encode()
            file.write(compressor.compress(content) if compressor else content)
        if compressor:
            file.write(compressor.flush())
