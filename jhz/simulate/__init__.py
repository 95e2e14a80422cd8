"""Hybrid zones with known truth."""

from jhz.simulate.transect import simulate_counts
from jhz.simulate.zone import Zone, simulate_zone

__all__ = ["Zone", "simulate_counts", "simulate_zone"]
