"""Small learners of our own, whose play the tests can predict or check from outside."""

import numpy as np


class Scripted:
    """Plays the listed actions in turn, over and over, and keeps the feedback it was given."""

    def __init__(self, polytope, actions):
        self.polytope, self.actions, self.feedback = polytope, actions, []

    def select(self):
        return self.actions[len(self.feedback) % len(self.actions)]

    def update(self, action, losses):
        self.feedback.append(losses)


class Greedy:
    """Plays the action with the least total loss seen, after adding noise of size `shake`."""

    def __init__(self, polytope, shake=3.0, seed=None):
        self.polytope, self.shake = polytope, shake
        self.rng = np.random.default_rng(seed)
        self.totals = np.zeros(polytope.dim)

    def select(self):
        noise = self.shake * self.rng.standard_normal(self.polytope.dim)
        return self.polytope.minimize(self.totals + noise)

    def update(self, action, losses):
        self.totals += np.nan_to_num(losses)


def draw(environment, cuts, labels=None, seed=0):
    """Return the losses and the means of an environment drawn in blocks of the given sizes."""
    stream = environment.start(np.random.default_rng(seed), labels)
    losses, means = zip(*[stream.draw(count) for count in cuts], strict=True)
    return np.concatenate(losses), np.concatenate(means)
