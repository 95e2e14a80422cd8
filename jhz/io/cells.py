"""From calls, reads and scaled likelihoods to the cells of `Data.likelihoods`."""

import numpy as np

READ_ERROR = 0.01
"""The chance that a read shows the other allele, where only read counts are given."""
MISSING, ABSENT = -1, -2
"""An allele that was not called, and the second allele of a haploid."""
PHRED, LOG10 = -np.log(10) / 10, np.log(10)

_CALLS = np.array([*np.eye(3), (1, 0.5, 0), (0, 0.5, 1), (1, 1, 1)], np.float16)

# NumPy is slow to round to float16, so exp is looked up, at steps as fine as float16 itself.
_STEPS = 2048
_EXP = np.exp(-np.arange(18 * _STEPS) / _STEPS).astype(np.float16)


def from_counts(counts: np.ndarray) -> np.ndarray:
    """From 0, 1 or 2 copies of the alternate allele. A negative count is missing."""
    return _CALLS.take(np.maximum(counts, MISSING), axis=0)


def from_alleles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From two alleles, each 0, 1 or `MISSING`. The second is `ABSENT` in a haploid."""
    codes = np.where(second == ABSENT, first + 3, first + second)
    return _CALLS.take(np.where((first < 0) | (second == MISSING), MISSING, codes), axis=0)


def from_logs(values: np.ndarray, scale: float = 1) -> np.ndarray:
    """From `[..., 3]` log likelihoods, which `scale` makes natural. A NaN makes a cell missing."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.multiply(values, -scale * _STEPS, dtype=np.float32)
        ref, het, alt = np.moveaxis(steps, -1, 0)
        best = np.minimum(np.minimum(ref, het), alt)
        for genotype in range(3):
            steps[..., genotype] -= best - 0.5
    steps[~np.isfinite(best)] = 0
    return _EXP[np.minimum(steps, len(_EXP) - 1, out=steps).astype(np.int32)]


def from_probabilities(values: np.ndarray) -> np.ndarray:
    """From `[..., 3]` likelihoods on any scale. A cell of zeros is missing."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return from_logs(np.log(values))


def from_reads(reads: np.ndarray) -> np.ndarray:
    """From `[..., 2]` counts of reference and alternate reads."""
    ref, alt = (np.maximum(reads[..., allele], 0).astype(np.float32) for allele in (0, 1))
    right, wrong = np.log(np.array([2 - 2 * READ_ERROR, 2 * READ_ERROR], np.float32))
    logs = (ref * right + alt * wrong, np.zeros_like(ref), ref * wrong + alt * right)
    return from_logs(np.stack(logs, axis=-1))


def make_haploid(cells: np.ndarray, where: np.ndarray) -> None:
    """Turn cells, in place, into those of one allele copy with their homozygotes' likelihoods."""
    ends = cells[where][:, ::2].astype(np.float32)
    ends[~ends.any(axis=1)] = 1
    ends /= ends.max(axis=1, keepdims=True)
    cells[where] = np.stack([ends[:, 0], ends.mean(axis=1), ends[:, 1]], axis=1)
