"""Learning a commute under simulated traffic: the work of `demo` and `route`."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import click
import numpy as np

from ftrlcvx._output._labels import shortened, text_style
from ftrlcvx.cli._map import Map
from ftrlcvx.cli._network import describe_links
from ftrlcvx.cli._output import amount, figure_saved_as, route_text
from ftrlcvx.cli._routes import likeliest_route, uniform_choice
from ftrlcvx.cli._traffic import Traffic
from ftrlcvx.experiments import simulate
from ftrlcvx.experiments._plots import draw_regret
from ftrlcvx.learners import FTRL
from ftrlcvx.learners.driving._stepper import SolverFactory
from polytopes import Paths
from polytopes.support.names import Graph


def learn_commute(
    graph: Graph,
    paths: Paths,
    weight: str,
    traffics: Sequence[Traffic],
    heading: str,
    *,
    rounds: int,
    out: Path,
    solver: SolverFactory,
    seed: int,
    progress: bool,
) -> None:
    """Run the hybrid method under each kind of traffic, print how it did, and save a figure."""
    usable = paths.bounds[1] > 0
    # A closed link's infinite weight must stay out of the sums.
    weights = np.where(usable, [value for *_, value in graph.edges(data=weight, default=0)], 0.0)
    if not weights.any():
        raise ValueError(f"the {weight} of every usable link is 0, so there is nothing to learn")
    best = paths.minimize(weights)
    count, uniform = uniform_choice(paths)
    click.echo(heading)
    click.echo(describe_links(paths, weight))
    click.echo(f"From {paths.source} to {paths.target} they make {_routes(count)}.")

    with figure_saved_as(out, 11, 4.2 * len(traffics)) as figure:
        street_map = Map(graph, paths)
        panels = figure.subplots(len(traffics), 2, squeeze=False, width_ratios=[2, 3])
        for traffic, (left, right) in zip(traffics, panels, strict=True):
            click.echo(f"\n{traffic.title}, simulated: {traffic.describe(weight)}.")
            loss_range = traffic.loss_range(weights[usable])
            learner = FTRL(paths, solver=solver, loss_range=loss_range, seed=seed)
            environment = traffic.environment(weights)
            run = simulate(learner, environment, rounds, seed=seed, progress=progress)
            marginals = learner.marginals()
            learned, chance = likeliest_route(paths, marginals)
            uniform_regret = traffic.totals(float(weights @ (uniform - best)), run.rounds)

            for name, route in (("learned", learned), ("best", best)):
                cost = f"{weight} {amount(float(weights @ route))}"
                click.echo(f"  {name + ' route':<15}{cost}: {route_text(paths.nodes(route))}")
            click.echo(
                f"  next trip      takes the learned route with probability {chance:.3g}; "
                f"expected {weight} {weights @ marginals:,.6g}\n"
                f"  regret         {run.regret[-1]:,.6g} after {rounds:,} rounds; "
                f"choosing routes uniformly gives {uniform_regret[-1]:,.6g}"
            )
            curves = {"hybrid FTRL": run.regret, "uniform choice": uniform_regret}
            draw_regret(left, run.rounds, curves, legend="lower right")
            if run.regret.max() > 0:  # Large enough to see it bend; the uniform line runs off.
                left.set_ylim(0, min(left.get_ylim()[1], 3 * run.regret.max()))
            left.set_title(f"{traffic.title} (simulated)")
            left.set_ylabel(f"regret ({shortened(weight)})", **text_style([weight]))
            street_map.draw(right, marginals, best)
    click.echo(f"\nSaved {out}")


def _routes(count: int) -> str:
    if count == 1:
        return "a single route, so there is no choice to learn"
    return f"{count:,} routes" if count < 10**12 else f"{Decimal(count):.1e} routes"
