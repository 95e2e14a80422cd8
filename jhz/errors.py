"""How jhz refuses input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can put right. The message is one line: the place, cause and cure."""


class OverwriteError(InputError):
    """Output cannot be written without losing a file. Finished work is kept for the next run."""


@contextmanager
def explain_os_errors(directory: str | os.PathLike[str], hint: str) -> Iterator[None]:
    """Make an `OSError` in this block name `directory`, and end its message with `hint`."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise OSError(error.errno, f"{cause}; {hint}", directory) from error


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and a count of the rest."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def nearest(name: str, names: Iterable[str]) -> str | None:
    """The name that `name` most likely misspells, if any is close."""
    folded = {other.casefold(): other for other in names}
    matches = get_close_matches(name.casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def unknown(what: str, name: str, names: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with those that do and the nearest of them."""
    names = list(names)
    match = nearest(name, names)
    hint = f" Did you mean {match!r}?" if match else ""
    return InputError(f"There is no {what} {name!r}; the choices are {listing(names, 20)}.{hint}")


def check_choice(what: str, value: str, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in (choices := list(choices)):
        raise unknown(what, value, choices)


def check_seed(seed: int) -> None:
    """Refuse a seed that JAX or NumPy would refuse or wrap."""
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed}.")
