"""Deep GrabCut at work on a photo."""

from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import Window, cut, longer_side, resized
from editcore.backbones import Dino
from editcore.layers import signed
from editcore.shipping import load_network
from instamask.grabcut.config import GrabCutConfig
from instamask.grabcut.network import GrabCutHead

_ENLARGEMENT = 2.0  # a box goes to the smallest input size that enlarges it this much, or else to the largest


class Segmenter:
    def __init__(self, weights: Path) -> None:
        self._head, self._config = load_network(weights, GrabCutConfig, GrabCutHead)
        self._dino = Dino(self._config.blocks)
        self._traced = tf.function(self._probabilities, autograph=False)

    def __call__(self, photo: np.ndarray, box: Window) -> np.ndarray:
        """The boolean mask of the pixels inside `box`."""
        x0, y0, x1, y1 = box
        across, down = round(self._config.margin * (x1 - x0)), round(self._config.margin * (y1 - y0))
        crop = cut(photo, (x0 - across, y0 - down, x1 + across, y1 + down))
        size = self._size_for(box)
        coarse = self._traced(resized(crop, size, size)).numpy()
        fine = cv2.resize(coarse, crop.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        return fine[down : down + y1 - y0, across : across + x1 - x0] > self._config.threshold

    def _size_for(self, box: Window) -> int:
        wanted = _ENLARGEMENT * longer_side(box)
        return min((size for size in self._config.sizes if size >= wanted), default=max(self._config.sizes))

    def _probabilities(self, crop: Tensor) -> Tensor:
        image = signed(crop[None])
        return tf.sigmoid(self._head(image, self._dino(image)))[0, ..., 0]
