"""A perceptual distance of LPIPS's form (Zhang et al., 2018) on VGG-16. It is LPIPS only with calibrated weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_prep.geometry import resized
from editcore.backbones import Vgg
from editcore.inpaint.losses import perceptual_distance
from editcore.layers import signed
from editcore.weights import load_variables

_WIDTHS = (64, 128, 256, 512, 512)


class Perceptual:
    """Photos are stretched to `size`. `calibration` holds the tensors of LPIPS's `vgg.pth`, under their names."""

    def __init__(self, size: int, calibration: Path | None = None) -> None:
        self.size, self.name, weights = size, "lpips" if calibration else "perceptual", None
        if calibration:
            stored = {f"lin{n}.model.1.weight": tf.Variable(tf.zeros([1, c, 1, 1])) for n, c in enumerate(_WIDTHS)}
            load_variables(calibration, stored)
            weights = [variable.numpy().ravel() for variable in stored.values()]
        vgg = Vgg(stages=5)
        self._features = tf.function(lambda image: vgg(signed(image[None])), autograph=False)
        self._distance = tf.function(lambda a, b: perceptual_distance(a, b, weights), autograph=False)

    def to(self, original: np.ndarray) -> Callable[[np.ndarray], float]:
        """The distance from one photo, which is described only once."""
        features = self._describe(original)
        return lambda other: float(self._distance(features, self._describe(other)))

    def _describe(self, photo: np.ndarray) -> list[tf.Tensor]:
        return self._features(resized(photo, self.size, self.size))
