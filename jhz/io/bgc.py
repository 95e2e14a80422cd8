"""bgc's files: under a line for each locus, a line of counts for each individual.

Each file is a population. The counts are of reads, or of allele copies if none passes two. A
parental file of allele copies has one line a locus, for the whole population.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from jhz.errors import InputError
from jhz.io import cells, files
from jhz.io.cells import ABSENT, MISSING
from jhz.io.files import at, text
from jhz.io.filters import MULTIALLELIC
from jhz.io.source import UNPLACED, Block, Locus, Source, Tally, numbered, slices


def open_bgc(path: Path, tally: Tally) -> Source:
    first = next(_stanzas(path), [])
    if not first:
        raise InputError(f"{path} has no line that begins with 'locus', as bgc's files do.")
    populations, population = [], None
    for line in first[0][2].splitlines():
        if line.lstrip()[:3].lower() == b"pop":
            population = "_".join(text(line).split())
        elif line.strip():
            populations.append(population)
    n_samples = len(populations)
    if not n_samples:
        raise at(path, first[0][0], "the locus has no counts below it.")
    if populations == [None] and tally.genotype_field != "AD":
        return _pooled(path, tally)
    opening = next(_counts(path, n_samples, Tally()), None)
    reads = opening is not None and bool(opening[1].sum(axis=2).max() > 2)
    field = (
        tally.genotype_field if tally.genotype_field in ("AD", "GT") else "AD" if reads else "GT"
    )

    def blocks(columns: np.ndarray) -> Iterator[Block]:
        for loci, counts in _counts(path, n_samples, tally):
            counts = counts.take(columns, axis=1)
            total = counts[..., 0] + counts[..., 1]
            tally.fields[field] += int(np.count_nonzero(total))
            if field == "AD":
                yield Block(loci, cells.from_reads(counts), total)
                continue
            if total.max() > 2:
                raise InputError(
                    f"{path}, {loci[total.max(axis=1).argmax()][2]}: more than two allele copies. "
                    "jhz does not model polyploids; if these are reads, add --field AD."
                )
            alt = counts[..., 1]
            first = np.where(total > 0, alt > 0, MISSING)
            yield Block(loci, cells.from_alleles(first, np.where(total > 1, alt > 1, ABSENT)))

    several = {"population": list(map(str, populations))} if len(set(populations)) > 1 else {}
    return Source(str(path), "bgc", numbered(n_samples), blocks, False, several, stackable=True)


def _pooled(path: Path, tally: Tally) -> Source:
    """Deal a population's allele copies at random into individuals.

    In Hardy-Weinberg proportions, these say exactly what the counts say of its frequencies.
    """
    most = max((int(c.sum(axis=2).max()) for _, c in _counts(path, 1, Tally())), default=0)
    names = numbered((most + 1) // 2)
    tally.note(
        f"{path} counts alleles in a whole population. They were dealt into {len(names):,} "
        "stand-in samples, whose own estimates describe no real individual."
    )

    def blocks(columns: np.ndarray) -> Iterator[Block]:
        rng, slots = np.random.default_rng(0), np.arange(2 * len(names))
        for loci, counts in _counts(path, 1, tally):
            for run in slices(len(loci), len(slots)):
                empty = slots >= counts[run].sum(axis=2)
                order = (rng.random(empty.shape) + empty).argsort(axis=1)
                alt = order < counts[run, :, 1]
                first = np.where(empty, MISSING, alt)[:, 0::2]
                second = np.where(empty, ABSENT, alt)[:, 1::2]
                yield Block(loci[run], cells.from_alleles(first, second).take(columns, axis=1))

    return Source(str(path), "bgc", names, blocks, named=False, stackable=True)


def _stanzas(path: Path) -> Iterator[list[tuple[int, str, bytes]]]:
    """Each locus's line number, name and the lines below it, a piece of the file at a time."""
    held, number = b"", 1
    for chunk in files.chunks(path, ended=True):
        parts = (held + chunk).replace(b"Locus", b"locus").split(b"locus")
        if number == 1 and parts[0].strip():
            raise at(path, 1, "a bgc file must begin with a line such as 'locus_1'.")
        number += parts[0].count(b"\n")
        if len(parts) > 2:
            number, stanzas = _named(parts[1:-1], number)
            yield stanzas
        held = b"locus" + parts[-1] if len(parts) > 1 else b""
    if held:
        yield _named([held.removeprefix(b"locus")], number)[1]


def _named(parts: list[bytes], number: int) -> tuple[int, list[tuple[int, str, bytes]]]:
    stanzas = []
    for part in parts:
        name, _, body = part.partition(b"\n")
        stanzas.append((number, "_".join(f"locus{text(name)}".split()), body))
        number += part.count(b"\n")
    return number, stanzas


def _counts(path: Path, n_samples: int, tally: Tally) -> Iterator[tuple[list[Locus], np.ndarray]]:
    """Biallelic loci with their `[locus, sample, 2]` counts. Missing data has none."""
    rank = 0
    for stanzas in _stanzas(path):
        loci, counts = [], []
        for number, name, body in stanzas:
            rank += 1
            plain = re.sub(rb"pop.*", b"", body.lower()).strip()
            n_alleles = len(plain.partition(b"\n")[0].split())
            values = np.empty(0, np.int64)
            if plain and not plain.translate(None, b"0123456789- \t\n"):
                with suppress(ValueError):
                    values = np.fromstring(plain, np.int64, sep=" ")
            if n_alleles < 2 or len(values) != n_alleles * n_samples:
                raise _fault(path, number, body, n_samples)
            if n_alleles > 2:
                tally.dropped[MULTIALLELIC] += 1
            else:
                loci.append((UNPLACED, rank, name))
                counts.append(values)
        if loci:
            stacked = np.clip(counts, 0, 2**24).astype(np.int32)
            yield loci, stacked.reshape(len(loci), n_samples, 2)


def _fault(path: Path, start: int, body: bytes, n_samples: int) -> InputError:
    rows = [(number, line.split()) for number, line in enumerate(body.split(b"\n"), start + 1)]
    rows = [(number, words) for number, words in rows if words and words[0][:3].lower() != b"pop"]
    for number, words in rows:
        whole = all(word.removeprefix(b"-").isdigit() for word in words)
        if not whole or len(words) != max(len(rows[0][1]), 2):
            return at(path, number, "a whole count of each allele is expected; mend the line.")
    problem = f"this locus has {len(rows):,} individuals and the first has {n_samples:,}"
    return at(path, start, f"{problem}; write a missing one as 0 0.")
