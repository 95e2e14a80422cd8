"""Tell noise from linked SNPs apart from a spectrum that the priors cannot produce."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from jhz.sfs import kernels
from jhz.sfs.priors import Priors
from jhz.sfs.spectrum import Design, Spectrum

MOST_EXCESS = 3.0
"""How many times its noise a spectrum's deviance may be."""
MOST_GAIN = 8.0
"""In log likelihood, from leaving the shared parameter's range: four standard errors."""
FEWEST_EFFECTIVE = 100
"""SNPs, below which a great deviance is not put down to linkage."""


def _filled(counts: np.ndarray) -> np.ndarray:
    """About what each cell adds to the deviance by chance: 1, unless it is all but empty."""
    return -np.expm1(-4 * counts)


def freedom(priors: Priors, spectrum: Spectrum) -> float:
    """The deviance's degrees of freedom. A spectrum rarely fixes more than five parameters."""
    filled = _filled(Design.of(spectrum).classes(spectrum.counts)).sum()
    return max(filled - 1 - min(len(priors.free), 5), 0)


def dispersion(deviance: float, degrees: float) -> float:
    """The deviance for each degree of freedom, drawn toward 1 when they are few."""
    return (deviance + 5) / (degrees + 5)


class Fit(NamedTuple):
    """How well a pair's best history fits.

    Attributes:
        expected: its spectrum, with as many SNPs as were observed.
        linkage: the stated linkage, or the dispersion if that is clearly greater.
        problem: why the priors cannot produce the spectrum, or "" if they can.
    """

    expected: np.ndarray
    deviance: float
    degrees: float
    linkage: float
    problem: str


def judge(
    priors: Priors, spectrum: Spectrum, best: np.ndarray, draws: np.ndarray, linkage: float
) -> Fit:
    """From the `[free]` best point and `[draw, free]` posterior, as shares of their priors."""
    observed, values = spectrum.observed(priors.calibrated), priors.values(best)
    expected = kernels.spectra(values, spectrum.haploids, spectrum.folded) * observed.used
    expected *= spectrum.snps / expected.sum()
    deviance = -2 * float(kernels.log_likelihoods(values, observed))
    degrees = freedom(priors, spectrum)
    spread, problem = dispersion(deviance, degrees), ""
    noise = max(
        spectrum.linkage, min(_roughness(spectrum, expected), spectrum.snps / FEWEST_EFFECTIVE)
    )
    if spread > MOST_EXCESS * noise and chdtrc(degrees + 1, deviance / noise) < 1e-6:
        problem = f"its best fit has a deviance of {deviance:,.0f}, where {degrees:.0f} is usual"
    if side := _beyond(
        priors,
        spectrum,
        np.vstack([best, draws[:63]]),
        max(noise, min(linkage, MOST_EXCESS * noise)),
    ):
        problem = f"its {priors.shared} lies {side} the range"
    noisy = (
        spread > 1.5 * spectrum.linkage and chdtrc(degrees + 5, deviance / spectrum.linkage) < 1e-3
    )
    return Fit(expected, deviance, degrees, spread if noisy else spectrum.linkage, problem)


def _roughness(spectrum: Spectrum, expected: np.ndarray) -> float:
    """The dispersion left once a smooth surface is fitted to the residuals.

    Linkage makes neighbouring cells disagree, whereas a wrong history bends them all together.
    """
    design = Design.of(spectrum)
    seen, fitted = design.classes(spectrum.counts), design.classes(expected)
    ones = design.classes(np.ones(expected.shape))
    i, j = (
        design.classes(np.asarray(k) / n) / ones
        for k, n in zip(np.indices(expected.shape), spectrum.haploids, strict=True)
    )
    terms = np.polynomial.legendre.legvander2d(2 * i**0.5 - 1, 2 * j**0.5 - 1, (3, 3))
    basis = np.linalg.qr(terms * (seen**0.5 + fitted**0.5)[:, None])[0]
    residuals = 2 * (seen**0.5 - fitted**0.5)
    residuals -= basis @ (basis.T @ residuals)
    return dispersion(residuals @ residuals, _filled(seen) @ (1 - (basis**2).sum(1)))


def _beyond(priors: Priors, spectrum: Spectrum, points: np.ndarray, noise: float) -> str:
    """ "below" or "above", if the shared parameter fits far better there than within its range.

    Pairs that all press on one end of the range would otherwise seem to share a pulse there.
    """
    observed, axis = spectrum.observed(priors.calibrated), priors.axis
    within = kernels.log_likelihoods(priors.values(points), observed).max()
    factors = np.exp(0.01 * 2 ** np.arange(8))
    for side, outside in (("below", axis.lo / factors), ("above", axis.hi * factors)):
        if not outside.all():
            continue
        moved = np.repeat(points[None], len(outside), 0)
        moved[..., 0] = axis.share(outside, clip=False)[:, None]
        values = priors.values(moved)
        possible = values["change_time"] <= values["split_time"]
        values["change_time"] = np.minimum(values["change_time"], values["split_time"])
        fits = kernels.log_likelihoods(values, observed)
        if np.max(fits, initial=-np.inf, where=possible) - within > MOST_GAIN * noise:
            return side
    return ""
