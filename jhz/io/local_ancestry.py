"""Local ancestry from RFMix and Ancestry_HMM. FLARE's is a VCF; plain calls are a table."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from jhz.errors import InputError, listing
from jhz.io import cells, files
from jhz.io.files import at, text
from jhz.io.numeric import numeric_rows, positions
from jhz.io.source import Block, Source, Tally


def open_rfmix(path: Path, tally: Tally) -> Source:
    """RFMix 2's calls (`.msp.tsv`, a locus at each window's start) or probabilities (`.fb.tsv`)."""
    head = list(islice(files.lines(path), 2))
    if len(head) < 2:
        raise files.cut_short(path)
    (first, legend), (last, header) = head
    sources = [word.partition("=")[0] for word in text(legend).partition(":")[2].split()]
    if len(sources) != 2:
        raise at(
            path, first, f"jhz models two sources, and this names {listing(sources) or 'none'}."
        )
    tally.note(f"Source 0 is {sources[0]} and source 1 is {sources[1]}, as in the RFMix output.")
    calls = legend.startswith(b"#Subpopulation")
    n_labels, each = (6, 2) if calls else (4, 4)
    names = text(header).rstrip().split("\t")[n_labels:]
    if len(names) % each:
        raise at(path, last, f"each sample needs {each} columns, for its two haplotypes.")
    samples = [n.removesuffix(".0") if calls else n.partition(":::")[0] for n in names[::each]]

    def convert(values: np.ndarray) -> np.ndarray:
        if calls:
            a, b = values[..., 0], values[..., 1]
        else:
            with np.errstate(invalid="ignore"):
                a, b = (values[..., i + 1] / (values[..., i] + values[..., i + 1]) for i in (0, 2))
        return cells.from_probabilities(np.stack([(1 - a) * (1 - b), a + b - 2 * a * b, a * b], -1))

    blocks = partial(_blocks, path, last, n_labels, (len(samples), each), convert)
    return Source(str(path), "RFMix", samples, blocks, kind="ancestry")


def open_ancestry_hmm(path: Path, tally: Tally) -> Source:
    """One sample's `.posterior` file, which bears its name."""
    number, header = next(files.lines(path), (1, b""))
    states = text(header).split()[2:]
    if states not in (["2,0", "1,1", "0,2"], ["1,0", "0,1"]):
        raise InputError(
            f"{path} has the states {' '.join(states[:6])}; jhz models two sources with one pulse "
            "each, in haploids and diploids and not polyploids."
        )

    def convert(values: np.ndarray) -> np.ndarray:
        if len(states) == 2:
            values = np.stack([values[..., 0], values.mean(axis=-1), values[..., 1]], axis=-1)
        return cells.from_probabilities(values)

    name = path.name.removesuffix(".gz").removesuffix(".posterior")
    blocks = partial(_blocks, path, number, 2, (1, len(states)), convert)
    return Source(str(path), "Ancestry_HMM", [name], blocks, kind="ancestry", stackable=True)


def _blocks(
    path: Path,
    after: int,
    n_labels: int,
    shape: tuple[int, int],
    convert: Callable[[np.ndarray], np.ndarray],
    columns: np.ndarray,
) -> Iterator[Block]:
    for numbers, labels, values in numeric_rows(path, after, n_labels, shape[0] * shape[1], high=1):
        chroms, places, *_ = zip(*labels, strict=True)
        where = zip(files.texts(chroms), positions(path, numbers, places), strict=True)
        loci = [(sys.intern(chrom), pos, ".") for chrom, pos in where]
        yield Block(loci, convert(values.reshape(-1, *shape).take(columns, axis=1)))
