"""Two sequences of an aligned FASTA file, streamed side by side."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jhz import progress
from jhz.errors import InputError
from jhz.io import files
from jhz.io.alignment import Contig, Pair, Picker, choose, covered
from jhz.io.alignment_bases import compare

_BLOCK = 2**22
_SPACE = b" \t\r\n"
_HEADER = re.compile(rb">([^\r\n]*)")


def read_fasta(path: Path, pair: Sequence[str] | None, picker: Picker) -> Pair:
    """One contig, named after the file, whose positions are the alignment's columns."""
    titles, starts, lengths = _index(path)
    words = [title.split()[0] if title else "" for title in titles]
    whole = len(set(words)) < len(words) or (pair is not None and set(pair) <= set(titles))
    names = titles if whole else words
    a, b = choose(path, "sequence", names, pair)
    if lengths[a] != lengths[b]:
        raise InputError(
            f"{path} is not aligned, or is cut short: the sequences differ in length, {names[a]} "
            f"having {lengths[a]:,} columns and {names[b]} {lengths[b]:,}."
        )
    called, differences, done = [np.zeros((0, 2), np.int64)], [np.zeros(0, np.int64)], 0
    with progress.task(f"Reading {path.name}", lengths[a]) as advance:
        for first, second in zip(
            *(_letters(path, starts[i], lengths[i]) for i in (a, b)), strict=True
        ):
            known, differ = compare(first, second, picker, path)
            called.append(known + done)
            differences.append(differ + done)
            done += len(first)
            advance(len(first))
    name = "_".join(Path(path.name.removesuffix(".gz").removesuffix(".bgz")).stem.split())
    contig = Contig(name, covered(np.concatenate(called)), np.concatenate(differences))
    return Pair((names[a], names[b]), [contig])


def _index(path: Path) -> tuple[list[str], list[int], list[int]]:
    """Each record's title, the byte at which its letters start, and how many there are."""
    titles, starts, lengths, offset = [], [], [0], 0
    with files.opened(path) as file:
        while block := file.read(_BLOCK):
            block += file.readline(2**16)  # So that no title is cut in two.
            done = 0
            for header in _HEADER.finditer(block) if b">" in block else ():
                lengths[-1] += len(block[done : header.start()].translate(None, _SPACE))
                titles.append(files.text(header[1]).strip())
                starts.append(offset + (done := header.end()))
                lengths.append(0)
            lengths[-1] += len(block[done:].translate(None, _SPACE))
            offset += len(block)
    return titles, starts, lengths[1:]


def _letters(path: Path, start: int, length: int) -> Iterator[bytes]:
    """A record's letters, in blocks of one size however its lines are wrapped."""
    with files.opened(path) as file:
        file.seek(start)
        held = b""
        for done in range(0, length, _BLOCK):
            size = min(_BLOCK, length - done)
            while len(held) < size:
                if not (more := file.read(_BLOCK)):
                    raise files.cut_short(path)
                held += more.translate(None, _SPACE)
            yield held[:size]
            held = held[size:]
