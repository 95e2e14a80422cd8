"""Tables of what the user already knows, matched to the samples or loci of a data set."""

import numpy as np
import pandas as pd

from jhz.data import Data
from jhz.errors import InputError, listing
from jhz.io.source import UNPLACED
from jhz.io.tables import CHROM, LOCUS, POS, SAMPLE, Table, TableSource, read_table, respelled

HYBRID_INDEX = ("h", "hybrid_index", "hi", "h_index", "h_posterior_mode", "h_median", "ancestry")
FREQUENCIES = {f"p{side}": (f"p{side}", f"freq{side}", f"af{side}") for side in (0, 1)}
GROUP = ("group", "name", "label", "class", "category", "type")


def read_hybrid_index(source: TableSource, data: Data) -> np.ndarray:
    """`[sample]` hybrid indexes from a table of `sample` and `h`; NaN where it gives none."""
    names = data.samples["sample"]
    wanted = {"sample": SAMPLE, "h": HYBRID_INDEX}
    table = read_table(source, wanted, headerless=("sample", "h"), values=set(names))
    if table.headerless and len(table.cells.columns) > 2:
        raise InputError(f"{table.name} has several columns; head two of them sample and h.")
    table.check_unique("sample")
    h = pd.Series(table.numbers("h", low=0, high=1, missing=True), table.cells["sample"])
    if (values := h.reindex(names)).isna().all():
        raise InputError(
            f"{table.name} gives h for none of the samples ({listing(names, 3)}); it names "
            f"{listing(h.index, 3)}. Make the names agree."
        )
    return values.to_numpy(copy=True)


def read_frequencies(source: TableSource, data: Data) -> np.ndarray:
    """`[locus, 2]` alternate allele frequencies in the sources; NaN where the table gives none.

    The table has `p0` and `p1`, and either `chrom` and `pos` or `id`.
    """
    table = read_table(source, FREQUENCIES, {"chrom": CHROM, "pos": POS, "id": LOCUS}, others=False)
    values = np.stack([table.numbers(p, low=0, high=1, missing=True) for p in FREQUENCIES], axis=1)
    values[np.isnan(values).any(axis=1)] = np.nan
    rows = _rows_of_loci(table, data)
    return np.where(rows[:, None] >= 0, values[rows], np.nan)


def _rows_of_loci(table: Table, data: Data) -> np.ndarray:
    """The table's row for each locus, or -1."""
    cells, loci = table.cells, data.loci
    by_place = "chrom" in cells and "pos" in cells
    if "id" in cells and (not by_place or (loci["chrom"] == UNPLACED).all()):
        keys, by = ["id"], "id"
    elif by_place:
        cells = cells.assign(pos=table.numbers("pos", low=0, whole=True).astype(np.int64))
        keys, by = ["chrom", "pos"], "chrom and pos"
        if "id" in cells and loci.duplicated(keys).any():
            keys.append("id")
    else:
        raise InputError(f"{table.name} needs columns chrom and pos, or id, to name its loci.")
    codes = pd.concat([cells[keys], loci[keys]]).groupby(keys, sort=False).ngroup().to_numpy()
    theirs, ours = pd.Series(codes[: len(cells)], cells.index), pd.Series(codes[len(cells) :])
    listed, present = (np.bincount(side, minlength=codes.max() + 1) for side in (theirs, ours))
    if (extra := theirs.duplicated() & ((listed > present) & (present > 0))[theirs]).any():
        raise table.error(extra.idxmax(), f"this {by} is a duplicate; keep one row for each locus.")
    # Loci that share a name are taken in order, if the table lists them all.
    index = [pd.MultiIndex.from_arrays([s, s.groupby(s).cumcount()]) for s in (theirs, ours)]
    rows = np.where((listed == present)[ours], index[0].get_indexer(index[1]), -1)
    if (rows < 0).all():
        examples = (":".join(map(str, frame[keys].iloc[0])) for frame in (cells, loci))
        raise InputError(
            f"No locus of {table.name} matches the genotypes by {by}: they begin with "
            f"{' and '.join(examples)}. Make them agree."
        )
    return rows


def read_bed(source: TableSource) -> tuple[Table, np.ndarray, np.ndarray]:
    """A BED file's table, with `chrom` and any `group`, and its intervals' starts and ends."""
    bounds = {
        "chrom": CHROM,
        "start": ("start", "chrom_start"),
        "end": ("end", "chrom_end", "stop"),
    }
    table = read_table(source, bounds, {"group": GROUP}, headerless=(*bounds, "group"))
    starts, ends = (table.numbers(column, low=0, whole=True) for column in ("start", "end"))
    if (backwards := ends <= starts).any():
        problem = "the end must be above the start; in BED, position 100 is 99 to 100."
        raise table.error(table.cells.index[backwards.argmax()], problem)
    return table, starts, ends


def read_groups(source: TableSource, data: Data) -> np.ndarray:
    """`[locus]` group names from a BED file; "" for a locus in no interval.

    Intervals count from 0 and leave out their end. The fourth column names the group, which is
    "listed" if there is none.
    """
    table, starts, ends = read_bed(source)
    cells = table.cells
    named = cells["group"].replace("", "listed") if "group" in cells else ["listed"] * len(cells)
    codes, names = pd.factorize(respelled(pd.Series(named)))
    groups = np.full(len(data.loci), -1)
    positions = data.loci["pos"].to_numpy()
    intervals = cells.groupby("chrom").indices
    for chrom, members in data.loci.groupby("chrom").indices.items():
        members = members[positions[members].argsort()]
        rows = intervals.get(chrom, [])
        first, last = (
            np.searchsorted(positions[members], x[rows], "right") for x in (starts, ends)
        )
        for row, start, stop in zip(rows, first, last, strict=True):
            inside = members[start:stop]
            if (clash := inside[(groups[inside] >= 0) & (groups[inside] != codes[row])]).size:
                raise table.error(
                    cells.index[row],
                    f"{chrom}:{positions[clash[0]]} is in both {names[groups[clash[0]]]!r} and "
                    f"{names[codes[row]]!r}; a locus may be in one group.",
                )
            groups[inside] = codes[row]
    if (groups < 0).all():
        raise InputError(
            f"No locus is in an interval of {table.name}, which is on {listing(intervals, 3)}; "
            f"the loci are on {listing(data.loci['chrom'].unique(), 3)}."
        )
    return np.array([*names, ""], object)[groups]
