"""What a task gives the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.sampling import Sampler
from editcore.checkpoint import load_variables, named_variables, save_variables
from editcore.config import Adam, RunConfig
from editcore.nn.randomness import StatelessRng
from editcore.run import Run

Batch = dict[str, Tensor]
Due = tuple[str, ...]
"""The names of the updates that a step applies."""


@dataclass(frozen=True)
class Update:
    """A network that descends one loss. `ema`, a twin of it, holds the exponential moving average of its weights."""

    network: keras.Layer
    optimizer: Adam
    ema: keras.Layer | None = None
    ema_decay: float = 0.99
    due: Callable[[int], bool] = lambda step: True
    """Whether it is applied at a step. Networks that train in alternation say so here."""


class MovingAverage:
    """A statistic's EMA over the steps, one for all replicas. The first observation starts it."""

    def __init__(self, shape: tuple[int, ...], decay: float) -> None:
        self.decay = decay
        self.value = tf.Variable(tf.zeros(shape), trainable=False)
        self.started = tf.Variable(0.0, trainable=False)

    def including(self, observed: Tensor) -> Tensor:
        """What the average becomes with one more observation."""
        keep = self.decay * self.started
        return keep * self.value + (1 - keep) * observed

    def observe(self, observed: Tensor, strategy: tf.distribute.Strategy) -> None:
        """Take in what each replica observed."""
        self.value.assign(self.including(strategy.reduce("MEAN", observed, None)))
        self.started.assign(1.0)


class Buffer:
    """The last global batch of something, which every replica can read whole. It starts as zeros."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.value = tf.Variable(tf.zeros(shape), trainable=False)

    def observe(self, observed: Tensor, strategy: tf.distribute.Strategy) -> None:
        self.value.assign(strategy.gather(observed, axis=0))


Memory = MovingAverage | Buffer
"""State that a task carries from step to step besides its weights. Checkpoints hold it under its name."""


class Losses(NamedTuple):
    """One replica's results for one batch."""

    totals: dict[str, Tensor]
    """What each update descends, by the update's name."""
    terms: dict[str, Tensor]
    """The unweighted terms, for the log."""
    observed: dict[str, Tensor]
    """This batch's value for each memory, by the memory's name."""


class ExampleEdit(NamedTuple):
    """For the report: two RGB pictures, and a mask of what was to be edited."""

    caption: str
    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    """Measured on the held-out slice of train."""
    score: float
    """Lower is better; it chooses the best checkpoint."""
    sheet: np.ndarray = field(repr=False)
    """The same samples each time, as one RGB picture."""
    edits: Sequence[ExampleEdit] = field(default=(), repr=False)
    verdict: str = ""
    """In plain words, how far the model can be trusted."""
    sheet_rows: Sequence[str] = ()
    """What each row of the sheet shows."""
    scored_by: Sequence[str] = ()
    """The metrics, all of one kind, whose mean the score follows. The report quotes that mean."""


class Task(Protocol):
    sampler: Sampler
    updates: dict[str, Update]
    memories: dict[str, Memory]
    data_stats: dict[str, int]
    """Counts about the data, such as photos used and left out, for the report."""

    def begin(self, run: Run) -> None:
        """Store in the run's folder whatever else than its checkpoints a later command needs."""
        return

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        """A pure function of the batch, the step, the variables and `random`, with fixed shapes.

        It is traced once for each set of updates that are `due` together, and need give only their totals.
        """

    def evaluate(self) -> Evaluation:
        """Changes no variable."""

    def export(self, run: Run) -> None:
        """Write the model of the run's best checkpoint into its folder."""


def export_network[Config: RunConfig](
    run: Run, name: str, kind: type[Config], build: Callable[[Config], keras.Layer], checkpoint: str = "best"
) -> None:
    """Write a checkpoint's EMA of the update `name` in float16, with its config. Paths keep only their names."""
    config = run.config(kind)
    network = build(config)
    load_variables(run.checkpoint(checkpoint), named_variables(network, f"{name}_average"))
    portable = config.with_paths(lambda path: Path(path).name)
    metadata = {"task": config.task, "config": portable.model_dump_json()}
    save_variables(run.weights_file, named_variables(network), metadata, "float16")
