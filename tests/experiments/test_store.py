import json
import shutil
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from ftrlcvx.experiments import Comparison, Phased, Replay, Stochastic, Uniform, compare
from ftrlcvx.learners import FTRL, Thompson
from polytopes import MSet
from tests.experiments.helpers import Greedy, Scripted

MEANS = [-0.2, 0.1, -0.1, 0.3]
CALM, WILD = partial(Greedy, MSet(4, 2), 1.0), partial(Greedy, MSet(4, 2), 9.0)
SAMPLE = Path(__file__).parents[1] / "data" / "comparison-v1"
SCRIPTS = {"first": [[1, 0]], "in turn / η": [[1, 0], [0, 1]]}
SAMPLE_EXPERIMENT = {
    "learners": {
        "first": lambda seed: Scripted(MSet(2, 1), SCRIPTS["first"]),
        "in turn / η": lambda seed: Scripted(MSet(2, 1), SCRIPTS["in turn / η"]),
        "hybrid": partial(FTRL, MSet(2, 1), loss_range=(0, 4)),
        "Thompson": partial(Thompson, MSet(2, 1), loss_range=(0, 4)),
    },
    "environment": Replay([[1, 2], [4, 0], [0, 3]]),
    "horizon": 3,
    "runs": {"first": 2, "in turn / η": 1, "hybrid": 1, "Thompson": 1},
    "seed": 7,
}


class Counting(Executor):
    """Runs each job at once, and is interrupted when it has run `limit` of them."""

    def __init__(self, limit=None):
        self.jobs, self.limit = 0, limit

    def submit(self, job, *arguments):
        future = Future()
        if self.jobs == self.limit:
            future.set_exception(KeyboardInterrupt())
        else:
            self.jobs += 1
            future.set_result(job(*arguments))
        return future


def run(folder, **changes):
    arguments = {
        "learners": {"calm": CALM, "wild": WILD},
        "environment": Stochastic(MEANS),
        "horizon": 30,
        "runs": 2,
        "seed": 1,
        "executor": Counting(),
    }
    return compare(**arguments | changes, output=folder)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.frame(), second.frame(), check_exact=True)
    for name, runs in first.runs.items():
        for ours, theirs in zip(runs, second.runs[name], strict=True):
            assert (ours.loss, ours.best_loss) == (theirs.loss, theirs.best_loss)
            assert ours.best_action.tolist() == theirs.best_action.tolist()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_stored_results_load_exactly(tmp_path):
    assert_same(run(tmp_path), Comparison.load(tmp_path))


def test_an_interrupted_comparison_keeps_its_finished_runs_and_resumes(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, executor=Counting(limit=3))
    assert Comparison.load(tmp_path).summary()["runs"].to_dict() == {"calm": 2, "wild": 1}
    assert_same(run(tmp_path, executor=(rest := Counting())), run(None))
    assert rest.jobs == 1


def test_more_runs_and_more_learners_add_only_what_is_missing(tmp_path):
    run(tmp_path, learners={"calm": CALM})
    assert_same(run(tmp_path, runs=3, executor=(more := Counting())), run(None, runs=3))
    assert more.jobs == 4
    fewer = {"learners": {"wild": WILD}, "runs": 1}
    assert_same(run(tmp_path, **fewer, executor=Counting(limit=0)), run(None, **fewer))
    assert Comparison.load(tmp_path).summary()["runs"].to_dict() == {"calm": 3, "wild": 3}


def test_resuming_without_a_seed_takes_the_folders(tmp_path):
    first = run(tmp_path, seed=None)
    assert_same(run(tmp_path, seed=None, runs=3), run(None, seed=first.seed, runs=3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": 31}, r"another horizon \(30, not 31\)"),
        ({"seed": 2}, r"another seed \(1, not 2\)"),
        ({"environment": Stochastic([-0.2, 0.1, -0.1, 0.31])}, "another environment"),
        ({"environment": Stochastic(MEANS, Uniform(0.1))}, "another environment"),
        ({"environment": Phased(MEANS)}, "another environment"),
        ({"learners": {"new": partial(Greedy, MSet(4, 1))}}, "another action set"),
        (
            {"learners": {"calm": CALM, "wild": partial(Greedy, MSet(4, 1), 9.0)}},
            "another action set under the name 'wild'",
        ),
        ({"learners": {"calm": WILD}}, "another learner under the name 'calm'"),
    ],
)
def test_a_folder_from_another_experiment_is_refused_and_left_alone(tmp_path, change, message):
    run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(tmp_path, **change)
    assert contents(tmp_path) == before


def test_a_learner_may_change_once_the_runs_that_the_refusal_names_are_deleted(tmp_path):
    run(tmp_path)
    changed = {"calm": WILD, "wild": WILD}
    with pytest.raises(ValueError, match="delete its runs") as refusal:
        run(tmp_path, learners=changed)
    for path in list(tmp_path.glob(str(refusal.value).split("(")[-1].split(")")[0])):
        path.unlink()
    assert_same(run(tmp_path, learners=changed), run(None, learners=changed))


def test_a_folder_without_a_finished_run_takes_any_experiment(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, horizon=99, executor=Counting(limit=0))
    with pytest.raises(ValueError, match="no finished run"):
        Comparison.load(tmp_path)
    assert_same(run(tmp_path), run(None))


def test_names_are_text_and_never_paths(tmp_path):
    learners = dict.fromkeys(["../up", "a/b", "A", "a", "", "η = 1/√t", "x" * 999, "*"], CALM)
    results = run(tmp_path / "results", learners=learners, runs=1)
    assert_same(results, Comparison.load(tmp_path / "results"))
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_a_run_copied_from_another_experiment_is_noticed(tmp_path):
    run(tmp_path / "one")
    run(tmp_path / "two", seed=2, runs=3)
    shutil.copy(next(tmp_path.glob("two/runs/*-2.json")), tmp_path / "one" / "runs")
    with pytest.raises(ValueError, match="belongs to another run or another experiment"):
        Comparison.load(tmp_path / "one")


def edited(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("manifest.json", lambda text: text[:50], "manifest.json"),
        ("manifest.json", lambda text: '{"name": "my app"}', "not a ftrlcvx-comparison file"),
        ("manifest.json", edited(version=2), "needs a newer ftrlcvx"),
        ("manifest.json", edited(rounds=[1, 2]), "do not rise to its horizon"),
        ("runs/*-0.json", lambda text: text[:-20], r"-0\.json"),
        ("runs/*-0.json", lambda text: text.replace('"loss"', '"lost"'), "it has no 'loss'"),
        ("runs/*-0.json", edited(version=2), "needs a newer ftrlcvx"),
        ("runs/*-0.json", edited(regret=[1.0]), "1 regrets for 30 rounds"),
        ("runs/*-0.json", edited(regret=[None] * 30), "regret must be finite"),
    ],
)
def test_a_damaged_or_newer_file_is_named_and_left_alone(tmp_path, pattern, damage, message):
    run(tmp_path)
    path = next(tmp_path.glob(pattern))
    path.write_text(damage(path.read_text()))
    before = contents(tmp_path)
    for attempt in (Comparison.load, run):
        with pytest.raises(ValueError, match=f"cannot read .*{message}"):
            attempt(tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no manifest\.json"):
        Comparison.load(tmp_path)


def test_results_in_format_1_still_open():
    """The sample replays [[1, 2], [4, 0], [0, 3]] on MSet(2, 1). It must never be regenerated."""
    results = Comparison.load(SAMPLE)
    assert (results.seed, results.rounds.tolist()) == (7, [1, 2, 3])
    assert {name: [run.regret.tolist() for run in results.runs[name]] for name in SCRIPTS} == {
        "first": [[0, 3, 0], [0, 3, 0]],
        "in turn / η": [[0, -1, -4]],
    }
    last = results.runs["in turn / η"][0]
    assert (last.loss, last.best_loss, last.best_action.tolist()) == (1, 5, [1, 0])
    assert results.frame()["seed"].unique().tolist() == [1653442781704951, 1973877946906281]


def test_a_folder_in_format_1_still_resumes(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    resumed = run(tmp_path, **SAMPLE_EXPERIMENT, executor=Counting(limit=0))
    assert_same(resumed, Comparison.load(SAMPLE))
