"""Progress bars. They are silent unless a caller turns them on, as the command line does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("jhz_progress", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Draw bars on standard error within this block, if that is a terminal or a notebook."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    visible = console.is_terminal or console.is_jupyter
    with Progress(console=console, transient=True, disable=not visible) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def task(description: str | None, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """One bar, unless it has no description. Yields a function that advances it."""
    display = _display.get()
    if display is None or description is None:
        yield lambda amount: None
        return
    bar = display.add_task(description, total=total)
    try:
        yield lambda amount: display.advance(bar, amount)
    finally:
        display.remove_task(bar)
