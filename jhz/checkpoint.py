"""Keep each finished piece of a job on disk, so that an interrupted job goes on from there."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from jhz.errors import InputError, OverwriteError, explain_os_errors
from jhz.folder import atomic, clear, locked
from jhz.versions import code_stamp

FORMAT_VERSION = 1
FOLDER = ".jhz-checkpoints"
_WORTH_KEEPING = 2**25  # Bytes, which take about two seconds to read from a VCF.

Piece = dict[str, Any]
"""NumPy arrays of numbers, and values that JSON can hold, by name."""


@dataclass
class Checkpoints:
    """Pieces, each filed under a hash of the code, the function and all that it was given.

    So a piece from other inputs or settings is never found. `reused` counts those that were.
    """

    folder: Path
    reused: int = 0

    def count_bytes(self) -> int:
        """The size of the pieces on disk."""
        return sum(path.stat().st_size for path in self.folder.glob("*.npz"))

    def kept(
        self, function: Callable[[Any], Piece], item: Any, compute: Callable[[], Piece]
    ) -> Piece:
        """`function(item)`, from disk if it is there whole, and otherwise by way of `compute`."""
        from joblib import hash as hash_of

        path = self.folder / f"{hash_of((code_stamp(), function, item), 'sha1')}.npz"
        # A file that a power cut damaged fails its CRC, and is made again.
        with suppress(OSError, EOFError, KeyError, ValueError, BadZipFile), np.load(path) as stored:
            if stored["format_version"] == FORMAT_VERSION:
                arrays = {k: stored[k] for k in stored if k not in ("format_version", "json")}
                piece = arrays | json.loads(stored["json"].tobytes())
                self.reused += 1
                return piece
        piece = compute()
        arrays = {k: v for k, v in piece.items() if isinstance(v, np.ndarray)}
        rest = json.dumps({k: v for k, v in piece.items() if k not in arrays}).encode()
        hint = "what was finished is kept, so put that right and run the same command again"
        with explain_os_errors(self.folder, hint), atomic(path, flush=False) as new:
            np.savez(new, format_version=FORMAT_VERSION, json=np.frombuffer(rest, "u1"), **arrays)
        return piece


@contextmanager
def checkpoints(out: Path) -> Iterator[Checkpoints]:
    """Checkpoints in the folder `out`, for one run at a time.

    They go if the block succeeds. If it refuses its input after little work, it leaves nothing.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / FOLDER, wait=False))
        except BlockingIOError:
            raise InputError(
                f"Another run is using {out}; wait for it, or choose another folder."
            ) from None
        for staging in list((out / FOLDER).glob("*/")):  # The temporary files of a killed run.
            shutil.rmtree(staging)
        earlier = set((out / FOLDER).iterdir())
        try:
            yield Checkpoints(out / FOLDER)
        except OverwriteError:
            raise
        except InputError:
            made = set((out / FOLDER).glob("*.npz")) - earlier
            if sum(path.stat().st_size for path in made) < _WORTH_KEEPING:
                for path in made:
                    path.unlink()
            raise
        clear(out / FOLDER)
