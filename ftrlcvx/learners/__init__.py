"""Learners, and the parts that FTRL is composed of."""

from ftrlcvx.learners._action import Action
from ftrlcvx.learners._learner import Learner
from ftrlcvx.learners._regularized import RegularizedLearner
from ftrlcvx.learners.baselines._combucb import CombUCB
from ftrlcvx.learners.baselines._thompson import Thompson
from ftrlcvx.learners.driving._turn import Turn
from ftrlcvx.learners.ftrl._estimators import Feedback, importance_weighted
from ftrlcvx.learners.ftrl._ftrl import FTRL
from ftrlcvx.learners.ftrl._named import LBINFV, Exp2, LogBarrierFTRL, TsallisINF
from ftrlcvx.learners.ftrl._predictions import History, running_mean
from ftrlcvx.learners.ftrl._rates import AdaptiveRate
from polytopes.support import State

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
    "RegularizedLearner",
    "State",
    "Thompson",
    "TsallisINF",
    "Turn",
    "importance_weighted",
    "running_mean",
]
