"""Genotype fields from htslib, as arrays.

Each call into cyvcf2 costs as much as parsing a dozen genotypes. So text reaches it with many sites
laid side by side in one wide record, which is cut back into sites afterwards.
"""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cyvcf2 import VCF

from jhz.disk import explain_temporary_errors
from jhz.io.cells import ABSENT, MISSING
from jhz.io.fields import NO_GT, Fetch, widened
from jhz.io.source import Locus

RECORD_CELLS = 2048
_END = np.iinfo(np.int32).min + 1
"""What BCF pads a short vector of integers with."""

Records = tuple[list[Locus], list[int], Fetch]
"""Loci, their numbers of alleles, and their genotype fields."""


class Layout(NamedTuple):
    """What a file's header says, and the `columns` and `names` of the samples that are wanted."""

    path: Path
    n_samples: int
    columns: np.ndarray
    names: list[str]
    types: dict[str, str]
    stacks: bool
    flare: bool


class Group(NamedTuple):
    """The sites that share a FORMAT: their rows in a block, and records of their cells in order."""

    rows: list[int]
    records: list[Any]


def grouped(keys: Iterable[Hashable]) -> dict[Any, list[int]]:
    rows: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key, []).append(row)
    return rows


def parse(
    formats: Sequence[str],
    cells: Sequence[bytes],
    n_samples: int,
    types: dict[str, str],
    file: Path,
) -> list[Group] | None:
    """Parse each site's FORMAT and sample columns, by way of a scratch file. None if any is bad."""
    side_by_side = min(max(RECORD_CELLS // n_samples, 1), len(cells))
    columns = ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"]
    header = [
        "##fileformat=VCFv4.2\n##contig=<ID=1>",
        *(f'##FORMAT=<ID={f},Number=.,Type={kind},Description="">' for f, kind in types.items()),
        "\t".join([*columns, *map(str, range(n_samples * side_by_side))]),
    ]
    groups, ends = grouped(formats), [0]
    file.unlink(missing_ok=True)  # Overwriting makes some file systems flush to disk.
    with explain_temporary_errors(), file.open("wb") as out:
        out.write("\n".join(header).encode())
        for format, rows in groups.items():
            own = [cells[row] for row in rows]
            own += own[-1:] * (-len(own) % side_by_side)
            site = b"\n1\t1\t.\tA\tC\t.\t.\t.\t" + format.encode()
            for start in range(0, len(own), side_by_side):
                out.write(b"\t".join([site, *own[start : start + side_by_side]]))
            ends.append(ends[-1] + len(own) // side_by_side)
    records = []
    with closing(VCF(str(file))) as reader, suppress(Exception):  # cyvcf2 raises just that.
        records = list(reader)
    if len(records) != ends[-1]:
        return None
    return [Group(rows, records[ends[i] : ends[i + 1]]) for i, rows in enumerate(groups.values())]


def fetch(
    groups: list[Group],
    n_samples: int,
    columns: np.ndarray,
    types: dict[str, str],
    field: str,
    rows: np.ndarray,
) -> np.ndarray | None:
    """A `jhz.io.fields.Fetch` over groups of records, for the samples at `columns`."""
    kind = "Integer" if field == "GT" else types[field]
    having = [group for group in groups if field in group.records[0].FORMAT]
    if not having or kind not in ("Integer", "Float"):
        return None
    parts = [_values(group, n_samples, field, kind) for group in having]
    values = parts[0]
    if len(groups) > 1:
        padding = ABSENT if field == "GT" else MISSING if kind == "Integer" else np.nan
        width = max(2, *(part.shape[2] for part in parts))
        shape = (sum(len(group.rows) for group in groups), n_samples, width)
        values = np.full(shape, NO_GT if field == "GT" else padding, values.dtype)
        for group, part in zip(having, parts, strict=True):
            values[group.rows] = widened(part, width, padding)
    values = values if len(rows) == len(values) else values[rows]
    return values if np.array_equal(columns, np.arange(n_samples)) else values.take(columns, axis=1)


def _values(group: Group, n_samples: int, field: str, kind: str) -> np.ndarray:
    found = [record.format(field, kind) for record in group.records]
    width = max(part.shape[1] for part in found)
    padding = _END if kind == "Integer" else np.nan
    values = np.concatenate([widened(part, width, padding) for part in found])
    values = values.reshape(-1, n_samples, width)[: len(group.rows)]
    if field != "GT":
        return values
    alleles = (np.clip(values, 0, 254) >> 1).astype(np.int8) - 1  # From 2 × (allele + 1) + phase.
    alleles[values == _END] = ABSENT
    return alleles
