"""Stream text whose lines hold a few labels and then many numbers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jhz.io import files
from jhz.io.files import at, text


def numeric_rows(
    path: Path, after: int, n_labels: int, width: int, *, high: float = np.inf, ended: bool = True
) -> Iterator[tuple[list[int], list[list[bytes]], np.ndarray]]:
    """Line numbers, labels, and `[line, width]` values from 0 to `high`, below line `after`."""
    for first, lines in files.pieces(path, ended=ended):
        numbers, labels, rests = [], [], []
        for number, line in enumerate(lines, first):
            if number > after and (parts := line.split(None, n_labels)):
                numbers.append(number)
                rests.append(parts.pop().rstrip() if len(parts) > n_labels else b"")
                labels.append(parts)
        if not rests:
            continue
        values = _fixed_point(rests, width)
        if values is None:
            values = _any_form(rests, width)
        if values is None or not 0 <= values.min() <= values.max() <= min(high, 1e30):
            for number, rest in zip(numbers, rests, strict=True):
                _check_line(path, number, rest, width, high)
            raise at(path, numbers[0], "from here on, a value is not a plain number.")
        yield numbers, labels, values


def _fixed_point(lines: Sequence[bytes], width: int) -> np.ndarray | None:
    """Read by place, which is far faster, if all values have the form 0.123456, as ANGSD's do."""
    size, spare = divmod(len(lines[0]) + 1, width)
    if spare or not 4 <= size <= 12 or any(len(line) != len(lines[0]) for line in lines):
        return None
    places = np.frombuffer(b"\t".join([*lines, b""]), np.uint8).reshape(-1, size).T.copy()
    if (places[1] != ord(".")).any() or not ((places[-1] == 9) | (places[-1] == 32)).all():
        return None
    places -= ord("0")
    if max(places[0].max(), places[2:-1].max()) > 9:
        return None
    values = places[0].astype(np.float32)
    for digits in places[2:-1]:
        values *= 10
        values += digits
    return (values / 10.0 ** (size - 3)).reshape(-1, width)


def _any_form(lines: Sequence[bytes], width: int) -> np.ndarray | None:
    if not all(lines):
        return None
    whole = all(token.isdigit() for token in lines[0].split())  # Integers parse faster.
    for dtype in (np.int32, np.float32)[not whole :]:
        try:
            values = np.loadtxt(lines, dtype, comments=None, ndmin=2, encoding="latin-1")
        except ValueError:
            continue
        return values if values.shape == (len(lines), width) else None
    return None


def _check_line(path: Path, number: int, line: bytes, width: int, high: float) -> None:
    tokens = line.split()
    if len(tokens) != width:
        raise at(path, number, f"{len(tokens):,} values where {width:,} are expected; mend it.")
    for index, token in enumerate(tokens, 1):
        try:
            good = 0 <= float(token) <= min(high, 1e30)
        except ValueError:
            good = False
        if not good:
            allowed = f"from 0 to {high:g}" if np.isfinite(high) else "of 0 or more"
            problem = f"value {index} is {text(token[:20])!r}; it must be a number {allowed}."
            raise at(path, number, problem)


def positions(path: Path, numbers: Sequence[int], fields: Sequence[bytes]) -> list[int]:
    """The position on each of some lines."""
    for number, field in zip(numbers, fields, strict=True):
        if not field.isdigit() or len(field) > 18:
            raise at(path, number, f"the position {text(field[:20])!r} is not a whole number.")
    return list(map(int, fields))
