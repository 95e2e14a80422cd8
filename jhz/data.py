"""The one data type that every reader returns and every genotype analysis takes."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from jhz import disk
from jhz.errors import InputError, unknown

UNPLACED = "."
"""The chromosome of a locus whose file gives none. Its position is then its rank in the file."""

Parents = Sequence[str | Sequence[str]]
"""The two sources. Each is a population, a list of them, or their names joined by commas."""
_CHECKSUM_CELLS = 2**20  # In one block.


@dataclass(frozen=True)
class Data:
    """Genotype likelihoods at biallelic loci, with the tables that name both axes.

    Attributes:
        likelihoods: float16 `[locus, sample, 3]`, proportional to P(data | 0, 1 or 2 copies of
            the alternate allele), with a maximum of 1 in each cell. A call is one-hot and a
            missing cell is (1, 1, 1). A haploid cell is (ref, (ref + alt) / 2, alt), for which
            every diploid formula gives the haploid answer. No genotyping error is mixed in. The
            array may be mapped from disk, so take it a block of loci at a time.
        loci: one row a locus: `chrom` and `id` (text) and `pos` (int64).
        samples: one row a sample: `sample` and `population`, then the other columns of the
            user's table, all as text.
        kind: "ancestry" if the last axis counts copies from source 1 and not alleles.
        report: what the reader saw, ready for JSON. `sites` counts the sites in the input,
            `dropped` maps each reason to a count of sites, and `notes` holds sentences for the
            user. Readers add other keys.
    """

    likelihoods: np.ndarray
    loci: pd.DataFrame
    samples: pd.DataFrame
    kind: Literal["genotypes", "ancestry"] = "genotypes"
    report: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Data({len(self.loci):,} loci × {len(self.samples):,} samples, {self.kind})"

    def sources(self, parents: Parents) -> np.ndarray:
        """For each sample, 0 or 1 if it is a reference for that source, and otherwise -1."""
        if isinstance(parents, str) or len(parents) != 2:
            raise InputError(f"Two sources are needed, not {parents!r}. {_KNOWN_FREQUENCIES}")
        populations = self.samples["population"]
        names = list(populations.unique())
        source = np.full(len(populations), -1, np.int8)
        for side, parent in enumerate(parents):
            if isinstance(parent, str):
                parent = [parent] if parent in names else [p.strip() for p in parent.split(",")]
            for name in parent:
                if name not in names:
                    raise self._absent(name, names)
            members = populations.isin(parent).to_numpy()
            if (source[members] >= 0).any():
                raise InputError(
                    f"The same population is named for both parents; two sources are needed. "
                    f"{_KNOWN_FREQUENCIES}"
                )
            if members.sum() < 2:
                raise InputError(
                    f"Parent {','.join(parent)!r} has {'only one' if members.any() else 'no'} "
                    f"sample, and its allele frequencies need at least two. {_KNOWN_FREQUENCIES}"
                )
            source[members] = side
        return source

    def select_cells(self, rows: np.ndarray, names: Iterable[str]) -> np.ndarray:
        """`[row, name, 3]` likelihoods of the named samples. Absent samples have missing cells."""
        columns = pd.Index(self.samples["sample"]).get_indexer(list(names))
        cells = self.likelihoods.take(rows, 0).take(columns, 1).astype(np.float16, copy=False)
        cells[:, columns < 0] = 1
        return cells

    def compute_checksums(self, rows: np.ndarray, names: Iterable[str]) -> np.ndarray:
        """A CRC-32 of each row's position and its likelihoods in the named samples, in any order.

        Only each float16's high byte counts, so that another processor's rounding changes none.
        """
        names, checksums = sorted(names), np.empty(len(rows), np.uint32)
        positions, step = self.loci["pos"].to_numpy(), _CHECKSUM_CELLS // len(names) + 1
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            high_bytes = (self.select_cells(block, names).view(np.uint16) >> 8).astype(np.uint8)
            seeds = positions[block].tolist()
            checksums[start : start + step] = list(map(zlib.crc32, high_bytes, seeds))
            disk.release()
        return checksums

    def _absent(self, name: str, names: list[str]) -> InputError:
        if name in self.report.get("empty_populations", ()):
            return InputError(
                f"Parent {name!r} is in the sample table, but none of its samples has genotypes; "
                f"two sources are needed. {_KNOWN_FREQUENCIES}"
            )
        error = unknown("population", name, names)
        if len(names) < 3:
            return InputError(f"{error} Two sources are needed. {_KNOWN_FREQUENCIES}")
        return error


_KNOWN_FREQUENCIES = "Known frequencies (--frequencies) may stand in for reference samples."


def observed(likelihoods: np.ndarray) -> np.ndarray:
    """Which cells of `[..., 3]` likelihoods hold any data."""
    bits = np.asarray(likelihoods, np.float16).view(np.uint16)  # Integers compare far faster.
    return (bits[..., 0] != bits[..., 1]) | (bits[..., 1] != bits[..., 2])


def spool(blocks: Iterable[np.ndarray], n_samples: int) -> np.ndarray:
    """Join blocks of likelihoods in a temporary file, and map it, so memory does not limit size."""
    empty = np.empty((0, n_samples, 3), np.float16)
    cells = disk.joined({"cells": block} for block in chain([empty], blocks))["cells"]
    cells.flags.writeable = False
    return cells
