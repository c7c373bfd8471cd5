"""Regularizers: the built-in ones, and the ways to write your own."""

from ftrlcvx.regularizers._base import Regularizer
from ftrlcvx.regularizers._separable import Separable
from ftrlcvx.regularizers._standard import Hybrid, LogBarrier, NegativeEntropy, Tsallis

__all__ = ["Hybrid", "LogBarrier", "NegativeEntropy", "Regularizer", "Separable", "Tsallis"]
