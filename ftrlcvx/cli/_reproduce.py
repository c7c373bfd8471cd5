"""`ftrlcvx reproduce`: the paper's experiment, beside its published values."""

from pathlib import Path

import click
import pandas as pd

from ftrlcvx._output._atomic import write_text
from ftrlcvx._output._text import aligned
from ftrlcvx.cli._options import FOLDER, seed_and_progress
from ftrlcvx.cli._output import check_output, save_figure
from ftrlcvx.experiments import _paper, compare

_QUICK_HORIZON = 10**5
_HEAVY_TAILED = {("phased", "CombUCB"), ("phased", "Thompson")}


@click.command()
@click.option("--quick", is_flag=True, help="Stop at 100,000 rounds instead of 10,000,000.")
@click.option("--runs", type=click.IntRange(2), default=20, help="Per learner and environment.")
@click.option(
    "--tail-runs",
    type=click.IntRange(min=2),
    show_default="as --runs",
    help="Runs for CombUCB and Thompson against the phased adversary, where a few bad runs make "
    "most of the mean.",
)
@seed_and_progress
@click.option(
    "--out", type=FOLDER, default="reproduction", help="For the figure, the table and every run."
)
def reproduce(
    quick: bool, runs: int, tail_runs: int | None, seed: int, progress: bool, out: Path
) -> None:
    """Rerun the paper's experiment, beside its published regret.

    Five learners choose 5 of 10 coordinates, under i.i.d. losses and under the phased adversary.
    After an interruption, or with more runs, the command goes on from the runs that have finished.
    """
    figure_path, table_path = out / "reproduction.png", out / "reproduction.csv"
    out.mkdir(parents=True, exist_ok=True)
    check_output(figure_path)
    check_output(table_path)
    horizon = _QUICK_HORIZON if quick else _paper.HORIZON
    results = {}
    for setting, environment in _paper.ENVIRONMENTS.items():
        if progress:
            click.echo(f"{setting} losses, {horizon:,} rounds a run:", err=True)
        counts = {
            name: tail_runs if tail_runs and (setting, name) in _HEAVY_TAILED else runs
            for name in _paper.LEARNERS
        }
        results[setting] = compare(
            _paper.LEARNERS,
            environment,
            horizon,
            runs=counts,
            seed=seed,
            output=out / f"{setting}-{horizon}",
            progress=progress,
        )
    table = _paper.table(results)
    for setting in results:
        click.echo("\n".join([*_lines(setting, table[table["environment"] == setting]), ""]))
    write_text(table_path, table.to_csv(index=False))
    save_figure(_paper.figure(results), figure_path)
    click.echo(f"Saved {figure_path} and {table_path}")


def _lines(setting: str, table: pd.DataFrame) -> list[str]:
    rows = [[setting, "round", "runs", "mean regret", "+/- (95%)", "published", "ratio"]]
    for row in table.to_dict("records"):
        reach = row["high"] - row["mean"]
        numbers = (row["round"], row["runs"], row["mean"], reach, row["published"])
        rows.append([row["learner"], *map("{:,.0f}".format, numbers), f"{row['ratio']:.2f}"])
    return aligned(rows)
