"""BCF's records, cut into pieces here and parsed by htslib."""

import struct
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from cyvcf2 import VCF

from jhz import progress
from jhz.disk import explain_temporary_errors
from jhz.io import files, records
from jhz.io.records import Group, Layout, Records
from jhz.io.source import Tally, slices


def open_bcf(path: Path) -> Any:
    try:
        return VCF(str(path.absolute()))  # htslib would take some relative names for URLs.
    except Exception as error:
        raise files.cut_short(path, " in its header") from error


def header(path: Path) -> tuple[str, list[str]]:
    with closing(open_bcf(path)) as reader:
        return reader.raw_header, list(reader.samples)


def pieces(path: Path, size: int) -> Iterator[tuple[int, bytes]]:
    """Small BCF files with the same header, each with the number of records before it."""
    with files.opened(path) as file, progress.task(f"Reading {path.name}"):
        head = file.read(9)
        head += file.read(int.from_bytes(head[5:], "little"))
        count, held, found = 0, 0, list[bytes]()
        while lengths := file.read(8):
            length = sum(struct.unpack("<II", lengths.ljust(8, b"\xff")))
            found.append(lengths + file.read(min(length, files.MAX_LINE_BYTES)))
            if len(found[-1]) != 8 + length:
                raise files.cut_short(path, f" after record {count + len(found) - 1:,}")
            if (held := held + length) >= size or not file.peek(1):
                yield count, b"".join([head, *found])
                count, held, found = count + len(found), 0, []


def sites(layout: Layout, piece: tuple[int, bytes], tally: Tally) -> Iterator[Records]:
    """The wanted records of a piece."""
    with NamedTemporaryFile(suffix=".bcf") as scratch:
        path = Path(scratch.name)
        # Truncating, even an empty file, makes some file systems flush to disk.
        with explain_temporary_errors(), path.open("ab") as file:
            file.write(piece[1])
        with closing(open_bcf(path)) as reader:
            try:
                found = list(reader)
            except Exception as error:
                raise files.cut_short(layout.path, f" after record {piece[0]:,}") from error
            for run in slices(len(found), layout.n_samples):
                yield _wanted(layout, found[run], tally)


def _wanted(layout: Layout, batch: list[Any], tally: Tally) -> Records:
    loci = [(r.CHROM, r.POS, r.ID or ".") for r in batch]
    refs, alts = [r.REF for r in batch], [r.ALT for r in batch]
    quals = np.array([r.QUAL for r in batch], float)
    failed = np.array([bool(r.FILTER) for r in batch])
    kept = tally.passing(loci, refs, list(map(",".join, alts)), quals, failed)
    by_format = records.grouped(tuple(batch[row].FORMAT) for row in kept).values()
    groups = [Group(rows, [batch[kept[row]] for row in rows]) for rows in by_format]
    fetch = partial(records.fetch, groups, layout.n_samples, layout.columns, layout.types)
    return [loci[row] for row in kept], [len(alts[row]) + 1 for row in kept], fetch
