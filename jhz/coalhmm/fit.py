"""`fit_coalhmm`: from two genomes to split times, intervals and a choice of model."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr

from jhz import progress
from jhz.coalhmm import bootstrap, decoding, flow, segments, uncertainty
from jhz.coalhmm.model import Parameters
from jhz.coalhmm.objective import Genome, Optimum, at_once, fitted_hmm
from jhz.coalhmm.result import CoalHMM
from jhz.coalhmm.search import Fit, search
from jhz.coalhmm.settings import Settings
from jhz.errors import InputError
from jhz.infer.batch import serial_blas
from jhz.infer.diagnostics import warning
from jhz.infer.workers import takes_client
from jhz.io.alignment import Contig, Name, Pair, read_pair
from jhz.results import probabilities

MOST_DIVERGENCE = 0.25
MOST_SEGMENTS = 20_000
MOST_FOR_NUTS = 500_000
MOST_WINDOWS = 50_000_000
_SHORT = 10_000  # Differences, below which `im` is barely determined.


@serial_blas
@takes_client
def fit_coalhmm(
    source: Pair | Name | Sequence[Name],
    *,
    model: str = Settings.model,
    segment: int = Settings.segment,
    mutation_rate: float | None = Settings.mutation_rate,
    generation_time: float | None = Settings.generation_time,
    rate_classes: int = Settings.rate_classes,
    ancestral_size: bool = Settings.ancestral_size,
    asymmetric: bool = Settings.asymmetric,
    intervals: tuple[int, int] = Settings.intervals,
    keep_adjacent: bool = Settings.keep_adjacent,
    correct: bool = Settings.correct,
    replicates: int = Settings.replicates,
    method: str = Settings.method,
    draws: int = Settings.draws,
    decode: str | None = Settings.decode,
    window: int = Settings.window,
    level: float = Settings.level,
    seed: int = Settings.seed,
    client: Any = None,
) -> CoalHMM:
    """Fit the isolation model, the isolation-with-migration model or both to two genomes.

    Args:
        source: the result of `read_pair`, or files that it can read without options.
        model: "i" for a clean split, "im" for a split followed by gene flow, or "both".
        segment: the length of the stretches that are also fitted on their own.
        mutation_rate: per site and generation; adds generations and effective sizes.
        generation_time: in years; with `mutation_rate`, adds years.
        rate_classes: how many mutation rates there are along the sequence. 1 is the paper's model.
        ancestral_size: give the ancestor a size of its own.
        asymmetric: fit a larger and a smaller migration rate; which way each runs is unknowable.
        intervals: how many time intervals cover the gene flow, and the ancestor.
        keep_adjacent: count the site after each difference too, as the paper does.
        correct: remove the bias of the Markov approximation, by simulation.
        replicates: the most simulations in the test for gene flow; 0 leaves the choice to AIC.
        method: intervals from the "sandwich" estimate or from "nuts".
        draws: for each of NUTS's four chains.
        decode: "posterior" or "viterbi", for coalescence times along the genome.
        window: the sites in each decoded window.
        level: the probability that each interval holds.
        seed: one seed gives one answer.
        client: of a Dask cluster, which then fits the segments.
    """
    settings = Settings(**{k: v for k, v in locals().items() if k not in ("source", "client")})
    pair = source if isinstance(source, Pair) else read_pair(source, seed=seed)
    _check_size(pair, settings)
    with jax.enable_x64(True):
        return _fit(pair, settings)


def _check_size(pair: Pair, settings: Settings) -> None:
    sites, differences, who = pair.sites, pair.differences, " and ".join(pair.names)
    if differences < segments.FEWEST_DIFFERENCES:
        raise InputError(
            f"{who} differ at {differences} of {sites:,} callable sites; a fit needs at least "
            f"{segments.FEWEST_DIFFERENCES} differences, and many thousands to tell models apart."
        )
    if differences > MOST_DIVERGENCE * sites:
        raise InputError(
            f"{who} differ at {differences / sites:.0%} of callable sites, and the limit is "
            f"{MOST_DIVERGENCE:.0%}. Give aligned sequences with their invariant sites."
        )
    span = sum(int(c.called[-1, 1] - c.called[0, 0]) for c in pair.contigs if len(c.called))
    if span > MOST_SEGMENTS * settings.segment:
        raise InputError(f"That makes over {MOST_SEGMENTS:,} segments; give a larger --segment.")
    if settings.decode and span > MOST_WINDOWS * settings.window:
        raise InputError(f"That makes over {MOST_WINDOWS:,} windows; give a larger --window.")
    if settings.method == "nuts" and differences > MOST_FOR_NUTS:
        raise InputError(
            f"NUTS takes up to {MOST_FOR_NUTS:,} differences, not {differences:,}; with so many, "
            "the default sandwich intervals are as good."
        )


def _fit(pair: Pair, settings: Settings) -> CoalHMM:
    contigs = [contig for contig in pair.contigs if len(contig.called)]
    genome, seed = Genome.of(contigs, settings.keep_adjacent), settings.seed
    observed = bootstrap.Observed(contigs, genome, pair.sites, pair.unphased)
    with progress.task("Fitting the whole genome"):
        fits = search(settings.models, genome, observed.divergence)
    corrections = _corrections(fits, observed, settings)

    models = pd.DataFrame(map(_model_row, (fit.optimum for fit in fits)))
    summary: dict[str, Any] = {"pair": pair.names, "unphased": pair.unphased}
    models["p_value"], chosen = np.nan, int(models["aic"].argmin())
    if settings.tests:
        history = flow.fit_null_history(fits[0], corrections[0], observed, seed)
        test = flow.compare(
            fits[0], fits[1].optimum.model, history, observed, settings.replicates, seed
        )
        models.loc[1, "p_value"] = test.p_value
        summary["flow_test"] = test._asdict()
        chosen = int(chosen == 1 and test.p_value <= flow.SIGNIFICANCE)
    models["chosen"] = models.index == chosen
    if not settings.correct:
        corrections = [bootstrap.Correction.none(fit.optimum.model) for fit in fits]

    rows, posterior, notes = [], {}, list(pair.notes)
    for fit, correction in zip(fits, corrections, strict=True):
        model, centre = fit.optimum.model, fit.optimum.x
        notes += warning(f"model {model.name}", np.array(fit.optimum.converged))
        if settings.method == "nuts":
            x, run = uncertainty.nuts_draws(fit, contigs, genome, correction, settings.draws, seed)
            centre = np.median(x, axis=(0, 1))
            diagnostics = {
                "rhat": run.rhat[0],
                "ess": run.ess[0],
                "divergences": run.divergences[0],
            }
            summary.setdefault("nuts", {})[model.name] = diagnostics
            notes += warning(f"model {model.name} by NUTS", run.converged)
        else:
            x = uncertainty.sandwich_draws(fit, genome, correction, seed)
        draws = _in_all_units(model.parameters(correction.apply(x)), settings)
        peaks = np.array([centre, *uncertainty.near_rivals(fit, correction, settings.level)])
        at_peaks = _in_all_units(model.parameters(correction.apply(peaks)), settings)
        for name, values in at_peaks.items():
            interval = np.quantile(draws[name], probabilities(settings.level)[1:])
            held = np.append(values, interval)
            rows.append((model.name, name, values[0], held.min(), held.max()))
            posterior[f"{model.name}_{name}"] = (("chain", "draw"), draws[name])
        uncorrected = model.parameters(fit.optimum.x).present()
        summary.setdefault("uncorrected", {})[model.name] = uncorrected

    parts = list(segments.split(contigs, settings.segment))
    if pair.differences < _SHORT and fits[-1].optimum.model.flow:
        notes.append(
            f"With only {pair.differences:,} differences, gene flow can hardly be seen or ruled "
            "out, and the estimates of im lean on its weak prior."
        )
    counts = {"contigs": len(contigs), "sites": pair.sites, "differences": pair.differences}
    summary |= {
        "chosen": fits[chosen].optimum.model.name,
        "counts": counts | {"segments": len(parts)},
        "settings": vars(settings),
        "input": pair.report,
        "notes": notes,
    }
    del observed, genome  # The rest reads the contigs, and can use the memory.
    best = fits[chosen].optimum
    return CoalHMM(
        summary=summary,
        parameters=pd.DataFrame(rows, columns=["model", "parameter", "estimate", "lo", "hi"]),
        models=models,
        segments=segments.fit_segments(parts, fits, corrections, settings.keep_adjacent),
        posterior=xr.Dataset(posterior) if settings.method == "nuts" else None,
        decoded=_decode(best, contigs, settings) if settings.decode else None,
    )


def _corrections(
    fits: list[Fit], observed: bootstrap.Observed, settings: Settings
) -> list[bootstrap.Correction]:
    def correct(fit: Fit) -> bootstrap.Correction:
        if settings.correct or (settings.tests and fit is fits[0]):
            return bootstrap.correct(fit, observed, settings.seed)
        return bootstrap.Correction.none(fit.optimum.model)

    # A large genome's simulations fill the cores by themselves.
    each = at_once if observed.genome.thinned() is observed.genome else map
    with progress.task("Correcting the bias"):
        return list(each(correct, fits))


def _model_row(optimum: Optimum) -> dict[str, Any]:
    return {
        "model": optimum.model.name,
        "log_likelihood": optimum.log_likelihood,
        "aic": optimum.aic,
        "parameters": len(optimum.x),
    }


def _in_all_units(history: Parameters, settings: Settings) -> dict[str, Any]:
    """The parameters in substitutions, then in generations, years and individuals if possible."""
    values = history.present()
    if (rate := settings.mutation_rate) is None:
        return values
    for name, value in list(values.items()):
        if name.endswith("_time"):
            values[f"{name}_generations"] = value / rate
            if settings.generation_time is not None:
                values[f"{name}_years"] = value / rate * settings.generation_time
        elif name.startswith("theta"):
            values[name.replace("theta", "effective_size")] = value / (4 * rate)
        elif "_rate" in name:
            values[f"{name}_per_generation"] = value * rate
    return values


def _decode(optimum: Optimum, contigs: list[Contig], settings: Settings) -> xr.Dataset:
    assert settings.decode is not None
    hmm, starts, times, windows = fitted_hmm(optimum), [], [], [0] * len(contigs)
    with progress.task("Decoding", len(contigs)) as advance:
        for index, contig in enumerate(contigs):
            for start, time in decoding.decode(hmm, contig, settings.decode, settings.window):
                starts.append(start)
                times.append(time.astype(np.float32))
                windows[index] += len(start)
            advance(1)
    variables = {
        "contig": ("contig", np.array([contig.name for contig in contigs], object)),
        "end": ("contig", [contig.called[-1, 1] for contig in contigs]),
        "windows": ("contig", windows),
        "start": ("window", np.concatenate(starts)),
        "time": ("window", np.concatenate(times)),
    }
    return xr.Dataset(variables, attrs={"window": settings.window, "method": settings.decode})
