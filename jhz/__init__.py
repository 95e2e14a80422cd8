"""Hybrid zones and gene flow in JAX.

Names are imported on first use, so that `import jhz` and `jhz --help` do not load JAX.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0.dev0"

_PUBLIC = {
    "jhz.errors": ("InputError",),
    "jhz.data": ("Data",),
    "jhz.results": ("load",),
    "jhz.scan": ("resumable",),
    "jhz.io": ("read",),
    "jhz.ancestry": ("Ancestry", "fit_ancestry"),
    "jhz.clines": ("Clines", "fit_clines"),
    "jhz.clines.geographic": ("Geoclines", "fit_geoclines"),
    "jhz.admixture": ("Admixture", "fit_admixture"),
    "jhz.coalhmm": ("CoalHMM", "fit_coalhmm"),
    "jhz.sfs": ("Codivergence", "fit_sfs"),
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
_SUBPACKAGES = (
    "admixture",
    "ancestry",
    "clines",
    "coalhmm",
    "infer",
    "io",
    "plot",
    "progress",
    "report",
    "sfs",
    "simulate",
)

__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in _HOME:
        return getattr(import_module(_HOME[name]), name)
    if name in _SUBPACKAGES:
        return import_module(f"jhz.{name}")
    raise AttributeError(f"module 'jhz' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
