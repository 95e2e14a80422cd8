"""Tables of each individual's count of alleles from source A."""

from dataclasses import replace

import numpy as np

from jhz.io.tables import SAMPLE, TableSource, read_table

COUNT = ("count", "counts", "a_count", "count_a", "a_alleles", "allele_count", "alleles")


def read_counts(source: TableSource, n_loci: int) -> np.ndarray:
    """The `count` column of a `sample,count` table: 0 to 2 × `n_loci`, or NaN where it is empty."""
    table = read_table(source, {"count": COUNT}, {"sample": SAMPLE}, headerless=("sample", "count"))
    counts = table.numbers("count", low=0, whole=True, missing=True)
    if "sample" in table.headers:
        replace(table, cells=table.cells[table.cells["sample"] != ""]).check_unique("sample")
    if (over := np.flatnonzero(counts > 2 * n_loci)).size:
        problem = f"count is {counts[over[0]]:.0f}, but {n_loci} loci hold {2 * n_loci} alleles"
        raise table.error(table.cells.index[over[0]], f"{problem}; check it and --loci.")
    return counts
