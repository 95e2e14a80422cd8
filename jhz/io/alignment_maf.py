"""Two species of a multiple alignment (MAF), in the coordinates of the first of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jhz.io import files
from jhz.io.alignment import Contig, Pair, Picker, choose, covered, within
from jhz.io.alignment_bases import compare

_BATCH = 2**22
Row = tuple[int, list[bytes]]
"""A line number, and the fields of an `s` line: s, source, start, size, strand, length, text."""


def read_maf(path: Path, pair: Sequence[str] | None, picker: Picker) -> Pair:
    """Sources are `species.contig`. Whatever is aligned more than once is left out."""
    names = list(pair or ())
    species: dict[bytes, str] = {}
    found: dict[bytes, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
    waiting: dict[bytes, list[tuple[int, bytes, bytes]]] = defaultdict(list)
    columns = repeats = 0

    def flush() -> None:
        for source, blocks in waiting.items():
            found[source].append(_compare(blocks, picker, path))
        waiting.clear()

    for block in _blocks(path):
        rows = defaultdict(list)
        for row in block:
            if (source := row[1][1]) not in species:
                species[source] = name = _species(files.text(source), pair or ())
                if name not in names and not pair and len(names) < 2:
                    names.append(name)
            rows[species[source]].append(row)
        if not pair and not rows.keys() <= set(names):
            break
        if len(names) < 2 or not (names[0] in rows and names[1] in rows):
            continue
        if len(rows[names[0]]) + len(rows[names[1]]) > 2:
            repeats += 1
            continue
        source, start, first, second = _forward(rows[names[0]][0], rows[names[1]][0], path)
        waiting[source].append((start, first, second))
        if (columns := columns + len(first)) > _BATCH:
            flush()
            columns = 0
    flush()
    choose(path, "genome", list(dict.fromkeys(species.values())), pair)

    contigs, twice = [], 0
    while found:
        parts = found.pop(source := next(iter(found)))
        intervals, differences = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        called = covered(intervals, most=1)
        twice += int(np.diff(covered(intervals, least=2)).sum())
        name = files.text(source).removeprefix(f"{names[0]}.")
        contigs.append(Contig(name, called, np.sort(differences[within(differences, called)])))
    note = f"Left out as duplicated: {repeats:,} blocks, and {twice:,} sites in overlapping blocks."
    return Pair((names[0], names[1]), contigs, [note] if repeats or twice else [])


def _species(source: str, pair: Sequence[str]) -> str:
    """A name that the user gave may itself hold a full stop."""
    given = [name for name in pair if f"{source}.".startswith(f"{name}.")]
    return max(given, key=len, default=source.partition(".")[0])


def _blocks(path: Path) -> Iterator[list[Row]]:
    block: list[Row] = []
    for first, lines in files.pieces(path):
        for number, line in enumerate(lines, first):
            fields = line.split()
            if not fields or fields[0] == b"a":
                yield block
                block = []
            elif fields[0] == b"s":
                if len(fields) != 7 or (block and len(fields[6]) != len(block[0][1][6])):
                    problem = "this row is cut short, or differs in length from its block's first."
                    raise files.at(path, number, problem)
                block.append((number, fields))
    yield block


def _forward(row: Row, other: Row, path: Path) -> tuple[bytes, int, bytes, bytes]:
    """A block's source, start and two texts, in the order of the first's forward strand."""
    number, (_, source, start, size, strand, length, text) = row
    try:
        begin, end, total = int(start), int(start) + int(size), int(length)
        if not 0 <= begin <= end <= total < 2**62 or strand not in (b"+", b"-"):
            raise ValueError
    except ValueError:
        problem = "a row needs a start, a size, + or -, and a length that holds them."
        raise files.at(path, number, problem) from None
    if len(text) - text.count(b"-") != end - begin:
        raise files.at(path, number, f"this row does not hold the {end - begin:,} bases it claims.")
    if strand == b"+":
        return source, begin, text, other[1][6]
    return source, total - end, text[::-1], other[1][6][::-1]


def _compare(
    blocks: list[tuple[int, bytes, bytes]], picker: Picker, path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """Many blocks at once, with an N between them so that no interval spans two."""
    starts, firsts, seconds = zip(*blocks, strict=True)
    first, second = (np.frombuffer(b"N".join(texts), np.uint8) for texts in (firsts, seconds))
    present = first != ord("-")
    called, differences = compare(first[present].tobytes(), second[present].tobytes(), picker, path)
    offsets = np.cumsum([0] + [len(text) - text.count(b"-") + 1 for text in firsts[:-1]])
    shifts = np.array(starts) - offsets
    called, differences = (
        x + shifts[np.searchsorted(offsets, x, "right") - 1] for x in (called, differences)
    )
    return called, differences
