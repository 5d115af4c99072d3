"""How close an edit stays to its photo."""

from collections.abc import Callable

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from editcore.metrics.perceptual import Perceptual


def fidelity_to(photo: np.ndarray, perceptual: Perceptual) -> Callable[[np.ndarray], dict[str, float]]:
    """Gives an edit's PSNR, SSIM and perceptual distance, over the whole photo. The edit must differ from it."""
    distance = perceptual.to(photo)
    return lambda edit: {
        "psnr": float(peak_signal_noise_ratio(photo, edit)),
        "ssim": float(structural_similarity(photo, edit, channel_axis=-1)),
        perceptual.name: distance(edit),
    }
