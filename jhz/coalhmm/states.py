"""The two-locus ancestral process of two genomes: its states, generated from the rules.

A lineage is `(population, left, right)`. `left` and `right` are bit sets of the genomes that it
is ancestral to at two neighbouring sites, so 3 means that the site has found its common ancestor.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

State = tuple[tuple[int, int, int], ...]
Moves = dict[State, list[tuple[int, State]]]

COALESCE, RECOMBINE, MIGRATE_FROM_0, MIGRATE_FROM_1 = range(4)
APART: State = ((0, 1, 1), (1, 2, 2))
"""The present: each genome whole, in its own population."""


def _moves(state: State, migration: bool) -> Iterator[tuple[int, State]]:
    def swap(old: tuple[int, ...], *new: tuple[int, int, int]) -> State:
        return tuple(sorted([line for i, line in enumerate(state) if i not in old] + list(new)))

    for (i, a), (j, b) in combinations(enumerate(state), 2):
        if a[0] == b[0]:
            yield COALESCE, swap((i, j), (a[0], a[1] | b[1], a[2] | b[2]))
    for i, (population, left, right) in enumerate(state):
        if left and right:
            yield RECOMBINE, swap((i,), (population, left, 0), (population, 0, right))
        if migration:
            yield MIGRATE_FROM_0 + population, swap((i,), (1 - population, left, right))


def explore(start: State, migration: bool) -> Moves:
    """Every state that `start` can reach, with the kind and the end of each move out of it."""
    found: Moves = {}
    pending = [start]
    while pending:
        if (state := pending.pop()) not in found:
            found[state] = list(_moves(state, migration))
            pending += [end for _, end in found[state]]
    return found


def merged(state: State) -> State:
    """The same lineages in the ancestral population."""
    return tuple(sorted((0, left, right) for _, left, right in state))


def _coalesced(state: State) -> int:
    return any(line[1] == 3 for line in state) + 2 * any(line[2] == 3 for line in state)


def _lump(moves: Moves, labels: Mapping[State, Hashable]) -> tuple[dict[State, int], np.ndarray]:
    """The coarsest exact lumping that keeps `labels` apart, and its generators."""
    while True:
        numbers = {label: i for i, label in enumerate(dict.fromkeys(labels.values()))}
        block = {state: numbers[labels[state]] for state in moves}
        exits = {
            state: Counter((kind, block[end]) for kind, end in out if block[end] != block[state])
            for state, out in moves.items()
        }
        labels = {state: (block[state], frozenset(exits[state].items())) for state in moves}
        if len(set(labels.values())) == len(numbers):
            break
    rates = np.zeros((4, len(numbers), len(numbers)))
    for state, counts in exits.items():
        for (kind, end), count in counts.items():
            rates[kind, block[state], end] = count
    return block, rates - rates.sum(-1, keepdims=True) * np.eye(len(numbers))


class Chain(NamedTuple):
    """One period's lumped chain.

    Attributes:
        generators: `[kind, from, to]`; weighted by the four rates, they sum to the rate matrix.
        coalesced: `[state]`: 0 for neither site, 1 for the left alone, 2 the right, 3 both.
    """

    generators: np.ndarray
    coalesced: np.ndarray


@cache
def chains(symmetric: bool) -> tuple[Chain, Chain, np.ndarray]:
    """The chain of two populations, that of their ancestor, and the matrix from one to the other.

    State 0 of the first is the present. If `symmetric`, all migration counts as `MIGRATE_FROM_0`.
    """
    one, two = explore(merged(APART), False), explore(APART, True)
    if symmetric:
        two = {
            state: [(min(kind, MIGRATE_FROM_0), end) for kind, end in out]
            for state, out in two.items()
        }
    old, old_rates = _lump(one, {state: _coalesced(state) for state in one})
    new, new_rates = _lump(two, {state: old[merged(state)] for state in two})
    projection = np.zeros((new_rates.shape[1], old_rates.shape[1]))
    coalesced = np.zeros(old_rates.shape[1], int)
    for state in two:
        projection[new[state], old[merged(state)]] = 1
        coalesced[old[merged(state)]] = _coalesced(state)
    return (
        Chain(new_rates, coalesced[projection.argmax(1)]),
        Chain(old_rates, coalesced),
        projection,
    )
