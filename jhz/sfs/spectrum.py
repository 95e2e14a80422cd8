"""A pair's joint site frequency spectrum: projection, folding, files, and a common design."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import hypergeom

from jhz.checksums import BLANK_SEAL, seal_content
from jhz.errors import InputError, listing
from jhz.io.spectra import format_fs, read_spectrum_file
from jhz.overwrite import write_file
from jhz.sfs.likelihood import Observed
from jhz.sfs.model import MAX_HAPLOIDS

USUAL_HAPLOIDS = 10
"""Fits project to this by default. The paper found that 20 told no more of ζ."""
FEWEST_SNPS = 20


@dataclass(frozen=True, eq=False)
class Spectrum:
    """SNPs by their counts of the derived allele, or of the rarer one if `folded`.

    Attributes:
        counts: `[n₀ + 1, n₁ + 1]`, for samples of n₀ and n₁ haploids.
        mask: the cells to leave out. The monomorphic corners always are, and so is the empty half
            of a folded spectrum.
        sites: how many sites were surveyed, monomorphic ones too, if that is known.
        linkage: the factor by which linked SNPs inflate the variance of the counts.
    """

    counts: np.ndarray
    folded: bool = False
    mask: np.ndarray = field(default_factory=lambda: np.zeros((), bool))
    sites: float | None = None
    linkage: float = 1.0
    populations: tuple[str, str] = ("pop0", "pop1")
    name: str = "spectrum"

    def __post_init__(self) -> None:
        counts = np.array(self.counts, float)
        if counts.ndim != 2 or min(counts.shape) < 2:
            raise InputError(f"{self.name} is not a joint spectrum of two populations.")
        mask = np.broadcast_to(self.mask, counts.shape).astype(bool)
        counts[mask & ~np.isfinite(counts)] = 0
        if not (np.isfinite(counts) & (counts >= 0)).all():
            raise InputError(f"{self.name} has a count that is negative or not a number.")
        mask[0, 0] = mask[-1, -1] = True
        if self.folded:
            side = _side(counts.shape)
            counts = (counts + _mirror(counts)) * (1 + side) / 2
            mask = (side < 0) | mask | (_mirror(mask) & (side == 0))
        object.__setattr__(self, "counts", counts)
        object.__setattr__(self, "mask", mask)

    def __repr__(self) -> str:
        return f"Spectrum({self.name}: {self.described()})"

    def described(self) -> str:
        kind = "folded" if self.folded else "unfolded"
        return f"{self.snps:,.0f} SNPs, {self.haploids[0]} × {self.haploids[1]} haploids, {kind}"

    @property
    def haploids(self) -> tuple[int, int]:
        return self.counts.shape[0] - 1, self.counts.shape[1] - 1

    @property
    def snps(self) -> float:
        """In the cells that are not masked."""
        return float(self.counts[~self.mask].sum())

    def fold(self) -> "Spectrum":
        """Merge each cell with its mirror image. A cell is masked if either was."""
        if self.folded:
            return self
        return replace(self, folded=True, mask=self.mask | _mirror(self.mask))

    def project(self, haploids: Sequence[int]) -> "Spectrum":
        """The mean spectrum of smaller samples. A cell is masked if a masked one adds to it."""
        if min(haploids) < 1:
            raise InputError("A projection needs at least 1 haploid from each population.")
        if any(np.greater(haploids, self.haploids)):
            raise InputError(
                f"{self.name} has {self.haploids[0]} × {self.haploids[1]} haploids, too few to "
                f"project to {haploids[0]} × {haploids[1]}; project to fewer, or leave it out."
            )
        first, second = (
            subsampling(np.arange(n + 1), n, m)
            for n, m in zip(self.haploids, haploids, strict=True)
        )
        mask = self.mask
        if self.folded:
            mask = np.where(_side(mask.shape) < 0, _mirror(mask), mask)
        mask = (first.T > 0) @ mask @ (second > 0)
        return replace(self, counts=first.T @ self.counts @ second, mask=mask)

    def observed(self, monomorphic: bool = False) -> Observed:
        """As `log_likelihood` takes it. `monomorphic` keeps `sites`, for a mutation rate."""
        used = 1.0 - self.mask
        sites = float(self.sites or 0) if monomorphic else 0.0
        return Observed(self.counts * used, used, np.float64(sites), self.folded)

    def to_fs(self) -> str:
        """As the text of a dadi `.fs` file. The first cell is unmasked if `sites` is known."""
        counts, mask = self.counts.copy(), self.mask.copy()
        if self.sites:
            counts[0, 0], mask[0, 0] = max(self.sites - counts.ravel()[1:].sum(), 0), False
        return format_fs(counts, mask, self.folded, self.populations, self.linkage)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a dadi `.fs` file.

        A failure keeps the earlier one; one whose checksum shows an edit is refused.
        """
        write_file(seal_content(f"# {BLANK_SEAL}\n{self.to_fs()}".encode()), Path(path))


def read_spectrum(path: str | os.PathLike[str]) -> Spectrum:
    """A dadi or moments `.fs` file, or a fastsimcoal2 `.obs` file."""
    return Spectrum(**read_spectrum_file(Path(path)), name=str(path))


def subsampling(derived: np.ndarray, n: Any, m: int) -> np.ndarray:
    """`[..., m + 1]` hypergeometric chances of each count among m of n copies."""
    k, derived, n = np.arange(m + 1), derived[..., None], np.asarray(n)[..., None]
    return hypergeom.pmf(k, n, derived, m)


def _mirror(cells: np.ndarray) -> np.ndarray:
    return cells[::-1, ::-1]


def _side(shape: tuple[int, ...]) -> np.ndarray:
    """1 where the counted allele is the rarer one, 0 where the two tie, and otherwise −1."""
    return np.sign(sum(shape) - 2 - 2 * np.indices(shape).sum(0))


@dataclass(frozen=True)
class Design:
    """What spectra must have in common to be compared.

    Attributes:
        masked: the flat indexes of polymorphic cells that are left out.
    """

    haploids: tuple[int, int]
    folded: bool
    masked: tuple[int, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def of(cls, spectrum: Spectrum) -> "Design":
        bare = Spectrum(spectrum.counts, spectrum.folded)
        masked = np.flatnonzero(spectrum.mask & ~bare.mask)
        return cls(spectrum.haploids, spectrum.folded, tuple(masked.tolist()))

    @cached_property
    def mask(self) -> np.ndarray:
        mask = np.zeros(np.add(self.haploids, 1), bool)
        mask.flat[list(self.masked)] = True
        return Spectrum(np.zeros(mask.shape), self.folded, mask).mask

    @cached_property
    def _classes(self) -> tuple[np.ndarray, np.ndarray]:
        cell = np.arange(self.mask.size).reshape(self.mask.shape)
        tied = (_side(cell.shape) == 0) & self.folded
        kept = ~self.mask & ~(tied & (cell > _mirror(cell)))
        return cell[kept], np.where(tied & (cell < _mirror(cell)), 2, 1)[kept]

    def classes(self, cells: np.ndarray) -> np.ndarray:
        """`[..., class]` from `[..., n₀ + 1, n₁ + 1]`: the used cells, with tied mirrors as one."""
        index, weight = self._classes
        return cells.reshape(*cells.shape[:-2], -1)[..., index] * weight

    def spectrum(self, classes: np.ndarray, **others: Any) -> Spectrum:
        """The inverse of `classes`."""
        counts = np.zeros(self.mask.shape)
        counts.flat[self._classes[0]] = classes
        return Spectrum(counts, self.folded, self.mask, **others)


Spectra = Sequence[Spectrum | str | os.PathLike[str]] | Mapping[str, Spectrum]


class Gathered(NamedTuple):
    """Spectra with one design and distinct names, and what was done to make them so."""

    spectra: list[Spectrum]
    design: Design
    notes: list[str]


def gather(
    given: Spectra,
    project: Sequence[int] | None = None,
    fold: bool = False,
    calibrated: bool = False,
) -> Gathered:
    """Read, fold, project and mask spectra alike. `calibrated` ones need monomorphic sites."""
    spectra = _read_all(given)
    if fold:
        spectra = [spectrum.fold() for spectrum in spectra]
    if len({spectrum.folded for spectrum in spectra}) > 1:
        folded, plain = (listing(s.name for s in spectra if s.folded is f) for f in (True, False))
        raise InputError(
            f"The spectra mix folded ({folded}) and unfolded ({plain}); add --fold to fold all."
        )
    for spectrum in spectra:
        _check_snps(spectrum, "")
        if project is None and min(spectrum.haploids) < 2:
            raise InputError(
                f"{spectrum.name} has only 1 haploid from a population, too few to project the "
                "spectra to; leave it out."
            )
    most = np.min([spectrum.haploids for spectrum in spectra], 0)
    haploids = tuple(map(int, np.minimum(most, USUAL_HAPLOIDS) if project is None else project))
    check_haploids(haploids)
    changed = any(spectrum.haploids != haploids for spectrum in spectra)
    spectra = [spectrum.project(haploids) for spectrum in spectra]
    mask = np.any([spectrum.mask for spectrum in spectra], 0)
    spectra = [replace(spectrum, mask=mask) for spectrum in spectra]
    for spectrum in spectra:
        _check_snps(spectrum, " once projected and masked")
        if calibrated and not (spectrum.sites or 0) > 3 * spectrum.counts[~mask].sum():
            raise InputError(
                f"{spectrum.name} does not count its monomorphic sites, which a mutation_rate "
                "needs; build it with --sites, or take mutation_rate out of the priors."
            )

    design, notes = Design.of(spectra[0]), []
    if changed and project is None:
        notes.append(
            f"The spectra were projected to {haploids[0]} × {haploids[1]} haploids; all have at "
            f"least {most[0]} × {most[1]}, and --project chooses another size."
        )
    if design.masked:
        cells = listing(divmod(cell, haploids[1] + 1) for cell in design.masked)
        notes.append(f"Cells that a file masks are left out of every spectrum: {cells}.")
    return Gathered(_renamed(spectra), design, notes)


def check_haploids(haploids: Sequence[int]) -> None:
    """Refuse samples that are too small to fit, or too large for an accurate spectrum."""
    if len(haploids) != 2 or min(haploids) < 2 or sum(haploids) > MAX_HAPLOIDS:
        raise InputError(
            f"Project to at least 2 haploids from each population and at most {MAX_HAPLOIDS} from "
            f"both, not {' × '.join(map(str, haploids))}."
        )


def _check_snps(spectrum: Spectrum, when: str) -> None:
    if not spectrum.snps:
        raise InputError(f"{spectrum.name} is empty{when}: it has no SNPs; leave it out.")
    if spectrum.snps < FEWEST_SNPS:
        raise InputError(
            f"{spectrum.name} has {spectrum.snps:.3g} SNPs{when}, and a fit needs {FEWEST_SNPS}; "
            "give counts, not shares."
        )


def _read_all(given: Spectra) -> list[Spectrum]:
    if isinstance(given, Mapping):
        return [replace(spectrum, name=str(name)) for name, spectrum in given.items()]
    items = [given] if isinstance(given, str | os.PathLike | Spectrum) else list(given)
    if not items:
        raise InputError("No spectra were given.")
    paths = [Path(item).resolve() for item in items if not isinstance(item, Spectrum)]
    if twice := [path for k, path in enumerate(paths) if path in paths[:k]]:
        raise InputError(f"{twice[0]} is given twice, and would share a pulse with itself.")
    return [item if isinstance(item, Spectrum) else read_spectrum(item) for item in items]


def _renamed(spectra: list[Spectrum]) -> list[Spectrum]:
    """With the shortest names that tell them apart."""
    full = [spectrum.name for spectrum in spectra]
    short = [re.sub(r"(?i)\.(s?fs|obs|txt)(\.gz)?$", "", Path(name).name) for name in full]
    numbered = [f"{name}_{k}" for k, name in enumerate(short, 1)]
    names = next(names for names in (short, full, numbered) if len(set(names)) == len(names))
    return [replace(spectrum, name=name) for spectrum, name in zip(spectra, names, strict=True)]
