"""A task that fits a line, for tests of the loop itself."""

import keras
import numpy as np
import tensorflow as tf

from editcore.config import Adam, RunConfig
from editcore.training.task import Evaluation, Losses, Task, Update


class LineConfig(RunConfig):
    task: str = "line"


class Line(Task):
    def __init__(self, scores=(), poison_at=-1):
        self.net, self.ema = keras.layers.Dense(1), keras.layers.Dense(1)
        for layer in (self.net, self.ema):
            layer.build((None, 1))
        self.updates = {"line": Update(self.net, Adam(rate=0.3), self.ema, 0.5)}
        self.memories, self.data_stats = {}, {"<b>photos</b>": 3}
        self.scores, self.poison_at, self.exported = iter(scores), poison_at, False

    def sampler(self, draw):
        return {"x": draw.rng.normal(size=1).astype(np.float32)}

    def losses(self, batch, step, random, due):
        error = tf.reduce_mean(tf.square(tf.cast(self.net(batch["x"]), tf.float32) - 3 * batch["x"]))
        return Losses({"line": error}, {"error": error, "fragile": tf.where(step == self.poison_at, np.nan, 0.0)}, {})

    def evaluate(self):
        score = next(self.scores, 0.0)
        return Evaluation({"score": score}, score, np.zeros((4, 4, 3), np.uint8))

    def export(self, run):
        self.exported = True


CONFIG = LineConfig(batch_size=2, schedule_steps=60, log_every=2, evaluate_every=4, precision="float32")
