"""From a driver's arrays to a checkpoint and back. Nothing that a file holds is taken on trust."""

import copy
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ftrlcvx.learners.checkpoints._file import Checkpoint
from ftrlcvx.learners.checkpoints._fingerprint import Fingerprint
from ftrlcvx.learners.driving._driver import Driver
from ftrlcvx.learners.driving._stepper import Stepper
from polytopes.interface import NOISE, is_action
from polytopes.support import State, Vector

# Rounds are kept as floats among the notes, and past this those cannot count.
MAX_ROUND = 2**53 - 2**48


class DamageError(Exception):
    """A whole file holds what no learner of this kind could have saved."""


def saved(
    driver: Driver, fingerprint: Fingerprint, identity: str, notes: Sequence[Vector]
) -> Checkpoint:
    """Return the checkpoint of a driver, given the notes of its outstanding rounds."""
    dim = fingerprint.dim
    table = np.reshape(notes, (len(notes), driver.notes._flat.size))
    rounds, vectors, marginals, context = np.split(table, [1, 1 + dim, 1 + 2 * dim], axis=1)
    arrays = {"vector": vectors, "marginals": marginals, "context": context}
    return Checkpoint(
        fingerprint=fingerprint,
        identity=identity,
        round=int(driver.clock[0]),
        generator=driver.rng,
        memory=driver.state._arrays,
        rounds=rounds.ravel().astype(int).tolist(),
        outstanding={name: rows for name, rows in arrays.items() if not np.isnan(rows).all()},
        warm=driver.stepper.warm_state() if driver.stepper else {},
    )


def loaded(
    method: Any, stepper: Stepper | None, saved: Checkpoint, ignore: Collection[str]
) -> tuple[Driver, list[Vector]]:
    """Return a driver that goes on from a checkpoint, and the notes of its outstanding rounds."""
    if saved.round > MAX_ROUND:
        raise DamageError(f"its round, {saved.round}, is beyond any run")
    state = _state(method, saved)
    outstanding = _outstanding(method, saved, same_set="polytope" not in ignore)
    before = stepper.warm_state() if stepper else {}
    # A warm start holds a point of the set and values of the regularizer.
    warm = {} if "polytope" in ignore or "regularizer" in ignore else saved.warm

    def failure(state: State, outstanding: list[Vector]) -> Exception | None:
        """Try the next steps on a copy."""
        driver = Driver(
            method, copy.copy(state), copy.deepcopy(saved.generator), stepper, saved.round
        )
        try:
            with np.errstate(all="ignore"):
                for notes in outstanding:
                    driver.notes._flat[:] = notes
                    driver.learn(driver.notes.vector * np.clip(0, *method._limits))
                driver.choose(keep=False)
        except Exception as error:
            return error
        return None

    if stepper:
        stepper.rewind(warm)
    # A part may fail whatever the state, as a schedule does past its end.
    if (error := failure(state, outstanding)) and not failure(State(dict(method.start())), []):
        if stepper:
            stepper.rewind(before)
        raise DamageError(f"no round can be played from what it holds ({error})")
    if stepper:
        stepper.rewind(warm)
    return Driver(method, state, saved.generator, stepper, saved.round), outstanding


def _state(method: Any, saved: Checkpoint) -> State:
    start = State(dict(method.start()))._arrays
    if set(saved.memory) != set(start):
        raise DamageError(f"it remembers {sorted(saved.memory)}, not {sorted(start)}")
    for name, array in saved.memory.items():
        if array.shape != start[name].shape or not np.isfinite(array).all():
            raise DamageError(f"its {name} does not hold {start[name].size} finite numbers")
        if (
            name in type(method).counters
            and ((array < 0) | (array > saved.round) | (array % 1 > 0)).any()
        ):
            raise DamageError(f"its {name} are no counts of its {saved.round} rounds")
    return State({name: saved.memory[name] for name in start})


def _outstanding(method: Any, saved: Checkpoint, *, same_set: bool) -> list[Vector]:
    rounds, polytope = saved.rounds, method.polytope
    if rounds != sorted(set(rounds)) or not all(1 <= round <= saved.round for round in rounds):
        raise DamageError("its outstanding actions are out of turn")
    if not rounds and not saved.outstanding:
        return []
    widths = {"vector": 1, "marginals": 1, "context": len(type(method).notes)}
    absent = {
        "marginals": np.full((len(rounds), polytope.dim), np.nan),
        "context": np.zeros((len(rounds), 0)),
    }
    arrays = absent | saved.outstanding
    shapes = {name: (len(rounds), width * polytope.dim) for name, width in widths.items()}
    if {name: array.shape for name, array in arrays.items()} != shapes:
        raise DamageError("its outstanding actions are incomplete")
    for round, vector, chances, context in zip(
        rounds, *(arrays[name] for name in widths), strict=True
    ):
        if not np.isin(vector, (0, 1)).all() or (same_set and not is_action(polytope, vector)):
            raise DamageError(f"what it played in round {round} is not an action of the set")
        possible = (np.abs(chances - 0.5) <= 0.5 + NOISE).all() and (chances[vector == 1] > 0).all()
        if not (np.isnan(chances).all() or possible) or not np.isfinite(context).all():
            raise DamageError(f"its action of round {round} cannot have been drawn as it says")
    return list(np.column_stack([rounds, *(arrays[name] for name in widths)]))
