"""The in-painter's losses."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.layers import rescaled


def perceptual_distance(
    first: Sequence[Tensor], second: Sequence[Tensor], weights: Sequence[np.ndarray] | None = None
) -> Tensor:
    """LPIPS's form: squared distance of unit-length features, summed over the layers. `weights` are by channel."""

    def unit(features: Tensor) -> Tensor:
        return tf.math.l2_normalize(tf.cast(features, tf.float32), axis=-1, epsilon=1e-4)

    gaps = [tf.square(unit(a) - unit(b)) for a, b in zip(first, second, strict=True)]
    if weights is not None:
        gaps = [gap * weight for gap, weight in zip(gaps, weights, strict=True)]
    return tf.add_n([tf.reduce_mean(tf.reduce_sum(gap, axis=-1)) for gap in gaps])


def hole_error(scores: Tensor, hole: Tensor, target: float) -> Tensor:
    """Mean squared distance of a map of scores from `target`, each cell counted by how much of it is hole."""
    weight = rescaled(hole, scores.shape[1])
    return tf.reduce_sum(weight * tf.square(scores - target)) / tf.maximum(tf.reduce_sum(weight), 1.0)


def local_critic_loss(real_scores: Tensor, filled_scores: Tensor, hole: Tensor) -> Tensor:
    """Least squares in which only the filled cells count as fake (Shetty et al., eq. 7)."""
    return tf.reduce_mean(tf.square(real_scores - 1)) + hole_error(filled_scores, hole, -1.0)


def balanced(pulls: Sequence[Sequence[Tensor]], share: Tensor | float) -> Tensor:
    """The sum of several losses' gradients on the picture, each given beside its gradient on the last layer's kernel.

    Every loss but the first is scaled to move that kernel `share` as much as the first does (Esser et al., 2021).
    """
    (leader, leader_on_kernel), *followers = pulls
    wanted = share * tf.norm(leader_on_kernel)
    return leader + tf.add_n([pull * wanted / (tf.norm(on_kernel) + 1e-6) for pull, on_kernel in followers])
