"""Run the ancestry models by NUTS or VI, vmapped over individuals or loci.

Quadrature has already found each posterior, so its draws place and scale the sampler.
"""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from jhz.ancestry import parents
from jhz.ancestry.cells import CHUNK
from jhz.ancestry.likelihood import with_error
from jhz.ancestry.markers import Markers
from jhz.errors import InputError
from jhz.infer import engines
from jhz.infer.batch import map_chunks, mix_keys, text_keys, unit_keys
from jhz.infer.diagnostics import Draws
from jhz.infer.target import Target
from jhz.infer.workers import meanwhile

MOST_LOCI = 50_000


def check_size(n_loci: int) -> None:
    """Draws take 32 kB a locus."""
    if n_loci > MOST_LOCI:
        raise InputError(
            f"Draws can be kept for at most {MOST_LOCI:,} loci, and {n_loci:,} are informative; "
            "use the fast method without draws, a region, or a higher --min-afd."
        )


def sample_individuals(
    method: str, markers: Markers, h: np.ndarray, q: np.ndarray, seed: int
) -> tuple[Draws, Draws]:
    """h and Q, as `[sample, chain, draw]` and `[sample, chain, draw, 3]` values."""
    from numpyro.distributions.transforms import StickBreakingTransform

    from jhz.ancestry import models

    weights = markers.weights(np.flatnonzero(~markers.sex_linked)).swapaxes(0, 1)
    keys = text_keys(seed, markers.cells.data.samples["sample"])
    simplex = StickBreakingTransform()
    q = np.maximum(q, 1e-6)
    normalised_q = q / q.sum(-1, keepdims=True)
    jobs = (
        (models.hybrid_index_model, ("h", ()), logit(h.clip(1e-7, 1 - 1e-7))[..., None]),
        (models.q_model, ("q", (2,)), np.asarray(simplex.inv(normalised_q))),
    )
    runs = []
    for salt, (model, site, x) in enumerate(jobs):
        centred = x - x.mean(1, keepdims=True)
        covariance = (centred.mT @ centred).astype(float) / x.shape[1] + 1e-8 * np.eye(x.shape[2])
        density = engines.model_density(model, (site,))
        guess = x.mean(1), np.linalg.cholesky(covariance)
        target = Target(density, {"weights": weights}, *guess, mix_keys(keys, salt))
        runs.append(partial(engines.run, method, target, chunk=2, warmup=150, acceptance=0.9))
    with meanwhile(runs[0]) as other:
        of_q = runs[1]()
    of_h = other.result()
    return (
        of_h._replace(values=expit(of_h.values[..., 0])),
        of_q._replace(values=np.array(simplex(of_q.values))),
    )


def sample_frequencies(method: str, markers: Markers, seed: int) -> Draws:
    """(p0, p1), as `[locus, chain, draw, 2]` values."""
    from jhz.ancestry import models

    cells, rows, prior = markers.cells, markers.rows, markers.prior
    assert prior is not None
    position = logit((cells.grid / parents.RIGHT_ANGLE).clip(0.015, 0.985))

    def moments(part: np.ndarray) -> np.ndarray:
        return parents.expectations(*cells.curves(rows[part]), prior, position)

    found = map_chunks(moments, len(rows), CHUNK, None)
    sd = np.sqrt(found[:, [2, 4]] - found[:, :2] ** 2 + 0.02 * found[:, :2] ** 2 + 0.01)
    first, second = (
        np.asarray(with_error(cells.batch(rows).panel(k), cells.error_rate)) for k in (0, 1)
    )
    target = Target(
        engines.model_density(models.frequencies_model, (("angle", (2,)),)),
        {"first": first, "second": second},
        found[:, :2],
        sd[:, None] * np.eye(2),
        unit_keys(seed, markers.identities),
        {"prior": prior},
    )
    result = engines.run(method, target, chunk=8, warmup=150, acceptance=0.9)
    return result._replace(values=np.sin(parents.RIGHT_ANGLE * expit(result.values)) ** 2)
