"""The only code that parses users' files. Names are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jhz.io.known import read_frequencies, read_groups, read_hybrid_index
    from jhz.io.reading import read

__all__ = ["read", "read_frequencies", "read_groups", "read_hybrid_index"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'jhz.io' has no attribute {name!r}")
    return getattr(import_module("jhz.io.reading" if name == "read" else "jhz.io.known"), name)
