"""Knowing a comparison's environment and learners by what they do, not by how they are written.

The seed and the lengths are part of the folder's format: with others, no folder would resume.
"""

import copy
import hashlib
from collections.abc import Iterator, Mapping
from itertools import count, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.experiments._players import Factory, SupportsPlay
from ftrlcvx.experiments._simulate import block_size, draw_block, simulate, start_stream
from ftrlcvx.experiments.environments._environment import Environment
from ftrlcvx.learners import Learner
from ftrlcvx.learners._fingerprint import agree
from polytopes import Polytope
from polytopes.interface import best_action, signature
from polytopes.support import Vector, frozen

# Not one that people type, so that a factory that ignores its seed stands out.
_SEED = 583_104_297

# Long enough for most changes to alter some action, and short beside a comparison worth keeping.
_TRIAL_ROUNDS = 1000

# How many different actions an adaptive environment is shown.
_ACTIONS = 16


class Fingerprint(NamedTuple):
    """What one learner's runs depend on, besides the horizon and the seed."""

    dim: int
    set: str
    environment: str
    method: str | None
    probes: dict[str, Vector]

    def changes(self, stored: "Fingerprint") -> list[str]:
        """Name what differs between this learner and a stored one."""
        if self.method != stored.method:
            return ["method"]
        return [
            name
            for name in self.probes | stored.probes
            if name not in self.probes or not agree(self.probes[name], stored.probes.get(name))
        ]


def fingerprints(
    factories: Mapping[str, Factory], environment: Environment, horizon: int
) -> dict[str, Fingerprint]:
    """Return each learner's fingerprint. The environment is drawn once for each action set."""
    digests: dict[str, str] = {}
    found = {}
    for name, factory in factories.items():
        try:
            learner = factory(seed=_SEED)
            key = signature(learner.polytope).hex()
            if key not in digests:
                digests[key] = _digest(environment, learner.polytope, horizon)
            found[name] = Fingerprint(
                dim=learner.polytope.dim,
                set=key,
                environment=digests[key],
                method=learner._METHOD if isinstance(learner, Learner) else None,
                probes=_probes(learner, environment, horizon),
            )
        except Exception as error:
            error.add_note(f"This came from trying out learners[{name!r}] with seed={_SEED}.")
            raise
    return found


def _digest(environment: Environment, polytope: Polytope, horizon: int) -> str:
    """Digest every round of one run, which costs less than playing it."""
    stream = start_stream(environment, polytope, horizon, _SEED)
    block, actions = block_size(stream, polytope), _made_up_actions(polytope)
    # One for the losses and one for the means, so that the size of a block does not matter.
    digests = hashlib.sha256(), hashlib.sha256()
    for done in range(0, horizon, block):
        drawn = draw_block(stream, min(block, horizon - done), polytope)
        for digest, values in zip(digests, drawn, strict=True):
            digest.update(_canonical(values))
        if stream.adaptive:
            stream.observe(next(actions))
    parts = [*(digest.digest() for digest in digests), _canonical(environment._budgets())]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _canonical(values: ArrayLike) -> bytes:
    return np.add(values, 0.0, order="C").astype("<f8", copy=False).tobytes()  # -0 becomes 0.


def _made_up_actions(polytope: Polytope) -> Iterator[Vector]:
    """Play as a learner might: switching often at first, and then ever more rarely."""
    rng = np.random.default_rng(_SEED)
    actions = [
        frozen(best_action(polytope, rng.random(polytope.dim) - 0.5)) for _ in range(_ACTIONS)
    ]
    for stretch in count(1):
        yield from repeat(actions[int(rng.random() * _ACTIONS)], stretch)


def _probes(learner: SupportsPlay, environment: Environment, horizon: int) -> dict[str, Vector]:
    probes: dict[str, Vector] = {}
    if isinstance(learner, Learner):
        probes = learner._probes() | {
            "loss_range": np.array(learner.loss_range),
            "seed": copy.deepcopy(learner._rng).random(1),
        }
        if learner.round:
            probes["past rounds"] = np.hstack(
                [learner.round, *(learner._memory[name] for name in learner._REMEMBERS)]
            )
    if not (isinstance(learner, Learner) and learner._is_probed_in_full):
        rounds = min(horizon, _TRIAL_ROUNDS)
        run = simulate(learner, environment, rounds, seed=_SEED, diagnostics=True)
        probes["trial run"] = np.hstack(
            [run.regret, [] if run.lemma_sum is None else run.lemma_sum]
        )
    # JSON has no infinity, so all that is not finite counts alike.
    return {name: np.where(np.isfinite(probe), probe, np.nan) for name, probe in probes.items()}
