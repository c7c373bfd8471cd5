"""A search for losses on which `ScaleFreeFTRL` is unsafe.

Run as `python -m benchmarks.adversaries`. Each family draws adversaries at random, and successive
halving keeps the one with the most regret. That one is then played afresh, on seeds that the search
did not use. Safe means a mean regret of at most twice the larger of sqrt(m d T) and the hybrid's.
"""

import argparse
import math
import sys
from dataclasses import dataclass, field

import numpy as np

import ftrlcvx
import polytopes
from benchmarks.common import print_table
from ftrlcvx.experiments import Environment, Stream

MOST_RATIO = 2
SETS = [(2, 1), (3, 1), (4, 2), (4, 3), (8, 1), (8, 2), (16, 1), (16, 4)]
# How many adversaries of a family each stage of the search plays, and on how many seeds.
STAGES = {10**4: [(32, 4), (8, 16), (2, 48)], 10**5: [(16, 3), (4, 12)], 10**6: [(6, 2), (2, 6)]}


@dataclass
class Adversary(Environment):
    """Losses in [-1, 1] on `MSet(d, m)`. The first m coordinates look best at the start.

    Each phase is (first round, means, below, above): a loss is one of the last two.
    """

    d: int
    m: int
    horizon: int
    about: str = ""
    prior: np.ndarray | None = None
    phases: list = field(default_factory=list)

    def add(self, share, means, noise):
        """From this share of the horizon on, put losses up to `noise` away from these means."""
        below, above = np.maximum(means - noise, -1), np.minimum(means + noise, 1)
        self.phases.append((int(share * self.horizon), means.copy(), below, above))

    def levels(self, best, others):
        return np.where(np.arange(self.d) < self.m, best, others).clip(-1, 1).astype(float)

    def start(self, rng, labels=None):
        return Phases(self.phases, rng)


class Phases(Stream):
    def __init__(self, phases, rng):
        self.starts, self.means, self.below, self.above = map(np.array, zip(*phases, strict=True))
        self.chances = (self.means - self.below) / np.maximum(self.above - self.below, 1e-300)
        self.rng, self.round = rng, 0

    def draw(self, count):
        at = np.searchsorted(self.starts, self.round + np.arange(count), "right") - 1
        self.round += count
        if at[0] == at[-1]:
            at = at[:1]
        shape = count, self.means.shape[1]
        is_high = self.rng.random(shape) < self.chances[at]
        losses = np.where(is_high, self.above[at], self.below[at])
        return losses, np.broadcast_to(self.means[at], shape)


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def gap_and_noise(world, rng):
    """Draw a gap from a tenth of the hardest one up to 1, and no, little or the most noise."""
    gap = log_uniform(rng, 0.3 * math.sqrt(world.d / world.horizon), 1)
    return gap, rng.choice([0, 0.1, 2])


def independent(world, rng):
    """No adversary at all: only a gap near the one that is hardest to tell from noise."""
    gap = min(1, log_uniform(rng, 1, 50) * math.sqrt(world.d / world.horizon))
    level = rng.uniform(-1, 1 - gap)
    world.add(0, world.levels(level, level + gap), 2)
    return f"gap {gap:.2g} at {level:.2f}"


def switches(world, rng):
    """The best action changes at rounds that grow geometrically."""
    (gap, noise), count = gap_and_noise(world, rng), rng.integers(1, 9)
    level, growth = rng.uniform(-1, 1 - gap), rng.uniform(2.1, 5)
    for k in range(count + 1):
        means = np.roll(world.levels(level, level + gap), k % 2 * world.m)
        world.add(growth ** float(k - count - 1) if k else 0, means, noise)
    return f"{count} switches, gap {gap:.2g} at {level:.2f}, noise {noise:g}"


def hidden(world, rng):
    """A coordinate that looked bad, and so is hardly played, turns best."""
    (gap, noise), when = gap_and_noise(world, rng), rng.uniform(0.02, 0.7)
    level = rng.uniform(-0.9, 1 - gap)
    means = world.levels(level, level + gap)
    world.add(0, means, noise)
    means[-1] = level - rng.choice([1, rng.uniform()]) * (level + 1)
    world.add(when, means, noise)
    return f"gap {gap:.2g} at {level:.2f}, to {means[-1]:.2f} after {when:.0%}, noise {noise:g}"


def quiet_then_noise(world, rng):
    """After a spell without noise comes the most noise, and another best action."""
    first, second, when = (
        gap_and_noise(world, rng)[0],
        log_uniform(rng, 0.01, 1),
        rng.uniform(0, 0.8),
    )
    level, later = rng.choice([-1, rng.uniform(-1, 1 - first)]), rng.uniform(-1, 1 - second)
    world.add(0, world.levels(level, level + first), 0)
    world.add(when, world.levels(later, later + second)[::-1], 2)
    return f"gap {first:.2g} at {level:.2f}, then {second:.2g} at {later:.2f} after {when:.0%}"


def spikes(world, rng):
    """Rare losses at an end of the range make another coordinate best, or the leaders worst."""
    chance, level = log_uniform(rng, 0.002, 0.3), rng.uniform(-0.9, 0.7)
    end = rng.choice([-1, 1])
    usual = world.levels(level, level + rng.uniform(0, 0.7) * chance * abs(end - level))
    spiky = np.arange(world.d) == world.d - 1 if end < 0 else np.arange(world.d) < world.m
    rare = np.where(spiky, end, usual)
    means = usual + chance * (rare - usual)
    world.phases.append((0, means, np.minimum(usual, rare), np.maximum(usual, rare)))
    return f"from {level:.2f} to {end} with chance {chance:.2g}"


def corruption(world, rng):
    """At first the best coordinates are given the worst losses, and the others the best."""
    (gap, noise), share = gap_and_noise(world, rng), log_uniform(rng, 1e-3, 0.2)
    level = rng.uniform(-1, 1 - gap)
    size = rng.choice([1, log_uniform(rng, 0.01, 1)])
    world.add(0, world.levels(level - 2 * size, level + 2 * size), 0)
    world.add(share, world.levels(level, level + gap)[::-1], noise)
    return f"by {size:.2g} for {share:.2%}, then gap {gap:.2g} at {level:.2f}, noise {noise:g}"


def backwards_prior(world, rng):
    """The prior has the best coordinates worst."""
    (gap, noise), size = gap_and_noise(world, rng), rng.choice([1, rng.uniform()])
    level = rng.uniform(-1, 1 - gap)
    world.add(0, world.levels(level, level + gap), noise)
    world.prior = world.levels(level + 2 * size, level - 2 * size)
    return f"off by {2 * size:.2g}, gap {gap:.2g} at {level:.2f}, noise {noise:g}"


FAMILIES = [independent, switches, hidden, quiet_then_noise, spikes, corruption, backwards_prior]


def drawn(family, horizon, rng):
    # The longest runs keep to the small sets, where a round is quick.
    world = Adversary(*rng.choice(SETS[:4] if horizon > 10**5 else SETS).tolist(), horizon)
    world.about = f"{world.m} of {world.d}: {family(world, rng)}"
    return world


def ratios(world, seeds, kind=ftrlcvx.ScaleFreeFTRL):
    """Return each run's regret over sqrt(m d T)."""
    actions, regrets = polytopes.MSet(world.d, world.m), []
    options = {} if kind is ftrlcvx.FTRL else {"prior": world.prior}
    for seed in seeds:
        learner = kind(actions, loss_range=(-1, 1), solver=ftrlcvx.FastSolver, seed=seed, **options)
        regrets.append(ftrlcvx.simulate(learner, world, world.horizon, seed=seed).regret[-1])
    return np.array(regrets) / math.sqrt(world.m * world.d * world.horizon)


def worst_of(family, horizon, rng):
    worlds = [drawn(family, horizon, rng) for _ in range(STAGES[horizon][0][0])]
    for count, runs in STAGES[horizon]:
        seeds = rng.integers(10**6, 10**9, runs).tolist()
        worlds = sorted(worlds[:count], key=lambda world: -ratios(world, seeds).mean())
    return worlds[0]


def half_width(values):
    return 2 * values.std(ddof=1) / math.sqrt(values.size)


def interval(values):
    return f"{values.mean():.2f} ± {half_width(values):.2f}"


def measured(world, runs, most):
    """Play more seeds, up to `most`, while the interval leaves open which side the mean is on."""
    ours = ratios(world, range(runs))
    while abs(ours.mean() - MOST_RATIO) < half_width(ours) and ours.size < most:
        ours = np.append(ours, ratios(world, range(ours.size, ours.size + runs)))
    return ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--horizon", type=int, choices=STAGES, action="append")
    parser.add_argument("--runs", type=int, default=200, help="of each worst adversary")
    parser.add_argument("--most", type=int, default=1_000, help="runs, where those do not decide")
    parser.add_argument("--family", choices=[f.__name__ for f in FAMILIES], action="append")
    parser.add_argument("--seed", type=int, default=0, help="of the search")
    options, missed = parser.parse_args(), []

    def row(family, horizon):
        rng = np.random.default_rng([options.seed, horizon, FAMILIES.index(family)])
        world = worst_of(family, horizon, rng)
        ours, allowed, hybrid = measured(world, options.runs, options.most), MOST_RATIO, ""
        if ours.mean() > allowed:  # Only then can the hybrid's regret decide.
            paper = ratios(world, range(ours.size), ftrlcvx.FTRL)
            allowed, hybrid = MOST_RATIO * max(1, paper.mean()), interval(paper)
        if ours.mean() > allowed:
            missed.append(f"{family.__name__} at {horizon:,} rounds")
        return family.__name__.replace("_", " "), world.about, ours.size, interval(ours), hybrid

    families = [f for f in FAMILIES if f.__name__ in (options.family or [f.__name__])]
    for horizon in options.horizon or STAGES:
        header = [
            f"{horizon:,} rounds",
            "worst found",
            "runs",
            "regret / sqrt(m d T)",
            "the hybrid's",
        ]
        print_table(header, (row(family, horizon) for family in families))
    for name in missed:
        print(f"Missed: {name}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
