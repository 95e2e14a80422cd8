"""Geographic clines on four public transects, from the folder that JHZ_TEST_DATA names."""

import os
from pathlib import Path

import pandas as pd

import jhz
from benchmarks.common import show

WREN_DISTANCES = {1: 0, 2: 100, 3: 278, 4: 313, 5: 365, 6: 582}
WREN_INTERVALS = {
    "eastern.qvalue": (281.4, 345.0, 177.0, 501.2),
    "perc.east.buzz": (294.5, 364.5, 188.5, 549.1),
}
"""Centre and width in km, from hzar with fixed ends and no tails, by DeRaad and co-authors."""
ESTIMATES = ["center", "center_lo", "center_hi", "width", "width_lo", "width_hi"]


def wren_samples(folder):
    birds = pd.read_csv(folder / "marsh-wren/samples.with.qvalues.plus.song.info.csv")
    return birds.assign(distance=birds["pops"].map(WREN_DISTANCES))


def wren_table(folder):
    """Site means as frequencies, with birds as the sample size, as the authors gave to hzar."""
    sites = wren_samples(folder).groupby("distance")
    return sites[list(WREN_INTERVALS)].mean().assign(n=sites.size()).reset_index()


def crow_table(folder):
    return folder / "crow/pop_haps_pacific.csv"


def genotypes(folder):
    """For each transect: its data, parents and options."""
    vcf = folder / "marsh-wren/unlinked.filtered.vcf.gz"
    yield "wren", jhz.read(vcf, wren_samples(folder)), ("NEBRASKA", "LOSTWOODS"), {}
    vcf = folder / "towhee/towhee.75.mac2.unlinked.nomito.vcf.gz"
    data = jhz.read(vcf, folder / "towhee/sample.locs.csv", population_column="Location")
    yield "towhee", data, ("Tapalpa", "El Venerable"), {"distance_column": "new.distance"}
    birds = pd.read_csv(folder / "crow/parental_define_from_Clumpp_0.98.csv")
    birds["site"] = birds["id"].str.rstrip("0123456789")
    birds["population"] = (birds["A_parental"] - birds["N_parental"]).map({1: "A", -1: "N", 0: "H"})
    data = jhz.read(next((folder / "crow").glob("*.unlinked.gz")), birds)
    yield "crow", data, ("N", "A"), {"sites": folder / "crow/crow_geo_COASTAL_distance.csv"}


def main():
    folder = Path(os.environ["JHZ_TEST_DATA"])
    for model in ("fixed-none", None):
        fit = jhz.fit_geoclines(wren_table(folder), model="hzar", hzar_model=model)
        show(f"Wrens, hzar's {model or 'best'} model", fit.clines[["locus", "model", *ESTIMATES]])
    print("Published:", WREN_INTERVALS)

    fits = {"manakin": jhz.fit_geoclines(folder / "manakin/manakinMolecular.csv.gz")}
    for name, data, parents, options in genotypes(folder):
        fits[name] = jhz.fit_geoclines(data, jhz.fit_ancestry(data, parents), **options)
    rows = [
        {"data": name, **fit.summary["counts"], "rough": (~fit.clines["converged"]).sum()}
        | {column: fit.summary.get(column) for column in (*ESTIMATES, "center_sd", "drift")}
        for name, fit in fits.items()
    ]
    show("The typical locus", rows)
    indexes = [fit.traits.assign(data=name) for name, fit in fits.items() if name != "manakin"]
    show("The hybrid index", pd.concat(indexes)[["data", *ESTIMATES, "cline_probability"]])
    show("Crow mtDNA", jhz.fit_geoclines(crow_table(folder)).clines[ESTIMATES])


if __name__ == "__main__":
    main()
