"""Genomic clines, their hierarchy and outliers. Geographic clines are in `geographic`.

The NumPyro model is in `jhz.clines.models`, apart, since importing NumPyro is slow.
"""

from jhz.clines.fit import Clines, fit_clines
from jhz.clines.likelihood import cline, cline_log_likelihood, genotype_log_likelihood

__all__ = ["Clines", "cline", "cline_log_likelihood", "fit_clines", "genotype_log_likelihood"]
