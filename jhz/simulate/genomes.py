"""Diploid genomes as packed bits, and meiosis.

Individuals are `uint64[individual, copy, plane, word]`. Plane 0 holds the source of each locus
and plane 1 its allele, 64 loci to a word, so that one operation recombines 64 of each.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

ANCESTRY, ALLELE = 0, 1
_ONES = np.uint64(2**64 - 1)


def pack(bits: np.ndarray) -> np.ndarray:
    """Booleans `[..., locus]` as words `[..., word]`."""
    padded = np.zeros((*bits.shape[:-1], -(-bits.shape[-1] // 64) * 64), bool)
    padded[..., : bits.shape[-1]] = bits
    return np.packbits(padded, axis=-1, bitorder="little").view("<u8")


@dataclass(frozen=True)
class Genome:
    """Evenly spaced loci on chromosomes of one length.

    Attributes:
        frequencies: `[locus, 2]`, the alternate allele's frequency in each source.
        chromosomes: how many.
        morgans: the length of each. Crossovers are Poisson, without interference.
    """

    frequencies: np.ndarray
    chromosomes: int
    morgans: float

    def __len__(self) -> int:
        return len(self.frequencies)

    @cached_property
    def _along(self) -> np.ndarray:
        """Each locus's place along the genome, in chromosomes."""
        return (np.arange(len(self)) + 0.5) * self.chromosomes / len(self)

    @property
    def chromosome(self) -> np.ndarray:
        """Each locus's chromosome, from 0."""
        return self._along.astype(int)

    @property
    def position(self) -> np.ndarray:
        """Each locus's place on its chromosome, in Morgans."""
        return self._along % 1 * self.morgans

    def pure(self, source: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Unrelated individuals from the given sources, which are in linkage equilibrium."""
        genomes = np.empty((len(source), 2, 2, -(-len(self) // 64)), np.uint64)
        genomes[:, :, ANCESTRY] = (source.astype(np.uint64) * _ONES)[:, None, None]
        by_source = np.ascontiguousarray(self.frequencies.T, np.float32)
        step = max(1, 2**20 // len(self))
        for start in range(0, len(source), step):
            chance = by_source[source[start : start + step], None]
            draws = rng.random((len(chance), 2, len(self)), np.float32)
            genomes[start : start + step, :, ALLELE] = pack(draws < chance)
        return genomes

    def gametes(
        self, genomes: np.ndarray, parents: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """One gamete `[plane, word]` from each of `genomes[parents]`, in the shape of `parents`."""
        flat, words = parents.ravel(), genomes.shape[-1]
        crossovers = rng.poisson(len(flat) * self.chromosomes * self.morgans)
        flipped, chromosome = np.nonzero(rng.random((len(flat), self.chromosomes)) < 0.5)
        gamete = np.concatenate([flipped, rng.integers(len(flat), size=crossovers)])
        place = np.concatenate([chromosome, rng.random(crossovers) * self.chromosomes])
        locus = np.ceil(place * len(self) / self.chromosomes - 0.5).astype(int)
        gamete, locus = gamete[locus < len(self)], locus[locus < len(self)]

        # Each switch flips the rest of its word; a word's top bit then flips all later words.
        second = np.zeros(len(flat) * words, np.uint64)
        rest = _ONES << (locus & 63).astype(np.uint64)
        np.bitwise_xor.at(second, gamete * words + (locus >> 6), rest)
        second = second.reshape(-1, words)
        second[:, 1:] ^= np.bitwise_xor.accumulate(second[:, :-1] >> np.uint64(63), axis=1) * _ONES

        first = genomes[:, 0].copy()
        made = (first ^ genomes[:, 1]).take(flat, axis=0)
        made &= second[:, None]
        made ^= first.take(flat, axis=0)
        return made.reshape(*parents.shape, 2, words)

    def copies(self, genomes: np.ndarray, plane: int) -> np.ndarray:
        """`[locus, individual]` counts of source 1 (`ANCESTRY`) or the alternate (`ALLELE`)."""
        words = np.ascontiguousarray(genomes[:, :, plane], "<u8").view(np.uint8)
        bits = np.unpackbits(words, axis=-1, count=len(self), bitorder="little")
        return (bits[:, 0] + bits[:, 1]).T
