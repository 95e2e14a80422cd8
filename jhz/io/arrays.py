"""Genotypes that are already in Python: NumPy arrays, data frames and xarray objects."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from jhz.errors import InputError, listing
from jhz.io import cells, matrix, tables
from jhz.io.grid import MOST_LABELS, Alphabet
from jhz.io.matrix import Layout
from jhz.io.rows import HEAD, key
from jhz.io.source import Block, Locus, Source, Tally, check_size, slices

SAMPLE_DIMENSIONS = {key(name) for name in (*tables.SAMPLE, "individuals")} - {"id", "name"}
LOCUS_DIMENSIONS = {
    "locus",
    "loci",
    "variant",
    "variants",
    "site",
    "sites",
    "snp",
    "snps",
    "marker",
}


def open_array(source: Any, tally: Tally) -> Source:
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, tally)
    if hasattr(source, "data_vars") and "variant_position" in source:
        from jhz.io.vcz import from_arrays

        return from_arrays(source, source.attrs, "The dataset", tally)
    if hasattr(source, "data_vars") or _has_named_axes(source):
        return _from_xarray(source, tally)
    if isinstance(source, list | tuple) and len(source) == 3 and np.ndim(source[0]) == 2:
        if len({np.shape(part) for part in source}) > 1:
            raise InputError("The three matrices of likelihoods must have one shape.")
        source = np.stack(source, axis=-1)  # bgchm's list, of one matrix a genotype.
    if np.ma.isMaskedArray(source):
        source = np.ma.filled(source.astype(float), np.nan)
    try:
        values = np.asarray(source)
    except ValueError as error:
        raise InputError("The array's rows differ in length; write NaN where missing.") from error
    _check_shape(values, "The array")
    if values.dtype.kind in "OUS" and values.ndim == 2:
        return _from_frame(pd.DataFrame(values.astype(str)), tally)
    return _from_numbers(values, Layout("The array", values.shape[:2], None, []), tally)


def _has_named_axes(source: Any) -> bool:
    return any(
        key(str(name)) in SAMPLE_DIMENSIONS | LOCUS_DIMENSIONS
        for name in getattr(source, "dims", ())
    )


def _check_shape(values: Any, name: str) -> None:
    if values.ndim not in (2, 3) or not values.size:
        raise InputError(
            f"{name} has shape {values.shape}; give a path, or an array of samples × loci with at "
            "most one more axis, of three likelihoods or two alleles."
        )
    check_size(name, min(values.shape[:2]), max(values.shape[:2]))


def _texts(values: Any) -> list[str]:
    return pd.Series(np.asarray(values)).astype(str).fillna("").str.strip().tolist()


def _from_frame(frame: pd.DataFrame, tally: Tally) -> Source:
    name = "The data frame"
    _check_shape(frame, name)
    header = _texts(frame.columns.to_flat_index().map(str))
    opening = [_texts(frame.iloc[:HEAD, i]) for i in range(min(len(header), MOST_LABELS))]
    n_labels = matrix.count_labels(header, opening, len(header))
    if n_labels and key(header[0]) not in matrix.LABELS and frame.iloc[:, 0].dtype.kind in "fiu":
        n_labels = 0
    labels = [(header[i], _texts(frame.iloc[:, i])) for i in range(n_labels)]
    if not isinstance(frame.index, pd.RangeIndex):
        levels = enumerate(frame.index.names)
        index = [(str(level or ""), _texts(frame.index.get_level_values(i))) for i, level in levels]
        labels = labels + index if frame.index.dtype.kind in "iu" else index + labels
    body = frame.iloc[:, n_labels:]
    layout = Layout(name, body.shape, header[n_labels:], labels)
    if all(dtype.kind in "fiub" for dtype in set(body.dtypes)):
        plain = all(isinstance(dtype, np.dtype) for dtype in set(body.dtypes))
        values = body.to_numpy() if plain else body.to_numpy(np.float32, na_value=np.nan)
        return _from_numbers(values, layout, tally)
    codes, tokens = pd.factorize(body.to_numpy().ravel(), use_na_sentinel=False)
    alphabet = Alphabet(matrix.is_genotype)
    try:
        recoded = np.array([alphabet[token] for token in _texts(tokens)], np.uint8)
    except KeyError as error:
        raise InputError(f"{name} has {error.args[0]!r}, which {matrix.NOT_A_GENOTYPE}.") from None
    return matrix.from_codes(layout, recoded[codes].reshape(body.shape), alphabet.tokens, tally)


def _from_xarray(source: Any, tally: Tally) -> Source:
    array = source
    if hasattr(source, "data_vars"):
        names = [name for name, values in source.data_vars.items() if values.ndim > 1]
        if len(names) != 1:
            raise InputError(
                f"The dataset has {listing(names) or 'no matrix'}; pass its genotypes alone."
            )
        array = source[names[0]]
    _check_shape(array, "The dataset")
    by_sample, by_locus = (
        next((name for name in array.dims if key(str(name)) in names), None)
        for names in (SAMPLE_DIMENSIONS, LOCUS_DIMENSIONS)
    )
    if by_sample is None or by_locus is None:
        raise InputError(f"The dataset has axes {listing(array.dims)}; name two sample and locus.")
    variables = source.variables if hasattr(source, "data_vars") else source.coords

    def along(axis: str, itself: str) -> list[tuple[str, list[str]]]:
        found = ((name, values) for name, values in variables.items() if values.dims == (axis,))
        return [(itself if name == axis else str(name), _texts(values)) for name, values in found]

    values = array.transpose(by_sample, by_locus, ...).to_numpy()
    shape = values.shape[:2]
    about_samples = sorted(along(by_sample, "sample"), key=lambda label: label[0] != "sample")
    if not any(key(name) in SAMPLE_DIMENSIONS for name, _ in about_samples):
        about_samples.insert(0, ("", [str(rank) for rank in range(shape[0])]))
    layout = Layout("The dataset", shape, None, about_samples)
    loci = Layout("The dataset", shape[::-1], None, along(by_locus, "locus")).loci(in_rows=True)
    return _from_numbers(values, layout, tally, loci)


def _from_numbers(
    values: np.ndarray, layout: Layout, tally: Tally, given: list[Locus] | None = None
) -> Source:
    """Two axes are counts of the alternate allele. A third holds what `_field` finds."""
    if values.dtype.kind not in "fiub":
        raise InputError(f"{layout.name} holds {values.dtype}, where numbers are expected.")
    field = _field(values, tally.genotype_field, layout.name)

    def make(in_rows: bool, loci: list[Locus]) -> Callable[[np.ndarray], Iterator[Block]]:
        by_locus, loci = values if in_rows else values.swapaxes(0, 1), given or loci

        def blocks(columns: np.ndarray) -> Iterator[Block]:
            for run in slices(*by_locus.shape[:2]):
                own = by_locus[run].take(columns, axis=1)
                bad, problem = _faults(own, field)
                if bad.any():
                    locus, sample = np.argwhere(bad)[0][:2]
                    raise InputError(
                        f"{layout.name} has {own[locus, sample].tolist()} for sample "
                        f"{columns[sample] + 1} at {loci[run][locus][2]}; {problem}."
                    )
                if tally.genotype_field:
                    tally.fields[field] += own.shape[0] * own.shape[1]
                depth = np.fmax(own, 0).sum(axis=2).astype(np.int64) if field == "AD" else None
                yield Block(loci[run], _likelihoods(own, field), depth)

        return blocks

    return layout.source("array", tally, make, in_rows=False if given else None)


def _field(values: np.ndarray, given: str | None, name: str) -> str:
    """The VCF field that an array is like. GP stands for likelihoods on a linear scale."""
    if values.ndim == 2:
        return "GT"
    allowed = {2: ("GT", "AD"), 3: ("GP", "PL", "GL")}.get(values.shape[2])
    if allowed is None or (given and given not in allowed):
        raise InputError(
            f"{name}'s last axis has {values.shape[2]} values. It may hold two alleles (GT) or "
            "read counts (AD), or three likelihoods; jhz does not model polyploids."
        )
    highest = np.fmax.reduce(values, axis=None)
    if given or values.shape[2] == 2:
        if not given and 1 < highest <= 3:
            raise InputError(f"{name} may hold alleles or read counts; pass field='GT' or 'AD'.")
        return given or ("AD" if highest > 1 else "GT")
    if highest > 1.001 or np.fmin.reduce(values, axis=None) < 0:
        raise InputError(
            f"{name} has likelihoods outside 0 to 1; pass field='PL' if they are phred-scaled, "
            "or 'GL' if log10."
        )
    return "GP"


def _faults(values: np.ndarray, field: str) -> tuple[np.ndarray, str]:
    blank = values != values
    if values.ndim == 2:
        good = blank | (values == 0) | (values == 1) | (values == 2)
        good |= (values == -1) | (values == -9) | (values == 9)
        return ~good, "a genotype is 0, 1, 2, or NaN or -1, and not a dosage or a polyploid's"
    if field == "GT":
        return ~(blank | np.isin(values, (-9, -2, -1, 0, 1))), "alleles are 0, 1, or -1 if missing"
    if field == "AD":
        return np.isinf(values) | (values % 1 > 0), "read counts are whole numbers"
    partly = blank.any(axis=2) & ~blank.all(axis=2)
    wrong = values == np.inf if field == "GL" else values < 0
    return partly | wrong.any(axis=2), "give three likelihoods, or three NaN where missing"


def _likelihoods(values: np.ndarray, field: str) -> np.ndarray:
    if field in ("PL", "GL"):
        return cells.from_logs(values, cells.PHRED if field == "PL" else cells.LOG10)
    if field == "GP":
        return cells.from_probabilities(values.astype(np.float64, copy=False))
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), cells.MISSING, values)
    if field == "AD":
        return cells.from_reads(values)
    calls = values.astype(np.int8)
    calls[np.abs(calls) == 9] = cells.MISSING
    return (
        cells.from_counts(calls)
        if calls.ndim == 2
        else cells.from_alleles(calls[..., 0], calls[..., 1])
    )
