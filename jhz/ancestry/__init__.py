"""Parental frequencies, hybrid index, Q and hybrid classes.

The NumPyro models are in `jhz.ancestry.models`, apart, since importing NumPyro is slow.
"""

from jhz.ancestry.fit import Ancestry, fit_ancestry
from jhz.ancestry.likelihood import (
    Moments,
    ancestry_weights,
    frequency_log_likelihood,
    hybrid_index_log_likelihood,
    q_log_likelihood,
    with_error,
)
from jhz.ancestry.markers import Choice, Markers, find_markers

__all__ = [
    "Ancestry",
    "Choice",
    "Markers",
    "Moments",
    "ancestry_weights",
    "find_markers",
    "fit_ancestry",
    "frequency_log_likelihood",
    "hybrid_index_log_likelihood",
    "q_log_likelihood",
    "with_error",
]
