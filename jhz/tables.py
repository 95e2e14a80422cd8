"""Write result tables as CSV and Parquet, a run of rows at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jhz import disk

FORMAT_VERSION = 3
"""Of `fit.nc`, and of `summary.json` with the files that it lists."""
_ROWS = 2**15


def runs(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The table's rows in turn, so that it is never all in memory."""
    for start in range(0, max(len(table), 1), _ROWS):
        yield table.iloc[start : start + _ROWS]
        disk.release()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write six digits, and an apostrophe before any text that a spreadsheet would run."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(_cells(pd.Series(table.columns)).to_pylist()) + "\n")
        for rows in runs(table):
            columns = (_cells(column) for _, column in rows.items())
            lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
            file.writelines(f"{line}\n" for line in lines.to_pylist())


def _cells(column: pd.Series) -> pa.Array:
    """As CSV text. Arrow formats numbers ten times as fast as pandas."""
    if pd.api.types.is_bool_dtype(column):
        return pc.if_else(pa.array(column), "True", "False")
    if pd.api.types.is_float_dtype(column):
        column = pd.Series(_rounded(column.to_numpy(float, na_value=np.nan)))
    elif not pd.api.types.is_integer_dtype(column):
        column = _as_text(column.astype(str))
        awkward = column.str.contains('[",\r\n]', na=False)
        column = column.mask(awkward, '"' + column[awkward].str.replace('"', '""') + '"')
    return pa.array(column).cast(pa.string())


@np.errstate(all="ignore")
def _rounded(values: np.ndarray) -> np.ndarray:
    """To six significant digits. Powers of ten are exact only up to 1e22."""
    places = 5 - np.floor(np.log10(np.abs(values)))
    up, down = 10.0 ** places.clip(0, 22), 10.0 ** (-places).clip(0, 22)
    rounded = np.rint(values * up / down) / up * down
    rest = ~(np.abs(places) <= 22) & (values != 0) & ~np.isnan(values)
    rounded[rest] = [float(f"{value:.6g}") for value in values[rest]]
    return rounded


def _as_text(cells: pd.Series) -> pd.Series:
    formula = cells.str.lstrip().str.startswith(("=", "+", "-", "@"), na=False).to_numpy(copy=True)
    formula[formula] = ~np.isfinite(pd.to_numeric(cells[formula], errors="coerce").astype(float))
    return cells.mask(formula, "'" + cells)


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    """Write every digit, and text as it is."""
    from pyarrow.parquet import ParquetWriter

    table = table.rename(columns=str)
    schema = pa.Schema.from_pandas(table, preserve_index=False)
    schema = schema.with_metadata({"jhz_format_version": str(FORMAT_VERSION)})
    texts = list(table.select_dtypes("str"))
    with path.open("wb") as file, ParquetWriter(file, schema, use_dictionary=texts) as writer:
        for rows in runs(table):
            writer.write_table(pa.Table.from_pandas(rows, schema, preserve_index=False, nthreads=1))
