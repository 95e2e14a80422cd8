"""Make one source of several: each with other loci, or each with other samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jhz.errors import InputError, listing
from jhz.io.source import UNPLACED, Block, Source, Tally, numbered


def join(sources: Sequence[Source], tally: Tally) -> Source:
    """Join files as their contents show."""
    first = sources[0]
    if len(sources) == 1:
        return first
    if len({source.kind for source in sources}) > 1:
        raise InputError(f"{_name(sources)} mix genotypes with local ancestry; give one kind.")
    if all(source.stackable for source in sources):
        if all(source.named for source in sources):
            apart = not set(first.samples) & set(sources[1].samples)
        else:
            sizes = {len(source.samples) for source in sources}
            same_loci = len({source.n_loci for source in sources}) == 1
            apart = len(sizes) > 1 or (same_loci and len(tally.listed()) not in sizes)
        if apart:
            return side_by_side({_stem(source, sources): source for source in sources})
    return _end_to_end(sources, tally)


def _name(sources: Sequence[Source]) -> str:
    return listing((source.name for source in sources), 3)


def _stem(source: Source, sources: Sequence[Source]) -> str:
    def stem(other: Source) -> str:
        return Path(other.name.removesuffix(".gz")).stem

    return (
        stem(source) if sum(stem(other) == stem(source) for other in sources) == 1 else source.name
    )


def _end_to_end(sources: Sequence[Source], tally: Tally) -> Source:
    """Samples are matched by name, and are missing in a file that lacks them."""
    first = sources[0]
    names = list(dict.fromkeys(name for source in sources for name in source.samples))
    for source in sources:
        if not set(source.samples) & set(first.samples):
            raise InputError(
                f"{first.name} and {source.name} share no sample. Several files must hold other "
                "loci of the same samples; merge these first."
            )
        if not source.named and len(source.samples) != len(names):
            raise InputError(
                f"{_name(sources)} name no samples and hold different numbers of them."
            )

    def blocks(columns: np.ndarray) -> Iterator[Block]:
        wanted = [names[column] for column in columns]
        starts: dict[tuple[object, ...], str] = {}
        n_unplaced = 0
        for source in sources:
            own = {name: index for index, name in enumerate(source.samples)}
            there = np.array([name in own for name in wanted])
            if not there.all():
                lacking = listing(name for name in wanted if name not in own)
                tally.note(f"{source.name} lacks {lacking}, so they are missing at its loci.")
            indexes = np.array([own.get(name, own[source.samples[0]]) for name in wanted])
            offset = n_unplaced
            for count, block in enumerate(source.blocks(indexes)):
                if not count and block.loci[0][0] != UNPLACED:
                    other = starts.setdefault(tuple(block.loci[:3]), source.name)
                    if other != source.name:
                        raise InputError(f"{other} and {source.name} hold the same loci; give one.")
                if block.loci[0][0] == UNPLACED:
                    n_unplaced += len(block.loci)
                    ranked = [(c, pos + offset * (c == UNPLACED), i) for c, pos, i in block.loci]
                    block = block._replace(loci=ranked)
                if not there.all():
                    block.likelihoods[:, ~there] = 1
                yield block

    shared = {}
    for column in first.columns:
        known = {
            name: value
            for source in sources
            for name, value in zip(source.samples, source.columns.get(column, ()), strict=False)
        }
        shared[column] = [known.get(name, "") for name in names]
    formats = " and ".join(dict.fromkeys(source.format for source in sources))
    return replace(
        first,
        name=_name(sources),
        format=formats,
        samples=names,
        blocks=blocks,
        columns=shared,
        n_loci=None,
    )


def side_by_side(groups: dict[str, Source]) -> Source:
    """Sources of the same loci, each under the name of the population that it holds."""
    sources = list(groups.values())
    names, populations = [], []
    for group, source in groups.items():
        size = len(source.samples)
        names += source.samples if source.named else numbered(size, group)
        populations += source.columns.get(
            "population", [group * (size > 1 or not source.named)] * size
        )

    def blocks(columns: np.ndarray) -> Iterator[Block]:
        streams = [iter(source.blocks(np.arange(len(source.samples)))) for source in sources]
        held = [next(stream, None) for stream in streams]
        while any(block is not None for block in held):
            for source, block in zip(sources, held, strict=True):
                if block is None or held[0] is None or not _same_loci(held[0], block):
                    other = source if source is not sources[0] else sources[1]
                    raise InputError(
                        f"{sources[0].name} and {other.name} hold different samples, so they must "
                        "list the same loci in the same order, but they do not."
                    )
            parts = [block for block in held if block is not None]
            size = min(len(block.loci) for block in parts)
            depths = [
                np.full((size, block.likelihoods.shape[1]), -1)
                if block.depth is None
                else block.depth[:size]
                for block in parts
            ]
            yield Block(
                parts[0].loci[:size],
                np.hstack([block.likelihoods[:size] for block in parts]).take(columns, axis=1),
                np.hstack(depths)[:, columns] if any(b.depth is not None for b in parts) else None,
            )
            held = [
                next(stream, None) if len(block.loci) == size else _after(block, size)
                for stream, block in zip(streams, parts, strict=True)
            ]

    return replace(
        sources[0],
        name=_name(sources),
        samples=names,
        blocks=blocks,
        named=all(source.named for source in sources),
        columns={"population": populations} if any(populations) else {},
    )


def _same_loci(one: Block, other: Block) -> bool:
    size = min(len(one.loci), len(other.loci))
    return one.loci[:size] == other.loci[:size]


def _after(block: Block, size: int) -> Block:
    depth = None if block.depth is None else block.depth[size:]
    return Block(block.loci[size:], block.likelihoods[size:], depth)
