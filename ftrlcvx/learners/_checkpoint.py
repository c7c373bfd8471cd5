"""The checkpoint file: an npz archive with a JSON header. docs/long-running.md lays it out.

Every release must read every earlier format. A change that older releases would misread raises
VERSION, and tests/data keeps a sample of each.
"""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ftrlcvx._output._atomic import replacing
from ftrlcvx._release import RELEASE
from ftrlcvx.learners._action import Draw
from ftrlcvx.learners._fingerprint import Fingerprint
from polytopes.support import Vector, as_count

Arrays: TypeAlias = dict[str, NDArray[Any]]

FORMAT = "ftrlcvx checkpoint"
VERSION = 1
BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


class Checkpoint(NamedTuple):
    """All that a learner needs in order to go on."""

    fingerprint: Fingerprint
    identity: str
    round: int
    generator: np.random.Generator
    memory: dict[str, Vector]
    outstanding: dict[int, Draw]
    warm: Arrays

    def flaw(self, remembers: Collection[str], keeps: Collection[str]) -> str | None:
        """Say what is wrong for a method with these memory vectors and fields of `Draw`."""
        if set(self.memory) != set(remembers):
            return f"it remembers {sorted(self.memory)}, not {sorted(remembers)}"
        vectors = list(self.memory.values())
        for round, draw in self.outstanding.items():
            kept = {name: value for name, value in draw._asdict().items() if value is not None}
            if not 1 <= round <= self.round or set(kept) != {"vector", *keeps}:
                return f"its outstanding action of round {round} is incomplete or out of turn"
            vectors += kept.values()
        dim = self.fingerprint.dim
        if not all(vector.shape == (dim,) and np.isfinite(vector).all() for vector in vectors):
            return f"one of its vectors does not hold {dim} finite numbers"
        return None


def write(checkpoint: Checkpoint, path: str | os.PathLike[str]) -> None:
    """Write a checkpoint atomically, under exactly this name."""
    fingerprint, generator = checkpoint.fingerprint, checkpoint.generator.bit_generator.state
    if generator["bit_generator"] not in BIT_GENERATORS:
        raise ValueError(f"only a learner that draws from one of {BIT_GENERATORS} can be saved")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "release": RELEASE,
        "method": fingerprint.method,
        "loss_range": fingerprint.loss_range,
        "dim": fingerprint.dim,
        "signature": fingerprint.signature,
        "identity": checkpoint.identity,
        "round": checkpoint.round,
        "outstanding": list(checkpoint.outstanding),
        "generator": generator,
    }
    groups = {
        "probe": fingerprint.probes,
        "memory": checkpoint.memory,
        "outstanding": _stacked(checkpoint.outstanding.values()),
        "warm": checkpoint.warm,
    }
    arrays: dict[str, Any] = {
        f"{group}/{name}": array
        for group, members in groups.items()
        for name, array in members.items()
    }
    text = json.dumps(header, default=lambda array: array.tolist())
    with replacing(path) as file:
        np.savez(file, header=np.array(text), **arrays)


def read(path: str | os.PathLike[str]) -> Checkpoint:
    """Read a checkpoint, or raise ValueError if the file is not a whole one of a known format."""
    damaged = f"{os.fspath(path)} is not an ftrlcvx checkpoint, or it is truncated or damaged"
    with Path(path).open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            version = as_count(header["version"], "its version", least=1)
            if version <= VERSION:
                return _parse(header, archive)
        except Exception as error:  # Damage surfaces from zipfile and numpy in a dozen types.
            raise ValueError(f"{damaged} ({error})") from error
    raise ValueError(
        f"{os.fspath(path)} is a checkpoint of format version {version}, newer than the "
        f"{VERSION} that this release reads: upgrade ftrlcvx"
    )


def _parse(header: dict[str, Any], archive: Any) -> Checkpoint:
    if name := archive.zip.testzip():
        raise ValueError(f"{name} fails its checksum")

    def group(prefix: str) -> Arrays:
        names = (name for name in archive.files if name.startswith(prefix))
        return {name.removeprefix(prefix): archive[name] for name in names}

    def floats(prefix: str) -> Arrays:
        return {name: array.astype(np.float64) for name, array in group(prefix).items()}

    low, high = header["loss_range"]
    rows = floats("outstanding/")
    return Checkpoint(
        fingerprint=Fingerprint(
            method=header["method"],
            loss_range=(low, high),
            dim=header["dim"],
            signature=header["signature"],
            probes=floats("probe/"),
        ),
        identity=header["identity"],
        round=as_count(header["round"], "its round"),
        generator=_generator(header["generator"]),
        memory=floats("memory/"),
        outstanding={
            as_count(round, "a round"): Draw(**{name: rows[name][row].copy() for name in rows})
            for row, round in enumerate(header["outstanding"])
        },
        # Another release may mean something else by the same names.
        warm=group("warm/") if header["release"] == RELEASE else {},
    )


def _stacked(draws: Collection[Draw]) -> Arrays:
    columns = {name: [getattr(draw, name) for draw in draws] for name in Draw._fields}
    return {name: np.array(rows) for name, rows in columns.items() if rows and rows[0] is not None}


def _generator(state: dict[str, Any]) -> np.random.Generator:
    if state["bit_generator"] not in BIT_GENERATORS:
        raise ValueError(f"its generator is {state['bit_generator']!r}")
    bit_generator = getattr(np.random, state["bit_generator"])(0)
    bit_generator.state = state
    return np.random.Generator(bit_generator)
