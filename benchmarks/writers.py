"""Write one data set in each format that jhz reads, for timing the readers and testing them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from jhz.simulate.reads import write_vcf


@dataclass
class Sequenced:
    """`[locus, sample, 2]` read counts, and the tables of both axes."""

    reads: np.ndarray
    loci: pd.DataFrame
    samples: pd.DataFrame

    @cached_property
    def codes(self) -> np.ndarray:
        """Each cell's row in `pairs`, so that each pair of counts is formatted once."""
        return self.reads[..., 0].astype(np.int16) * 100 + self.reads[..., 1]

    pairs = np.stack(np.divmod(np.arange(10_000), 100), axis=1)
    logs = pairs @ np.log([[0.99, 0.5, 0.01], [0.01, 0.5, 0.99]])
    logs -= logs.max(axis=1, keepdims=True)
    phred = np.rint(-10 * logs / np.log(10)).astype(np.int16)
    called = np.where(pairs.any(axis=1), phred.argmin(axis=1), -1).astype(np.int8)

    @cached_property
    def calls(self) -> np.ndarray:
        return self.called[self.codes]

    @property
    def names(self) -> list[str]:
        return self.samples["sample"].tolist()

    def markers(self, separator: str = ":") -> list[str]:
        return (self.loci["chrom"] + separator + self.loci["pos"].astype(str)).tolist()


def _write(
    path: Path,
    header: list[str],
    labels: Iterable[str],
    cells: Iterable,
    codes: np.ndarray,
    gap="\t",
) -> list[Path]:
    texts = np.array(list(cells), object)
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in header)
        for label, row in zip(labels, codes, strict=True):
            file.write(f"{label}{gap}{gap.join(texts[row].tolist())}\n")
    return [path]


def convert(source: Path, target: Path, mode: str) -> list[Path]:
    """Have htslib write a VCF again, bgzipped ("wz") or as BCF ("wb")."""
    from cyvcf2 import VCF, Writer

    reader = VCF(str(source))
    writer = Writer(str(target), reader, mode=f"{mode}1")
    for record in reader:
        writer.write_record(record)
    writer.close()
    return [target]


def vcf(data: Sequenced, folder: Path, calls: bool = False) -> list[Path]:
    path = folder / ("calls.vcf" if calls else "reads.vcf")
    write_vcf(path, data.calls if calls else data.reads, data.loci, data.names)
    return [path]


def vcf_gz(data: Sequenced, folder: Path) -> list[Path]:
    return convert(vcf(data, folder)[0], folder / "reads.vcf.gz", "wz")


def bcf(data: Sequenced, folder: Path) -> list[Path]:
    return convert(vcf(data, folder)[0], folder / "reads.bcf", "wb")


def vcz_arrays(data: Sequenced) -> dict[str, np.ndarray]:
    contig, names = pd.factorize(data.loci["chrom"])
    return {
        "sample_id": np.array(data.names, "T"),
        "contig_id": np.array(list(names), "T"),
        "variant_contig": contig,
        "variant_position": data.loci["pos"].to_numpy(),
        "variant_allele": np.tile(np.array(["A", "G"], "T"), (len(contig), 1)),
        "call_genotype": np.array([[0, 0], [0, 1], [1, 1], [-1, -1]], np.int8)[data.calls],
        "call_DP": data.reads[..., 0] + data.reads[..., 1],
        "call_PL": data.phred[data.codes],
    }


def vcz(data: Sequenced, folder: Path) -> list[Path]:
    import zarr

    group = zarr.open_group(folder / "reads.vcz", mode="w", zarr_format=2)
    for name, values in vcz_arrays(data).items():
        group.create_array(name, data=values, chunks=(10_000, *values.shape[1:]))
    return [folder / "reads.vcz"]


def beagle(data: Sequenced, folder: Path) -> list[Path]:
    shares = np.exp(data.logs) / np.exp(data.logs).sum(axis=1, keepdims=True)
    cells = ("\t".join(f"{share:f}" for share in row) for row in shares)
    header = "\t".join(["marker", "allele1", "allele2", *np.repeat(data.names, 3)])
    labels = (f"{marker}\t0\t2" for marker in data.markers("_"))
    return _write(folder / "reads.beagle", [header], labels, cells, data.codes)


def mpgl(data: Sequenced, folder: Path) -> list[Path]:
    header = [f"{len(data.names)} {len(data.loci)}", " ".join(data.names)]
    cells = (" ".join(map(str, row)) for row in data.phred)
    return _write(folder / "reads.mpgl", header, data.markers(), cells, data.codes, " ")


def bgc(data: Sequenced, folder: Path, calls: bool = False) -> list[Path]:
    cells = ["2 0", "1 1", "0 2", "0 0"] if calls else [f"{ref} {alt}" for ref, alt in data.pairs]
    labels = (f"locus_{rank}\npop_0" for rank in range(1, len(data.loci) + 1))
    path = folder / ("bgc_counts.txt" if calls else "bgc_reads.txt")
    return _write(path, [], labels, cells, data.calls if calls else data.codes, "\n")


def plink(data: Sequenced, folder: Path) -> list[Path]:
    """By the specification: two bits a sample, the first sample lowest."""
    bits = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)[data.calls]
    bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 4)))
    packed = sum(bits[:, slot::4] << 2 * slot for slot in range(4))
    (folder / "calls.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    people = zip(data.samples["population"], data.names, strict=True)
    (folder / "calls.fam").write_text("".join(f"{pop} {name} 0 0 0 -9\n" for pop, name in people))
    bim = data.loci.assign(cm=0, alt="G", ref="A")[["chrom", "id", "cm", "pos", "alt", "ref"]]
    bim.to_csv(folder / "calls.bim", sep="\t", header=False, index=False)
    return [folder / "calls.bed"]


def structure(data: Sequenced, folder: Path, rows: int = 2) -> list[Path]:
    labels = (data.samples["sample"] + "\t" + data.samples["population"]).repeat(rows)
    header, path = ["\t".join(data.markers())], folder / f"calls{rows}.str"
    if rows == 1:
        return _write(path, header, labels, ["1\t1", "1\t2", "2\t2", "-9\t-9"], data.calls.T)
    alleles = np.array([[0, 0, 1, 2], [0, 1, 1, 2]], np.int8)[:, data.calls.T].swapaxes(0, 1)
    return _write(path, header, labels, ["1", "2", "-9"], alleles.reshape(len(labels), -1))


def table(data: Sequenced, folder: Path, loci_in_rows: bool = False) -> list[Path]:
    cells = ["0", "1", "2", "NA"]
    if loci_in_rows:
        header = [",".join(["chrom", "pos", *data.names])]
        return _write(folder / "by_locus.csv", header, data.markers(","), cells, data.calls, ",")
    header = [",".join(["sample", *data.markers()])]
    return _write(folder / "by_sample.csv", header, data.names, cells, data.calls.T, ",")


def rfmix(data: Sequenced, folder: Path) -> list[Path]:
    """The calls, as if they were ancestry. RFMix leaves none missing."""
    haplotypes = [f"{name}.{copy}" for name in data.names for copy in (0, 1)]
    columns = ["#chm", "spos", "epos", "sgpos", "egpos", "n snps", *haplotypes]
    header = ["#Subpopulation order/codes: west=0\teast=1", "\t".join(columns)]
    labels = (f"{marker}\t0\t0.0\t0.0\t5" for marker in data.markers("\t"))
    cells = ["0\t0", "1\t0", "1\t1", "0\t0"]
    return _write(folder / "calls.msp.tsv", header, labels, cells, data.calls)


Writer = Callable[[Sequenced, Path], list[Path]]
WITH_READS: dict[str, Writer] = {
    "VCF": vcf,
    "VCF.gz": vcf_gz,
    "BCF": bcf,
    "VCF Zarr": vcz,
    "beagle": beagle,
    "mpgl": mpgl,
    "bgc reads": bgc,
}
WITH_CALLS: dict[str, Writer] = {
    "VCF, calls": partial(vcf, calls=True),
    "PLINK": plink,
    "STRUCTURE, two rows": structure,
    "STRUCTURE, one row": partial(structure, rows=1),
    "bgc counts": partial(bgc, calls=True),
    "table, samples in rows": table,
    "table, loci in rows": partial(table, loci_in_rows=True),
}
