"""Three likelihoods a sample, one locus a line: ANGSD's beagle and entropy's mpgl."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from jhz.errors import InputError
from jhz.io import cells, files
from jhz.io.files import at, text
from jhz.io.numeric import numeric_rows
from jhz.io.source import Block, Source, Tally, numbered, placed


def open_beagle(path: Path, tally: Tally) -> Source:
    """A header of `marker allele1 allele2` and each sample three times; then likelihoods."""
    number, header = next(files.lines(path), (1, b""))
    names = text(header).split()[3:]
    if not names or len(names) % 3 or not header.lstrip().lower().startswith(b"marker"):
        problem = "a beagle header has marker, two alleles, and three columns for each sample."
        raise at(path, number, problem)
    samples = names[::3]
    if all(name.endswith(("_AA", "_0")) for name in samples) and samples != names[1::3]:
        samples = [name.rpartition("_")[0] for name in samples]
    blocks = partial(_blocks, path, number, 3, len(samples), cells.from_probabilities)
    return Source(str(path), "beagle", samples, blocks)


def open_mpgl(path: Path, tally: Tally) -> Source:
    """The numbers of samples and loci, the samples' names, then phred-scaled likelihoods.

    Either header line may be absent, and a line of populations may follow the names.
    """
    head = [(number, text(line).split()) for number, line in islice(files.lines(path), 5)]
    n_samples = n_loci = None
    if head and len(head[0][1]) in (2, 3) and all(word.isdecimal() for word in head[0][1]):
        n_samples, n_loci = map(int, head.pop(0)[1][:2])
    if not head:
        raise InputError(f"{path} has no loci; write it again.")
    if n_samples is None:
        width = len(head[0][1])
        n_samples = width if len(head) > 1 and len(head[1][1]) != width else (width - 1) // 3
    labels: list[list[str]] = []
    while len(head) > 1 and len(labels) < 2 and len(head[0][1]) == n_samples:
        labels.append(head.pop(0)[1])
    start, first = head[0]
    if n_samples and (len(first) - 1) / n_samples in (4, 5, 7, 9):
        raise at(path, start, "these are polyploid likelihoods; jhz models haploids and diploids.")
    phred = partial(cells.from_logs, scale=cells.PHRED)

    def blocks(columns: np.ndarray) -> Iterator[Block]:
        seen = 0
        for block in _blocks(path, start - 1, 1, n_samples, phred, columns):
            seen += len(block.loci)
            yield block
        if n_loci not in (None, seen):
            raise InputError(
                f"{path} holds {seen:,} loci, but its first line says {n_loci:,}; copy it again, "
                "or mend that line."
            )

    samples = labels[0] if labels else numbered(n_samples)
    columns = {"population": labels[1]} if len(labels) > 1 else {}
    return Source(str(path), "mpgl", samples, blocks, bool(labels), columns, n_loci=n_loci)


def _blocks(
    path: Path,
    after: int,
    n_labels: int,
    n_samples: int,
    convert: Callable[[np.ndarray], np.ndarray],
    columns: np.ndarray,
) -> Iterator[Block]:
    rank = 1
    for _, labels, values in numeric_rows(path, after, n_labels, 3 * n_samples):
        loci = placed(files.texts(label[0] for label in labels), rank, always=n_labels == 3)
        rank += len(loci)
        yield Block(loci, convert(values.reshape(len(loci), -1, 3).take(columns, axis=1)))
