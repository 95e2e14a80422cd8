"""Store a result's tables and datasets as the groups of one netCDF-4 file."""

import json
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jhz import disk
from jhz.hdf5 import DiskFullBuffer
from jhz.tables import runs

if TYPE_CHECKING:
    import xarray as xr

_LAZY_BYTES = 2**24
_MANY_ROWS, _WIDEST = 10_000, 128


class Unread:
    """A group of an open file."""

    def __init__(self, tree: "xr.DataTree", name: str) -> None:
        self.tree, self.name = tree, name

    def read(self) -> "pd.DataFrame | xr.Dataset":
        return from_group(self.tree[self.name].to_dataset().compute())


def read(path: Path) -> tuple[dict[Any, Any], dict[str, Any]]:
    """The root's attributes, and each group as a table, a dataset or, in a large file, `Unread`."""
    import xarray as xr

    if path.stat().st_size < _LAZY_BYTES:
        tree = xr.load_datatree(path, engine="h5netcdf")
        return tree.attrs, {name: Unread(tree, name).read() for name in tree.children}
    file = path.open("rb")  # Held, so that a later run which replaces the file is not mixed in.
    tree = xr.open_datatree(file, engine="h5netcdf", cache=False)
    weakref.finalize(tree, file.close).atexit = False
    return tree.attrs, {name: Unread(tree, name) for name in tree.children}


def write(path: Path, attrs: dict[str, Any], parts: dict[str, Any]) -> None:
    """Write a column at a time, which `DataTree.to_netcdf` cannot."""
    import h5netcdf
    import xarray as xr

    with DiskFullBuffer(path) as buffer, h5netcdf.File(buffer, "w") as file:
        file.attrs.update(attrs)
        for name, part in parts.items():
            group = file.create_group(name)
            if isinstance(part, xr.Dataset):
                part.dump_to_store(xr.backends.H5NetCDFStore(group, mode="w", lock=False))
            else:
                _write_table(group, f"{name}_row", part)
            buffer.raise_error()


def _write_table(group: Any, dimension: str, table: pd.DataFrame) -> None:
    from h5py import string_dtype

    names = _variables(table, dimension)
    group.attrs["columns"] = json.dumps(names)
    group.dimensions[dimension] = len(table)
    for stored, name in names.items():
        column, axes, attrs = table[name], [dimension], {}
        fixed = None if len(table) < _MANY_ROWS or _is_number(column) else _fixed_width(column)
        if fixed is not None:  # xarray reads these lazily, but strings of any length all at once.
            values, attrs = fixed.view("S1").reshape(len(table), -1), {"_Encoding": "utf-8"}
            axes.append(f"{stored} bytes")
            group.dimensions[axes[1]] = fixed.itemsize
        elif (values := _values(column)).dtype == bool:
            values, attrs = values.view(np.int8), {"dtype": "bool"}
        kind = string_dtype() if values.dtype == object else values.dtype
        group.create_variable(stored, axes, kind, values if len(table) else None).attrs.update(
            attrs
        )
        disk.release()


def _fixed_width(column: pd.Series) -> np.ndarray | None:
    """Text as bytes of one width, unless some is too long for that."""
    if column.astype(str).str.len().max() > _WIDEST:
        return None
    codes = (pd.factorize(rows.iloc[:, 0].fillna("")) for rows in runs(column.to_frame()))
    return np.concatenate([np.array([x.encode() for x in texts], "S")[k] for k, texts in codes])


def _variables(table: pd.DataFrame, dimension: str) -> dict[str, str]:
    """Users name some columns, and netCDF forbids some names, so the true ones are an attribute."""
    return {
        name if name.isidentifier() and name.isascii() and name != dimension else f"column {k}": own
        for k, (name, own) in enumerate((str(column), column) for column in table.columns)
    }


def _is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column)


def _values(column: pd.Series) -> np.ndarray:
    return column.to_numpy() if _is_number(column) else column.fillna("").to_numpy(object)


def to_group(name: str, part: "pd.DataFrame | xr.Dataset") -> "xr.Dataset":
    """A table or a dataset as xarray sees it in the file."""
    import xarray as xr

    if isinstance(part, xr.Dataset):
        return part
    names = _variables(part, dimension := f"{name}_row")
    variables = {stored: (dimension, _values(part[own])) for stored, own in names.items()}
    return xr.Dataset(variables, attrs={"columns": json.dumps(names)})


def from_group(group: "xr.Dataset") -> "pd.DataFrame | xr.Dataset":
    if "columns" not in group.attrs:
        return group
    names = json.loads(group.attrs["columns"])
    return pd.DataFrame(
        {own: group[stored].to_numpy() for stored, own in names.items()}, copy=False
    )
