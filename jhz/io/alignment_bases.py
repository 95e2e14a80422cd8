"""Compare two aligned stretches of letters."""

from pathlib import Path

import numpy as np

from jhz.errors import InputError
from jhz.io.alignment import Picker

_HETEROZYGOUS = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_UNKNOWN, _INVALID = 4, 255
_ALLELES = np.array([["ACGT".index(base) for base in both] for both in _HETEROZYGOUS.values()])
_CODE = (
    {base: code for code, base in enumerate("ACGT")}
    | {"U": 3}
    | dict.fromkeys("NXBDHV-.?*", _UNKNOWN)
    | {letter: code for code, letter in enumerate(_HETEROZYGOUS, _UNKNOWN + 1)}
)
_TABLE = bytes(_CODE.get(chr(byte).upper(), _INVALID) for byte in range(256))


def _bases(letters: bytes, genome: int, picker: Picker, path: Path) -> np.ndarray:
    codes = np.frombuffer(letters.translate(_TABLE), np.uint8)
    if codes.max(initial=0) <= _UNKNOWN:
        return codes
    if codes.max() == _INVALID:
        letter = chr(letters[codes.argmax()])
        raise InputError(f"{path} has {letter!r} in a sequence; only DNA, N and gaps can be read.")
    codes, both = codes.copy(), np.flatnonzero(codes > _UNKNOWN)
    codes[both] = _ALLELES[
        codes[both] - _UNKNOWN - 1, (picker.pick(genome, len(both)) >= 0.5).astype(int)
    ]
    return codes


def compare(
    first: bytes, second: bytes, picker: Picker, path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """The callable intervals and the differences. A two-base IUPAC code gives a random base."""
    a, b = _bases(first, 0, picker, path), _bases(second, 1, picker, path)
    known = (a | b) < _UNKNOWN
    edges = np.flatnonzero(np.diff(known, prepend=False, append=False))
    return edges.reshape(-1, 2), np.flatnonzero((a != b) & known)
