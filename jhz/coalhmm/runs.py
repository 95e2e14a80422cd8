"""Run-length coding of a pair of genomes, and its layout for the forward pass."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jhz.io.alignment import Contig

DIFFERENCE = -1
UNLINKED = 2**31 - 1
"""A masked run so long that the chain forgets its state. It separates contigs."""
PIECES = 64


class Stream(NamedTuple):
    """A sequence as events: some equal sites, then a difference or some masked sites.

    Attributes:
        equal: `[event]`, the number of equal sites.
        then: `[event]`, `DIFFERENCE`, or the number of masked sites, which may be 0.
    """

    equal: np.ndarray
    then: np.ndarray


class Runs(NamedTuple):
    """Consecutive pieces of a `Stream`, side by side. All zeros is an event that changes nothing.

    Attributes:
        equal: `[step, piece]`.
        differ: `[step, piece]`, whether a difference follows.
        masked: `[step, piece]`, the masked sites that follow; None, which is faster, if none do.
        warmup: the events just before each piece. They set its first state, and are not counted.
        steps: how many steps hold events, if not all. Leave it as None under `vmap`.
    """

    equal: Any
    differ: Any
    masked: Any
    warmup: "Runs | None" = None
    steps: Any = None


def encode(contigs: Sequence[Contig], keep_adjacent: bool = True) -> Stream:
    """The events of all the contigs, which are taken to be unlinked.

    Unless `keep_adjacent`, the site after each difference is passed over. One mutation often
    changes two neighbours, which the HMM could only explain by recombination at every site.
    """
    contigs = [contig for contig in contigs if len(contig.called)]
    total = sum(len(contig.differences) + len(contig.called) for contig in contigs)
    equal, then, done = np.empty(total, np.int32), np.empty(total, np.int32), 0
    for contig in contigs:
        starts, ends = contig.called.T
        gaps = np.minimum(np.append(starts[1:] - ends[:-1], UNLINKED), UNLINKED)
        differences = contig.differences if keep_adjacent else _alternate(contig.differences)
        before = np.searchsorted(differences, ends)
        stops = np.insert(differences, before, ends)
        resumes = np.insert(differences + (1 if keep_adjacent else 2), before, ends + gaps)
        here = slice(done, done := done + len(stops))
        run_starts = np.append(starts[0], resumes[:-1])
        run_lengths = stops - run_starts
        equal[here] = np.maximum(run_lengths, 0)
        then[here] = np.insert(np.full(len(differences), DIFFERENCE, np.int32), before, gaps)
    then[done - 1 :] = 0
    return Stream(equal[:done], then[:done])


def _alternate(positions: np.ndarray) -> np.ndarray:
    """The first, third and so on of each run of consecutive positions."""
    first = np.maximum.accumulate(np.where(np.diff(positions, prepend=-2) > 1, positions, 0))
    return positions[(positions - first) % 2 == 0]


def lay_out(
    stream: Stream,
    start: int,
    steps: int,
    pieces: int,
    warmup: int,
    *,
    masks: bool = False,
    pad_to: int = 0,
) -> Runs:
    """`pieces` pieces of `steps` events each, from event `start`.

    `masks` keeps the field for masked sites even if there are none.
    """
    first, last = start - warmup, start + pieces * steps

    def columns(values: np.ndarray) -> np.ndarray:
        part = values[max(first, 0) : last]
        part = np.pad(part, (max(-first, 0), last - max(first, 0) - len(part)))
        table = sliding_window_view(part, warmup + steps)[::steps].T
        return np.pad(table, ((0, max(pad_to - steps, 0)), (0, 0)))

    equal, then = columns(stream.equal), columns(stream.then)
    masks = masks or bool(then.max() > 0)

    def part(rows: slice) -> Runs:
        events = then[rows]
        masked = np.maximum(events, 0) if masks else None
        return Runs(equal[rows], events == DIFFERENCE, masked)

    return part(slice(warmup, None))._replace(
        warmup=part(slice(warmup)) if warmup else None, steps=steps if pad_to else None
    )


def compress(
    contigs: Sequence[Contig],
    *,
    pieces: int = PIECES,
    warmup: int = 256,
    steps: int | None = None,
    keep_adjacent: bool = True,
) -> Runs:
    """Prepare contigs for `log_likelihood`.

    Args:
        contigs: such as `jhz.io.alignment.read_pair(...).contigs`.
        pieces: how many parts of the sequence are filtered side by side. One is exact. With more,
            each is conditioned on the `warmup` events before it rather than on all of them, an
            error that falls exponentially with the recombinations among those events.
        warmup: in events, that is, differences and masked runs.
        steps: events to a piece. Results with the same value have one shape, and stack for `vmap`.
        keep_adjacent: if False, as in `fit_coalhmm`, pass over the site after each difference.
    """
    stream = encode(contigs, keep_adjacent)
    needed = max(-(-len(stream.then) // pieces), 1)
    if steps is not None and steps < needed:
        raise ValueError(f"These contigs need steps of at least {needed}, not {steps}.")
    warmup = warmup if pieces > 1 else 0
    return lay_out(stream, 0, steps or needed, pieces, warmup, masks=steps is not None)
