"""The command line's cache of compiled code."""

import os
import re
import warnings
from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import Any

_CACHE_ERROR = r"Error (?:reading|writing) persistent compilation cache entry for '(.*?)'"


def cache_compiled_code() -> None:
    """Keep compiled kernels between runs, since compiling is most of a small job.

    A kill or a full disk leaves a truncated entry, which JAX warns of in every later run and never
    replaces. On that warning the kernel's entries are deleted, so JAX writes the entry again.
    """
    import jax
    from platformdirs import user_cache_path

    directory = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if directory is None:
        jax.config.update("jax_compilation_cache_dir", directory := str(user_cache_path("jhz")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show_warning = warnings.showwarning

    def handle_warning(message: Warning | str, *arguments: Any, **options: Any) -> None:
        if not (match := re.match(_CACHE_ERROR, str(message))):
            return show_warning(message, *arguments, **options)
        with suppress(OSError):  # A cache that cannot be written costs only time.
            for entry in Path(directory).glob(f"{escape(match[1])}-*-cache"):
                entry.unlink(missing_ok=True)

    warnings.filterwarnings("always", _CACHE_ERROR)
    warnings.showwarning = handle_warning
