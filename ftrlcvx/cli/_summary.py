"""The summary of `ftrlcvx run`: what was read, and how each learner did."""

from collections.abc import Mapping

from ftrlcvx._output._tables import aligned
from ftrlcvx.cli._output import amount
from ftrlcvx.cli._problem import Problem, Table
from ftrlcvx.experiments import Run


def describe_problem(problem: Problem, table: Table) -> str:
    """Say what the rounds and the actions are, and name every column that is not played."""
    named_by, left_out = problem.values.index.name, problem.values.attrs["left_out"]
    index = f", named by the column {named_by!r}" if named_by else ""
    lines = [f"{table.path}: {len(problem.values):,} rounds{index}."]
    if left_out:
        names = ", ".join(repr(name) if name else "one without a name" for name in left_out)
        lines.append(f"Columns that are not played: {names}.")
    return "\n".join([*lines, f"Actions: {problem.description}"])


def describe_results(problem: Problem, table: Table, runs: Mapping[str, Run]) -> str:
    """Tabulate each learner's total and regret, and name the best fixed action."""
    any_run = next(iter(runs.values()))
    totals = {"best fixed action": any_run.best_loss} | {n: run.loss for n, run in runs.items()}
    regrets = ["", *(amount(run.regret[-1]) for run in runs.values())]
    rows = [("", f"total {table.quantity}", "regret")]
    for (name, loss), regret in zip(totals.items(), regrets, strict=True):
        rows.append((name, amount(table.sign * loss), regret))
    best = problem.name(any_run.best_action) or "play nothing"
    return "\n".join([*aligned(rows), "", f"The best fixed action in the set: {best}"])
