"""Give each cell of a VCF, in any container, the best genotype field that it has."""

from collections.abc import Callable, Sequence

import numpy as np

from jhz.errors import InputError
from jhz.io import cells
from jhz.io.cells import ABSENT, MISSING
from jhz.io.source import Block, Locus, Tally

FIELDS = ("PL", "GL", "AD", "GP", "GT")
"""Best first: likelihoods, then reads, then posteriors, then calls."""
STACKS_FIELDS = ("PL", "AD", "GL", "GP", "GT")
"""The GL that Stacks writes behaves as a posterior."""
NO_GT = -3
"""In place of the alleles, where a record has no GT."""

Fetch = Callable[[str, np.ndarray], np.ndarray | None]
"""A field's `[row, sample, value]` array at some rows, or None if none of them has it.

Integers are negative where there is no value, and floats are NaN.
"""


def best_cells(
    fetch: Fetch,
    loci: Sequence[Locus],
    n_alleles: np.ndarray,
    samples: Sequence[str],
    name: str,
    tally: Tally,
    stacks: bool,
) -> Block:
    """The likelihoods of some biallelic records. `n_alleles` also counts `<*>` and its like."""
    rows, shape = np.arange(len(loci)), (len(loci), len(samples))

    def refuse(bad: np.ndarray, problem: str, among: np.ndarray = rows) -> None:
        if bad.any():
            row, column = np.argwhere(bad)[0].tolist()
            chrom, pos, _ = loci[among[row]]
            raise InputError(f"{name}, at {chrom}:{pos}: sample {samples[column]} {problem}.")

    polyploid = "has a polyploid genotype, and jhz models haploids and diploids; leave it out"
    gt = fetch("GT", rows)
    gt = np.full((*shape, 2), NO_GT, np.int8) if gt is None else widened(gt, 2, ABSENT)
    if gt.shape[2] > 2:
        refuse((gt[..., 2] >= MISSING) & (gt >= 0).any(axis=2), polyploid)
    first, second = gt[..., 0].copy(), gt[..., 1].copy()
    highest = np.maximum(first, second)
    refuse(highest >= n_alleles[:, None], "has an allele that ALT does not list; mend the record")
    uncalled = first == NO_GT
    haploid = second == ABSENT
    pending = uncalled | ((first >= 0) & (second != MISSING) & (highest <= 1))

    depth = _depth(fetch, pending)
    if depth is not None:
        pending &= depth != 0
    gq = fetch("GQ", rows) if tally.filters.min_gq else None

    likelihoods = np.ones((*shape, 3), np.float16)
    order = STACKS_FIELDS if stacks else FIELDS
    for field in dict.fromkeys((tally.genotype_field, "GT")) if tally.genotype_field else order:
        needy = np.flatnonzero(pending.any(axis=1))
        if not needy.size:
            break
        if field == "GT":
            valid = ~uncalled[needy]
            found = cells.from_alleles(np.minimum(first[needy], 1), np.minimum(second[needy], 1))
        elif (values := fetch(field, needy)) is None:
            continue
        elif field == "AD":
            found, valid = _from_depths(values, haploid[needy])
        else:
            if values.shape[2] > 3:
                extra = _present(values[..., 3], field) & (n_alleles[needy, None] == 2)
                refuse(extra & uncalled[needy], polyploid, needy)
            found, valid = _from_scaled(values, field, haploid[needy], uncalled[needy])
        valid &= pending[needy]
        if field == order[0] and len(needy) == len(rows):  # The usual case, without copies.
            found[~valid] = 1
            likelihoods = found
        else:
            likelihoods[needy] = np.where(valid[..., None], found, likelihoods[needy])
        pending[needy] &= ~valid
        tally.fields[field] += int(np.count_nonzero(valid))
    return Block(loci, likelihoods, depth, None if gq is None else _known(gq[..., 0]))


def _depth(fetch: Fetch, called: np.ndarray) -> np.ndarray | None:
    """DP, or else the sum of AD."""
    given = fetch("DP", np.arange(len(called)))
    depth = np.full(called.shape, -1, np.int32) if given is None else _known(given[..., 0])
    needy = np.flatnonzero((called & (depth < 0)).any(axis=1))
    reads = fetch("AD", needy) if needy.size else None
    if reads is None or reads.shape[2] < 2:
        return None if given is None else depth
    ref, alt = _known(reads[..., 0]), _known(reads[..., 1])
    from_reads = (depth[needy] < 0) & (ref >= 0) & (alt >= 0)
    depth[needy] = np.where(from_reads, ref + alt, depth[needy])
    return depth


def _from_depths(values: np.ndarray, haploid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reads = _known(widened(values, 2, MISSING)[..., :2])
    ref, alt = reads[..., 0], reads[..., 1]
    if haploid.any():  # Only the difference counts, and a heterozygote must not set the scale.
        excess = reads - np.minimum(ref, alt)[..., None]
        reads = np.where(haploid[..., None], excess, reads)
    found = cells.from_reads(reads)
    cells.make_haploid(found, haploid)
    return found, (ref >= 0) & (alt >= 0) & (ref + alt > 0)


def _from_scaled(
    values: np.ndarray, field: str, haploid: np.ndarray, uncalled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    values = widened(values, 3, MISSING if values.dtype.kind == "i" else np.nan)[..., :3]
    ref, mixed, alt = (_present(values[..., genotype], field) for genotype in range(3))
    haploid = haploid | (uncalled & ~alt)
    valid = ref & mixed & (alt | haploid)
    if (haploid := haploid & valid).any():
        own = values[haploid]
        values = values.copy()
        if_alt, if_ref = own[:, [0, 0, 2]], own[:, [0, 0, 1]]
        is_alt = alt[haploid, None]
        recoded = np.where(is_alt, if_alt, if_ref)
        values[haploid] = recoded
    if field == "GP":  # Phred-scaled before VCF 4.3, and then the least likely is above 1.
        phred = (values > 1.01).any(axis=2, keepdims=True)
        found = np.where(
            phred, cells.from_logs(values, cells.PHRED), cells.from_probabilities(values)
        )
    else:
        found = cells.from_logs(values, cells.PHRED if field == "PL" else cells.LOG10)
    if haploid.any():
        cells.make_haploid(found, haploid)
    return found, valid


def _present(values: np.ndarray, field: str) -> np.ndarray:
    return ~np.isnan(values) if field == "GL" and values.dtype.kind == "f" else values >= 0


def _known(values: np.ndarray) -> np.ndarray:
    floored = np.fmax(values, np.int32(MISSING))
    return np.fmin(floored, 2**29).astype(np.int32, copy=False)


def widened(values: np.ndarray, width: int, fill: float) -> np.ndarray:
    """With at least `width` values on the last axis."""
    if (short := width - values.shape[-1]) <= 0:
        return values
    return np.concatenate([values, np.full((*values.shape[:-1], short), fill, values.dtype)], -1)


def flare_cells(fetch: Fetch, loci: Sequence[Locus], name: str, tally: Tally) -> Block:
    """Local ancestry as FLARE writes it: the source of each haplotype, in AN1 and AN2."""
    first, second = (fetch(field, np.arange(len(loci))) for field in ("AN1", "AN2"))
    if first is None or second is None or max(first.max(), second.max()) > 1:
        chrom, pos, _ = loci[0]
        raise InputError(f"{name}, from {chrom}:{pos}: AN1 and AN2 must name one of two sources.")
    tally.fields["AN1 and AN2"] += first.size
    return Block(loci, cells.from_alleles(_known(first[..., 0]), _known(second[..., 0])))
