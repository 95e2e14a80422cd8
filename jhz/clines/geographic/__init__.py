"""Clines along a transect, in allele frequencies, the hybrid index and traits."""

from jhz.clines.geographic.fit import Geoclines, fit_geoclines

__all__ = ["Geoclines", "fit_geoclines"]
