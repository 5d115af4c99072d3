"""How close an edit stays to its photo: PSNR, SSIM and a perceptual distance."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from data_prep.geometry import resize_area
from editcore.checkpoint import load_variables
from editcore.imageops.pixels import normalize
from editcore.nn.backbones import Vgg
from editcore.nn.losses import perceptual_distance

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
        self._features = tf.function(lambda image: vgg(normalize(image[None])), autograph=False)
        self._distance = tf.function(lambda a, b: perceptual_distance(a, b, weights), autograph=False)

    def to(self, original: np.ndarray) -> Callable[[np.ndarray], float]:
        """The distance from one photo, whose features are extracted only once."""
        features = self._extract(original)
        return lambda other: float(self._distance(features, self._extract(other)))

    def _extract(self, photo: np.ndarray) -> list[tf.Tensor]:
        return self._features(resize_area(photo, self.size, self.size))


def fidelity_to(photo: np.ndarray, perceptual: Perceptual) -> Callable[[np.ndarray], dict[str, float]]:
    """Gives an edit's PSNR, SSIM and perceptual distance, over the whole photo. The edit must differ from it."""
    distance = perceptual.to(photo)
    return lambda edit: {
        "psnr": float(peak_signal_noise_ratio(photo, edit)),
        "ssim": float(structural_similarity(photo, edit, channel_axis=-1)),
        perceptual.name: distance(edit),
    }
