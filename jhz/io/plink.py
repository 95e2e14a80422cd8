"""PLINK's bed, bim and fam, through bed-reader."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bed_reader import open_bed

from jhz.errors import InputError
from jhz.io import cells, files
from jhz.io.files import at
from jhz.io.numeric import positions
from jhz.io.source import Block, Source, Tally, slices

MAGIC = b"\x6c\x1b\x01"


def open_plink(path: Path, tally: Tally) -> Source:
    """The bim's first allele is the alternate, as PLINK 2 writes it. Families are populations."""
    fam, bim = path.with_suffix(".fam"), path.with_suffix(".bim")
    with files.opened(path) as file:
        if file.read(3) != MAGIC:
            raise InputError(f"{path} is not a locus-major PLINK bed; write it with --make-bed.")
    people = [row for _, part in _columns(fam) for row in zip(*map(files.texts, part), strict=True)]
    families, samples = ([person[column] for person in people] for column in (0, 1))
    if len(set(samples)) < len(samples):
        samples = [f"{family}_{name}" for family, name in zip(families, samples, strict=True)]
    columns = {}
    if 1 < len(set(families)) < len(families):
        columns["population"] = families
    if any(sexes := [{"1": "male", "2": "female"}.get(person[4], "") for person in people]):
        columns["sex"] = sexes
    n_loci, spare = divmod(path.stat().st_size - len(MAGIC), max((len(people) + 3) // 4, 1))
    mismatch = InputError(
        f"{path} is not the size that {fam.name} and {bim.name} call for; one of the three is cut "
        "short or from another set."
    )
    if spare:
        raise mismatch

    def blocks(chosen: np.ndarray) -> Iterator[Block]:
        done = 0
        with open_bed(path, len(people), n_loci, num_threads=1) as bed:
            for numbers, (chroms, names, _, places, alts, refs) in _columns(bim):
                if done + len(numbers) > n_loci:
                    raise mismatch
                where = (map(sys.intern, files.texts(chroms)), positions(bim, numbers, places))
                loci = list(zip(*where, files.texts(names), strict=True))
                kept = tally.passing(loci, files.texts(refs), files.texts(alts))
                for run in slices(len(kept), len(people)):
                    counts = bed.read(np.s_[chosen, np.add(kept[run], done)], "int8", order="F")
                    yield Block([loci[row] for row in kept[run]], cells.from_counts(counts.T))
                done += len(numbers)
        if done != n_loci:
            raise mismatch

    return Source(str(path), "PLINK", samples, blocks, columns=columns, n_loci=n_loci)


def _columns(path: Path) -> Iterator[tuple[list[int], list[tuple[bytes, ...]]]]:
    """Line numbers and the six columns, a piece at a time. Names such as NA and 001 stay text."""
    files.check_exists(path)
    for first, lines in files.pieces(path):
        rows = {
            number: words for number, line in enumerate(lines, first) if (words := line.split())
        }
        for number, words in rows.items():
            if len(words) != 6:
                raise at(path, number, f"{len(words)} columns where PLINK has 6; mend the line.")
        if rows:
            yield list(rows), list(zip(*rows.values(), strict=True))
