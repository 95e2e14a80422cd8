"""Where figures are drawn, and how they are saved."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from jhz.checksums import BLANK_SEAL, seal_content
from jhz.errors import InputError, check_choice
from jhz.overwrite import write_file
from jhz.plot.style import STYLE

FORMATS = ("pdf", "svg", "png")
_CREATOR = f"jhz.plot, with Matplotlib; {BLANK_SEAL}"
_METADATA = {
    "pdf": {"Creator": _CREATOR, "CreationDate": None},
    "svg": {"Creator": _CREATOR, "Date": None},
    "png": {"Software": _CREATOR},
}
_offscreen = ContextVar("jhz_offscreen", default=False)


def figure_of[Drawing: Callable[..., Any]](*kinds: str) -> Callable[[Drawing], Drawing]:
    """Mark a function as a figure of these classes of result, and draw it in jhz's style.

    Axes that the caller gives keep the caller's style.
    """

    def decorate(function: Any) -> Any:
        @wraps(function)
        def styled(result: Any, *arguments: Any, **options: Any) -> Any:
            if not is_one_of(result, kinds):
                raise InputError(
                    f"{function.__name__} draws a result of class {' or '.join(kinds)}, not "
                    f"{type(result).__name__}."
                )
            if options.get("ax") is None and not _offscreen.get():
                from matplotlib import pyplot

                # This starts pyplot's backend. A notebook's then changes settings, which
                # rc_context would undo, and no later figure would be shown.
                pyplot.draw_if_interactive()
            with mpl.rc_context(STYLE if options.get("ax") is None else {}):
                return function(result, *arguments, **options)

        styled.kinds = kinds  # type: ignore[attr-defined]
        return styled

    return decorate


def is_one_of(result: Any, kinds: tuple[str, ...]) -> bool:
    """By name, so that drawing one analysis does not import the others."""
    return any(kind.__name__ in kinds for kind in type(result).__mro__)


def stored(result: Any, field: str, what: str) -> Any:
    """A field that results of earlier releases lack."""
    if (value := getattr(result, field, None)) is None:
        raise InputError(f"This result does not hold {what}; run the analysis again to store them.")
    return value


@contextmanager
def offscreen() -> Iterator[None]:
    """Keep new figures from pyplot, which is slow to start and holds on to them."""
    token = _offscreen.set(True)
    try:
        yield
    finally:
        _offscreen.reset(token)


def panels(
    given: Any, size: tuple[float, float], count: int, columns: int = 1, **grid: Any
) -> np.ndarray:
    """`count` axes: those `given`, or a grid in a new figure of `size` inches."""
    if given is not None:
        if len(axes := np.ravel(given)) != count:
            raise InputError(f"This figure has {count} panels, and ax holds {len(axes)}.")
        return axes
    if _offscreen.get():
        figure = Figure(size, layout="constrained")
    else:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout="constrained")
    axes = figure.subplots(-(-count // columns), columns, squeeze=False, **grid).ravel()
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def panel(given: Any, size: tuple[float, float]) -> Any:
    """The axes of a figure that has only one."""
    return panels(given, size, 1)[0]


def render(axes: Any, format: str, dpi: float) -> bytes:
    """The file of the whole figure that holds `axes`. The same figure gives the same bytes."""
    check_choice("format", format, FORMATS)
    if not 30 <= dpi <= 1200:
        raise InputError(f"The resolution must be from 30 to 1,200 dots an inch, not {dpi:g}.")
    figure, file = np.ravel(axes)[0].get_figure(root=True), BytesIO()
    with mpl.rc_context(STYLE):
        figure.savefig(file, format=format, dpi=dpi, metadata=_METADATA[format])
    return seal_content(file.getvalue())


def save(axes: Any, path: str | os.PathLike[str], *, dpi: float = 300) -> None:
    """Save the figure that holds `axes` as PDF, SVG or PNG, with text that can be edited.

    Args:
        axes: what a function of `jhz.plot` returned.
        path: its suffix gives the format. A failure keeps the earlier file; one whose checksum
            shows an edit is refused.
        dpi: of a PNG, and of the dense layers that PDF and SVG hold as pixels.
    """
    path = Path(path)
    write_file(render(axes, path.suffix[1:].lower(), dpi), path)
