"""Choose the loci that tell the sources apart, and hold what is known of the sources at each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jhz import disk
from jhz.ancestry import parents as sources
from jhz.ancestry.cells import CHUNK, Batch, Cells, pieces
from jhz.ancestry.likelihood import Moments
from jhz.ancestry.sex import find_ploidy
from jhz.data import Data, Parents, observed
from jhz.errors import InputError
from jhz.infer.batch import map_chunks, map_pieces, serial_blas, take

_PRIOR_LOCI = 20_000
_NO_DATA, _NO_PARENT, _MONOMORPHIC, _UNLISTED = _REASONS = (
    "no data",
    "no data in one parent",
    "monomorphic",
    "no known frequencies",
)


class Choice(NamedTuple):
    """The arguments of `fit_ancestry` that decide the markers."""

    parents: Parents | None = None
    frequencies: Any = None
    min_afd: float = 0.1
    error_rate: float = 0.001
    plug_in: bool = False
    z_chrom: Sequence[str] = ()
    x_chrom: Sequence[str] = ()


@dataclass(frozen=True, repr=False)
class Markers:
    """The informative loci of a data set. An `index` counts these, not the data's rows.

    Attributes:
        rows: each marker's row in the data.
        identities: a hash of each one's name, for random numbers and subsets.
        moments: of the sources' frequencies.
        angles: the posterior that clines integrate over; None if frequencies are taken as known.
        prior: the joint prior on the grid of angles; None if the frequencies were given.
        dropped: how many loci were left out for each reason.
    """

    cells: Cells
    rows: np.ndarray
    identities: np.ndarray
    moments: Moments
    angles: sources.Angles | None
    prior: np.ndarray | None
    dropped: dict[str, int]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sex_linked(self) -> np.ndarray:
        return self.cells.ploidy.sex_linked[self.rows]

    @cached_property
    def names(self) -> pd.DataFrame:
        """chrom, pos and id."""
        return self.cells.data.loci[["chrom", "pos", "id"]].iloc[self.rows].reset_index(drop=True)

    @property
    def counts(self) -> dict[str, Any]:
        """The input's sites, the loci kept, and those that the reader or the choice dropped."""
        data = self.cells.data
        return {
            "sites": data.report.get("sites", len(data.loci)),
            "loci": len(self),
            "dropped": data.report.get("dropped", {}) | self.dropped,
        }

    def weights(self, index: np.ndarray) -> np.ndarray:
        """`[marker, sample, 3]` ancestry weights, with genotyping error allowed for.

        A reference sample is weighed against frequencies estimated without it.
        """
        return map_chunks(
            lambda part: Batch.weights(*self.to_weigh(index[part])), len(index), CHUNK, None
        )

    def to_weigh(self, index: np.ndarray) -> tuple[Batch, Moments, np.ndarray | None]:
        """The arguments of `Batch.weights` for these markers."""
        prior = None if self.angles is None else self.prior
        return self.cells.batch(self.rows[index], everyone=True), take(self.moments, index), prior


def spread(identities: np.ndarray, most: int) -> np.ndarray:
    """The sorted positions of up to `most` loci, chosen at random but not by their order."""
    if len(identities) <= most:
        return np.arange(len(identities))
    return np.sort(np.argpartition(identities, most)[:most])


@serial_blas
def find_markers(data: Data, choice: Choice, learned: np.ndarray | None = None) -> Markers:
    """Estimate the sources' frequencies, or take those given, and keep the loci that differ.

    `learned` is a prior from a larger set of loci, to use if its grid fits.
    """
    if not 0 <= choice.min_afd <= 1:
        raise InputError(f"The least difference must be from 0 to 1, not {choice.min_afd}.")
    if not 1e-4 <= choice.error_rate <= 0.5:
        raise InputError(f"The error rate must be from 0.0001 to 0.5, not {choice.error_rate}.")
    given = _given_frequencies(data, choice.frequencies)
    if choice.parents is None and given is None:
        raise InputError(
            "Two sources are needed: name their populations (--parents), or give their known "
            "frequencies (--frequencies)."
        )
    source = np.full(len(data.samples), -1, np.int8)
    if choice.parents is not None:
        source = data.sources(choice.parents)
    ploidy = find_ploidy(data, choice.z_chrom, choice.x_chrom)
    cells = Cells(data, source, ploidy, np.float32(choice.error_rate))
    reasons = _unusable(cells, given)
    dropped = Counter({_REASONS[k]: n for k, n in enumerate(np.bincount(reasons + 1)[1:]) if n})
    rows = np.flatnonzero(reasons < 0)
    if not len(rows):
        raise _no_markers(data, dropped)
    identities = _identities(data.loci[["chrom", "pos", "id"]], rows)

    prior, angles, notes = None, None, []
    if given is not None:
        moments = Moments.known(*given[rows].T.astype(np.float32))
    else:
        prior = sources.jeffreys_prior(len(cells.grid))
        if learned is not None and learned.shape == prior.shape:
            prior = learned
        elif not choice.plug_in:
            some = rows[spread(identities, _PRIOR_LOCI)]
            curves = map_chunks(lambda part: cells.curves(some[part]), len(some), CHUNK, None)
            prior, notes = sources.learn_prior(*curves), _already_filtered(cells, curves)
        moments, angles = _posterior(cells, rows, prior, choice.plug_in)

    difference = np.abs(moments.p1 - moments.p0)
    kept = np.flatnonzero(difference >= choice.min_afd - 1e-6)
    if len(kept) < len(rows):
        dropped[f"parents differ by under {choice.min_afd:g}"] = len(rows) - len(kept)
    if not len(kept):
        raise _no_markers(data, dropped, f" The largest difference is {difference.max():.3f}.")
    if n := ploidy.unsexed.sum():
        notes.append(f"Sex-linked loci were left out for the {n} sample(s) of unknown sex.")
    arrays, shape = jax.tree.flatten((rows, identities, moments, angles))
    runs = np.array_split(kept, len(kept) // 2**16 + 1)
    stored = disk.joined({str(k): array[run] for k, array in enumerate(arrays)} for run in runs)
    rows, identities, moments, angles = jax.tree.unflatten(shape, stored.values())
    counts = {why: int(n) for why, n in dropped.items()}
    return Markers(cells, rows, identities, moments, angles, prior, counts, notes)


def _identities(names: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    parts = (names.iloc[part] for part in np.array_split(rows, len(rows) // 2**16 + 1))
    hashes = (pd.util.hash_pandas_object(part, index=False, categorize=False) for part in parts)
    return np.concatenate(list(hashes))


def _given_frequencies(data: Data, frequencies: Any) -> np.ndarray | None:
    if data.kind == "ancestry":
        if frequencies is not None:
            raise InputError("Local ancestry needs no allele frequencies; leave them out.")
        return np.tile([0.0, 1.0], (len(data.loci), 1))
    if frequencies is None:
        return None
    if not isinstance(frequencies, np.ndarray):
        from jhz.io import read_frequencies

        return read_frequencies(frequencies, data)
    if frequencies.shape != (len(data.loci), 2) or ((frequencies < 0) | (frequencies > 1)).any():
        raise InputError(f"Frequencies must be a {len(data.loci)} × 2 array of values in 0–1.")
    return frequencies


def _unusable(cells: Cells, given: np.ndarray | None) -> np.ndarray:
    """For each locus, its place in `_REASONS`, or -1."""

    def examine(rows: np.ndarray) -> np.ndarray:
        block = cells.block(rows, np.arange(len(cells.source)))
        seen = observed(block)
        faults = {_NO_DATA: ~seen.any(1)}
        if given is None:
            ref, het, alt = np.moveaxis(block.astype(np.float16, copy=False).view(np.uint16), -1, 0)
            best_with_ref = np.maximum(ref, het)
            best = np.maximum(best_with_ref, alt)
            first, second = (seen[:, cells.source == side].any(1) for side in (0, 1))
            faults[_MONOMORPHIC] = (ref == best).all(1) | (alt == best).all(1)
            faults[_NO_PARENT] = ~(first & second)
        else:
            faults[_UNLISTED] = np.isnan(given[rows]).any(1)
        places = [np.int8(_REASONS.index(why)) for why in faults]
        return np.select(list(faults.values()), places, np.int8(-1))

    n_loci = len(cells.data.loci)
    return map_chunks(examine, n_loci, CHUNK, "Screening loci") if n_loci else np.zeros(0, int)


def _posterior(
    cells: Cells, rows: np.ndarray, prior: np.ndarray, plug_in: bool
) -> tuple[Moments, sources.Angles | None]:
    batches = (cells.batch(part) for part in pieces(rows, int((cells.source >= 0).sum())))
    found = map_pieces(
        partial(_summarise, prior, plug_in), batches, len(rows), "Parental frequencies"
    )
    angles = None if plug_in else sources.Angles(*(found[k] for k in sources.Angles._fields))
    return Moments(*(found[k] for k in Moments._fields)), angles


def _summarise(prior: np.ndarray, plug_in: bool, batch: Batch) -> dict[str, np.ndarray]:
    def chunk(part: np.ndarray) -> dict[str, Any]:
        curves = batch.rows(part).curves()
        if plug_in:
            medians = sources.quantiles(sources.marginals(*curves, prior), np.array([0.5]))
            return Moments.known(*medians[..., 0].astype(np.float32))._asdict()
        p, angle = (
            sources.expectations(*curves, prior, values)
            for values in (np.sin(batch.grid) ** 2, batch.grid)
        )
        return Moments(*p.T)._asdict() | sources.match_angles(angle)._asdict()

    return map_chunks(chunk, len(batch.cells), CHUNK, None)


def _already_filtered(cells: Cells, curves: tuple[np.ndarray, np.ndarray]) -> list[str]:
    """Even between distant species, an unfiltered file has sites that barely differ."""
    p0, p1 = (np.sin(cells.grid[curve.argmax(1)]) ** 2 for curve in curves)
    smallest = np.bincount(cells.source + 1)[1:].min()
    if len(p0) < 20 or np.mean(np.abs(p1 - p0) < max(0.15, 0.6 / smallest)) > 0.03:
        return []
    return [
        "The sites seem already to have been filtered on their difference between the parents. "
        "If these same reference samples chose them, differences are overstated and hybrid "
        "indexes are pulled toward ½; give jhz the unfiltered file."
    ]


def _no_markers(data: Data, dropped: Counter[str], detail: str = "") -> InputError:
    counts = "; ".join(f"{why}: {n:,}" for why, n in dropped.items()) or "there are none"
    cure = "Check the parents" + (", or lower --min-afd." if detail else ".")
    place = f"{data.report['source']}: " if "source" in data.report else ""
    return InputError(f"{place}No locus is informative about ancestry ({counts}).{detail} {cure}")
