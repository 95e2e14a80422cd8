"""Ploidy on sex chromosomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jhz.data import Data
from jhz.errors import InputError, listing, unknown

_SEXES = {"f": "F", "female": "F", "zw": "F", "xx": "F", "♀": "F"}
_SEXES |= {"m": "M", "male": "M", "zz": "M", "xy": "M", "♂": "M"}
_UNKNOWN = {"", "u", "unk", "unknown", "na", "n/a", "nan", "none", "nd", "?", ".", "-", "juvenile"}


class Ploidy(NamedTuple):
    """Masks: the sex-linked loci, and the samples that are haploid or of unknown sex there."""

    sex_linked: np.ndarray
    haploid: np.ndarray
    unsexed: np.ndarray

    def apply(self, cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        """Correct a block of likelihoods in place. A haploid's heterozygous call is missing."""
        linked = self.sex_linked[rows]
        if linked.any():
            where = np.ix_(linked, self.haploid[columns])
            ends = cells[where][..., ::2].astype(np.float32)
            peak = ends.max(-1, keepdims=True)
            ends = np.where(peak < 1e-3, 1, ends / np.maximum(peak, 1e-3))
            cells[where] = np.stack([ends[..., 0], ends.mean(-1), ends[..., 1]], axis=-1)
            cells[np.ix_(linked, self.unsexed[columns])] = 1


def find_ploidy(data: Data, z_chrom: Sequence[str], x_chrom: Sequence[str]) -> Ploidy:
    """Females are haploid on a Z, and males on an X."""
    nobody = np.zeros(len(data.samples), bool)
    if z_chrom and x_chrom:
        raise InputError("Name a Z chromosome or an X chromosome, not both.")
    if not (names := z_chrom or x_chrom):
        return Ploidy(np.zeros(len(data.loci), bool), nobody, nobody)
    chromosomes = list(data.loci["chrom"].unique())
    for name in names:
        if name not in chromosomes:
            raise unknown("chromosome", name, chromosomes)
    if "sex" not in data.samples:
        raise InputError("A sex chromosome needs a sex column (F or M) in the sample table.")
    typed = data.samples["sex"].fillna("").astype(str).str.strip().str.casefold()
    if strange := sorted(set(typed) - set(_SEXES) - _UNKNOWN):
        raise InputError(
            f"The sex column holds {listing(strange)}; write F, M, or nothing where it is unknown."
        )
    sex = typed.map(_SEXES)
    linked = data.loci["chrom"].isin(names).to_numpy()
    return Ploidy(linked, (sex == ("F" if z_chrom else "M")).to_numpy(), sex.isna().to_numpy())
