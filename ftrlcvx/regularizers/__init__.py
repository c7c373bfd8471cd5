"""Separable regularizers: the built-in ones, and the base class for your own."""

from ftrlcvx.regularizers._base import Regularizer
from ftrlcvx.regularizers._standard import Hybrid, LogBarrier, NegativeEntropy, Tsallis

__all__ = ["Hybrid", "LogBarrier", "NegativeEntropy", "Regularizer", "Tsallis"]
