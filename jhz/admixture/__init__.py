"""Recurrent admixture: how much two sources keep contributing to an admixed population."""

from jhz.admixture.distribution import count_distribution, gamete_distribution
from jhz.admixture.fit import Admixture, fit_admixture
from jhz.admixture.likelihood import (
    dirichlet_multinomial_log_likelihood,
    marker_log_likelihood,
    multinomial_log_likelihood,
    pair_likelihoods,
)

__all__ = [
    "Admixture",
    "count_distribution",
    "dirichlet_multinomial_log_likelihood",
    "fit_admixture",
    "gamete_distribution",
    "marker_log_likelihood",
    "multinomial_log_likelihood",
    "pair_likelihoods",
]
