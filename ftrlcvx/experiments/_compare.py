"""Running several learners, many times each, against the same losses."""

import os
import secrets
from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial

from ftrlcvx._output._progress import progress_bar
from ftrlcvx.experiments._comparison import Comparison, seed_of_run
from ftrlcvx.experiments._delay import Delay, check_delay
from ftrlcvx.experiments._fingerprint import fingerprints
from ftrlcvx.experiments._players import Factory, check_learner
from ftrlcvx.experiments._run import Run
from ftrlcvx.experiments._simulate import simulate, start_stream
from ftrlcvx.experiments._store import Store
from ftrlcvx.experiments._workers import check_executor, run_jobs
from ftrlcvx.experiments.environments._environment import Environment
from polytopes import Polytope
from polytopes.support import as_count, as_flag

_EXAMPLE = 'such as {"hybrid": lambda seed: FTRL(polytope, seed=seed)}'


def compare(
    learners: Mapping[str, Factory],
    environment: Environment,
    horizon: int,
    *,
    runs: int | Mapping[str, int],
    seed: int | None = None,
    executor: Executor | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = False,
    delay: Delay = 0,
) -> Comparison:
    """Simulate each learner many times, in parallel, with all facing the same losses in each run.

    A run depends on `seed` and its number alone: not on the executor, the number of runs, or which
    other learners take part.

    Args:
        learners: Maps a name to a factory, which is called with `seed=` and returns a new learner.
        environment: The source of the losses.
        horizon: The number of rounds in a run.
        runs: The number of runs: for every learner, or for each by name.
        seed: Seeds everything. The default is that of the `output` folder, or else a random one.
        executor: Any `concurrent.futures.Executor`. The default is a process per core.
        output: A folder that keeps each run as it ends. Runs already there are not repeated, and a
            folder that holds another experiment is refused, as far as probes and trial runs tell.
        progress: Whether to show a progress bar.
        delay: How many rounds late the losses come, as in `simulate`.

    Examples:
        >>> from functools import partial
        >>> from ftrlcvx.experiments import Stochastic
        >>> from ftrlcvx.learners import Thompson
        >>> from polytopes import MSet
        >>> learners = {"Thompson": partial(Thompson, MSet(3, 1))}
        >>> results = compare(learners, Stochastic([0.5, -0.5, 0.5]), 100, runs=1, seed=0)
        >>> results.runs["Thompson"][0].best_loss
        -50.0
    """
    if not isinstance(learners, Mapping):
        raise TypeError(f"learners must map names to factories, {_EXAMPLE}")
    if not learners:
        raise ValueError(f"learners is empty: it must map names to factories, {_EXAMPLE}")
    check_executor(executor)
    horizon = as_count(horizon, "horizon", least=1)
    counts = _run_counts(runs, learners)
    seed = None if seed is None else as_count(seed, "seed")
    progress, delay = as_flag(progress, "progress"), check_delay(delay)
    for name, factory in learners.items():
        start_stream(environment, _action_set(name, factory), horizon, seed=0)

    store = None if output is None else Store(output)
    if seed is None:
        seed = secrets.randbits(53) if store is None or store.seed is None else store.seed
    finished: dict[str, dict[int, Run]] = {name: {} for name in learners}
    if store is not None:
        store.register(
            fingerprints(learners, environment, horizon, store.earlier, delay), horizon, seed
        )
        finished = {name: store.read(name, below=count) for name, count in counts.items()}

    # Run by run rather than learner by learner, so that an interrupted comparison is balanced.
    jobs = {
        (name, number): partial(
            _run, name, factory, environment, horizon, seed_of_run(seed, number), delay
        )
        for number in range(max(counts.values()))
        for name, factory in learners.items()
        if number < counts[name] and number not in finished[name]
    }
    total = sum(counts.values())
    with progress_bar(progress, total=total, initial=total - len(jobs), unit="run") as advance:

        def keep(key: tuple[str, int], run: Run) -> None:
            name, number = key
            finished[name][number] = run
            if store is not None:
                store.write(name, number, run)
            advance(1)

        run_jobs(jobs, executor, keep)
    return Comparison(runs=finished, seed=seed)


def _run(
    name: str, factory: Factory, environment: Environment, horizon: int, seed: int, delay: Delay
) -> Run:
    try:
        return simulate(factory(seed=seed), environment, horizon, seed=seed, delay=delay)
    except Exception as error:
        error.add_note(f"The learner was {name!r}, with seed={seed}.")
        raise


def _action_set(name: str, factory: Factory) -> Polytope:
    """Build a learner here, so that a mistake shows before any worker starts."""
    if not isinstance(name, str):
        raise TypeError(f"a learner's name must be text, not {name!r}")
    if not callable(factory):
        raise TypeError(
            f"learners[{name!r}] must be a factory that builds a learner for each run, "
            f"{_EXAMPLE}, not {type(factory).__name__}"
        )
    try:
        polytope = check_learner(learner := factory(seed=0))
    except Exception as error:
        error.add_note(f"This came from calling learners[{name!r}] with seed=0.")
        raise
    if learner is factory(seed=0):
        raise ValueError(f"learners[{name!r}] must build a new learner each time it is called")
    return polytope


def _run_counts(runs: int | Mapping[str, int], learners: Mapping[str, Factory]) -> dict[str, int]:
    if not isinstance(runs, Mapping):
        return dict.fromkeys(learners, as_count(runs, "runs", least=1))
    if runs.keys() != learners.keys():
        raise ValueError(f"runs must name the learners {list(learners)}, not {list(runs)}")
    return {name: as_count(runs[name], f"runs[{name!r}]", least=1) for name in learners}
