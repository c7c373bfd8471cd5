"""Regularizers: the built-in ones, and the ways to write your own."""

from ftrlcvx.regularizers._base import Regularizer
from ftrlcvx.regularizers._coupled import Convex, Mapped
from ftrlcvx.regularizers._separable import Separable
from ftrlcvx.regularizers._standard import Hybrid, LogBarrier, NegativeEntropy, Tsallis

__all__ = [
    "Convex",
    "Hybrid",
    "LogBarrier",
    "Mapped",
    "NegativeEntropy",
    "Regularizer",
    "Separable",
    "Tsallis",
]
