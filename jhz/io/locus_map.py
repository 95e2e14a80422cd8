"""Positions for loci whose format has none."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jhz.errors import InputError
from jhz.io.source import UNPLACED, Block, Source, Tally
from jhz.io.tables import CHROM, LOCUS, POS, TableSource, read_table


def place_loci(source: Source, locus_map: TableSource, tally: Tally) -> Source:
    """Take `chrom` and `pos` from a table: by `id` if it has them, and otherwise row by row.

    Without a header it is bgc's map: a number, the chromosome, and the position in kb.
    """
    table = read_table(
        locus_map, {"chrom": CHROM}, {"pos": POS, "id": LOCUS}, headerless=("rank", "chrom", "kb")
    )
    cells = table.cells
    if "kb" in table.headers:
        if source.format != "bgc":
            raise InputError(f"{table.name} needs a header that names its chrom, pos and id.")
        positions = np.rint(1000 * table.numbers("kb", low=0, high=1e12))
    elif "pos" in cells:
        positions = table.numbers("pos", low=0, whole=True)
    else:
        positions = np.arange(1, len(cells) + 1)
    places = list(
        zip(
            cells["chrom"].replace("", UNPLACED).tolist(),
            positions.astype(np.int64).tolist(),
            strict=True,
        )
    )
    ids = cells["id"].tolist() if "id" in cells else None
    by_id = dict(zip(ids, places, strict=True)) if ids else {}
    if ids:
        table.check_unique("id")

    def blocks(columns: np.ndarray) -> Iterator[Block]:
        done = unplaced = 0
        in_order = None
        for block in source.blocks(columns):
            if in_order is None:
                in_order = not any(name in by_id for *_, name in block.loci)
            if not in_order:
                loci: list[Any] = [
                    (*by_id.get(name, (chrom, pos)), name) for chrom, pos, name in block.loci
                ]
                unplaced += sum(name not in by_id for *_, name in block.loci)
            else:  # A locus's position is so far its rank, which counts any that were dropped.
                done = block.loci[-1][1]
                if done > len(places) or any(chrom != UNPLACED for chrom, *_ in block.loci):
                    break
                loci = [(*places[n - 1], ids[n - 1] if ids else name) for _, n, name in block.loci]
            yield block._replace(loci=loci)
        else:
            if unplaced:
                tally.note(f"{unplaced:,} loci are not in {table.name}, and have no place.")
            if not in_order or 0 <= len(places) - done <= tally.dropped.total():
                return
        raise InputError(
            f"{table.name} does not fit {source.name}; it needs the ids of the loci, or one row "
            "for each of them in order."
        )

    return replace(source, blocks=blocks)
