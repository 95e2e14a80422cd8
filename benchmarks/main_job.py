"""`jhz run` from the shell, start-up included, with and without compiled code in the cache."""

from pathlib import Path
from tempfile import TemporaryDirectory

import jhz
from benchmarks.common import show, time_command
from jhz.simulate import simulate_zone


def main():
    rows = []
    for sites in (3000, 100_000):
        with TemporaryDirectory() as name:
            folder = Path(name)
            simulate_zone(loci=sites, deme_size=50, generations=20, seed=1).write(folder)
            command = "run", folder / "zone.vcf.gz", "--samples", folder / "samples.csv"
            command += "--parents", "west", "east", "-o", folder / "out"
            first, again = (time_command(*command, cache=folder / "cache") for _ in range(2))
            loci = len(jhz.load(folder / "out").loci)
        times = {"first s": first.wall, "again s": again.wall, "again CPU s": again.cpu}
        rows.append(
            {"sites": sites, "clines": loci} | times | {"first/again": first.wall / again.wall}
        )
    show("A VCF.gz of 140 samples, to written results", rows)


if __name__ == "__main__":
    main()
