"""The isolation-with-migration coalescent hidden Markov model of Mailund et al. (2012)."""

from jhz.coalhmm.decoding import decode, site_log_likelihood
from jhz.coalhmm.fit import fit_coalhmm
from jhz.coalhmm.likelihood import log_likelihood
from jhz.coalhmm.model import HMM, Parameters, build_hmm, joint_coalescence
from jhz.coalhmm.result import CoalHMM
from jhz.coalhmm.runs import Runs, compress
from jhz.coalhmm.settings import Settings
from jhz.coalhmm.simulate import simulate_pair
from jhz.coalhmm.space import Model
from jhz.io.alignment import Contig, Pair, read_pair

__all__ = [
    "HMM",
    "CoalHMM",
    "Contig",
    "Model",
    "Pair",
    "Parameters",
    "Runs",
    "Settings",
    "build_hmm",
    "compress",
    "decode",
    "fit_coalhmm",
    "joint_coalescence",
    "log_likelihood",
    "read_pair",
    "simulate_pair",
    "site_log_likelihood",
]
