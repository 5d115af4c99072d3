"""The judge's head on frozen ResNet-18, and the judge at work."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import resize_area
from editcore.checkpoint import load_network
from editcore.imageops.pixels import normalize
from editcore.nn.backbones import ResNet
from editcore.nn.layers import Block
from objrm.evaluation.judge.config import JudgeConfig


class JudgeHead(Block):
    """Scores each cell of the map, and pools them by a soft maximum, so that one small object is enough."""

    def __init__(self, config: JudgeConfig) -> None:
        super().__init__()
        self.hidden, self.score = keras.layers.Dense(config.width), keras.layers.Dense(len(config.classes))
        self(tf.zeros([1, 1, 1, ResNet.WIDTH]))

    def call(self, features: Tensor) -> Tensor:
        scores = tf.cast(self.score(tf.nn.relu(self.hidden(tf.sqrt(features)))), tf.float32)
        return tf.reduce_logsumexp(scores, axis=[1, 2]) - np.log(features.shape[1] * features.shape[2])


class Judge:
    def __init__(self, weights: Path) -> None:
        head, self.config = load_network(weights, JudgeConfig, JudgeHead)
        backbone = ResNet()
        self._logits = tf.function(lambda image: head(backbone(normalize(image[None]))[-1])[0], autograph=False)

    def __call__(self, photo: np.ndarray) -> np.ndarray:
        """A logit for each of its classes; above 0 means that the photo shows it."""
        return self._logits(resize_area(photo, self.config.size, self.config.size)).numpy()
