"""Learners, and the parts that FTRL is composed of."""

from ftrlcvx.learners._action import Action
from ftrlcvx.learners._combucb import CombUCB
from ftrlcvx.learners._estimators import Feedback, importance_weighted
from ftrlcvx.learners._ftrl import FTRL
from ftrlcvx.learners._learner import Learner
from ftrlcvx.learners._named import LBINFV, Exp2, LogBarrierFTRL, TsallisINF
from ftrlcvx.learners._predictions import History, running_mean
from ftrlcvx.learners._rates import AdaptiveRate
from ftrlcvx.learners._thompson import Thompson

__all__ = [
    "FTRL",
    "LBINFV",
    "Action",
    "AdaptiveRate",
    "CombUCB",
    "Exp2",
    "Feedback",
    "History",
    "Learner",
    "LogBarrierFTRL",
    "Thompson",
    "TsallisINF",
    "importance_weighted",
    "running_mean",
]
