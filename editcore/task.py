"""What a task gives the loop."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.sampling import Sampler
from editcore.config import Adam
from editcore.randomness import Randomness
from editcore.run import Run

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Update:
    """A network that descends one loss. `average`, a twin of it, follows its weights with `decay` a step."""

    network: keras.Layer
    optimizer: Adam
    average: keras.Layer | None = None
    decay: float = 0.99


class MovingAverage:
    """A statistic's moving average over the steps, one for all replicas. The first observation starts it."""

    def __init__(self, shape: tuple[int, ...], decay: float) -> None:
        self.decay = decay
        self.value = tf.Variable(tf.zeros(shape), trainable=False)
        self.started = tf.Variable(0.0, trainable=False)

    def including(self, observed: Tensor) -> Tensor:
        """What the average becomes with one more observation."""
        keep = self.decay * self.started
        return keep * self.value + (1 - keep) * observed

    def observe(self, observed: Tensor) -> None:
        self.value.assign(self.including(observed))
        self.started.assign(1.0)


class Losses(NamedTuple):
    """One replica's results for one batch."""

    totals: dict[str, Tensor]
    """What each update descends, by the update's name."""
    terms: dict[str, Tensor]
    """The unweighted terms, for the log."""
    observed: dict[str, Tensor]
    """This batch's value for each moving average, by the average's name."""


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    """Measured on the held-out slice of train."""
    score: float
    """Lower is better; it chooses the best checkpoint."""
    sheet: np.ndarray = field(repr=False)
    """The same samples each time, as one RGB picture."""


class Task(Protocol):
    sampler: Sampler
    updates: dict[str, Update]
    averages: dict[str, MovingAverage]
    facts: dict[str, int]
    """Counts about the data, such as photos used and left out, for the report."""

    def losses(self, batch: Batch, step: Tensor, random: Randomness) -> Losses:
        """A pure function of the batch, the step, the variables and `random`, with fixed shapes."""

    def evaluate(self) -> Evaluation:
        """Changes no variable."""

    def export(self, run: Run) -> None:
        """Write the model of the run's best checkpoint into its folder."""
