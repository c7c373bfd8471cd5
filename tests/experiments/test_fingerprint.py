import os
import subprocess
import sys
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from ftrlcvx.experiments import Adaptive, Corrupted, Phased, Replay, Stochastic, TwoPoint, simulate
from ftrlcvx.experiments._fingerprint import fingerprint
from ftrlcvx.learners import FTRL, LBINFV, CombUCB, Exp2, Thompson
from ftrlcvx.regularizers import Hybrid
from ftrlcvx.solvers import FastSolver
from polytopes import MSet, Paths
from tests.experiments.helpers import Greedy

SET = MSet(3, 1)
NOTEBOOK = """
import functools, threading
import cvxpy as cp
import numpy as np
from ftrlcvx.learners import FTRL
from ftrlcvx.regularizers import Regularizer
from polytopes import MSet

SCALE = 1.0
unseeded = np.random.default_rng()

@functools.cache
def rate(round):
    return SCALE / round**0.5

class Square(Regularizer):
    def expression(self, x):
        return cp.square(x)

class Wrapper:
    tags = {"a", "b", "c"}

    def __init__(self):
        self.inner = FTRL(MSet(3, 1), Square(), learning_rate=lambda t: rate(t))
        self.lock, self.itself = threading.Lock(), self

    @staticmethod
    def select():
        return unseeded.random() + 2

learner = Wrapper()
"""


def fingerprint_of(source):
    namespace = {"__name__": "notebook"}
    exec(source, namespace)
    return fingerprint(namespace["learner"])


def different_things():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    return [
        FTRL(SET),
        FTRL(SET, solver=FastSolver),
        FTRL(SET, Hybrid(0.999)),
        FTRL(SET, loss_range=(0, 1)),
        FTRL(SET, learning_rate=lambda t: 1 / t),
        FTRL(SET, learning_rate=lambda t: 1 / t if t != 777 else 1),
        *[FTRL(SET, learning_rate=lambda t, c=c: c / t) for c in (2, 3)],
        FTRL(MSet(3, 2)),
        FTRL(MSet(3, 1, labels=list("abc"))),
        FTRL(Paths(nx.DiGraph([(0, 1), (1, 2), (0, 2)]), 0, 2), solver=FastSolver),
        Exp2(SET),
        *[LBINFV(SET, horizon=horizon) for horizon in (10, 11)],
        CombUCB(SET),
        Thompson(SET),
        *[Greedy(SET, shake) for shake in (1, 2)],
        Stochastic([0, 0.5]),
        Stochastic([0.5, 0]),
        Stochastic({1: 0, 0: 0.5}),
        Stochastic([0, 0.5], TwoPoint(0, 1)),
        Phased([0, 0.5]),
        Phased([0, 0.5], shift=0.25),
        *[Corrupted(Stochastic([0, 0.5]), budget) for budget in (1, 2)],
        *[Adaptive(partial(np.multiply, factor)) for factor in (1, 2)],
        *[Adaptive(function) for function in (np.add, np.subtract, min, max)],
        *map(Replay, [frame, frame[::-1], frame.rename(columns={"a": "c"}), frame.to_numpy()]),
    ]


def test_things_built_differently_differ_and_things_built_alike_agree():
    digests = list(map(fingerprint, different_things()))
    assert len(set(digests)) == len(digests)
    assert digests == list(map(fingerprint, different_things()))


def test_another_process_agrees():
    script = (
        "from tests.experiments.test_fingerprint import *\n"
        "print(fingerprint(different_things()), fingerprint_of(NOTEBOOK))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == [fingerprint(different_things()), fingerprint_of(NOTEBOOK)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 1.0", "SCALE = 2.0"),
        ("**0.5", "**0.4"),
        ("cp.square", "cp.exp"),
        ("+ 2", "- 2"),
        ('"c"', '"d"'),
    ],
)
def test_an_edit_to_the_users_code_or_to_what_it_reads_is_noticed(old, new):
    assert fingerprint_of(NOTEBOOK.replace(old, new)) != fingerprint_of(NOTEBOOK)


def test_comments_moved_lines_and_unrelated_variables_are_not_edits():
    edited = "# A note.\n\nruns = 50\n" + NOTEBOOK.replace("SCALE = 1.0", "SCALE = 1")
    assert fingerprint_of(edited) == fingerprint_of(NOTEBOOK)


def test_using_a_set_a_graph_or_an_environment_does_not_change_it():
    graph = nx.DiGraph([(0, 1), (1, 2), (0, 2)])
    before = fingerprint(graph)
    paths, environment = Paths(graph, 0, 2), Phased([0, 0, 0])
    unused = fingerprint([FTRL(paths), environment])
    simulate(FTRL(paths), environment, 3)
    assert fingerprint([FTRL(paths), environment]) == unused
    assert fingerprint(graph) == before
