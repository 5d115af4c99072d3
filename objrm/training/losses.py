"""The remover's losses. Equation numbers are Shetty's.

Images are [batch, size, size, 3] in [-1, 1], masks [batch, size, size, 1] in [0, 1], a photo's logits [batch, classes],
and targets class numbers [batch].
"""

from collections.abc import Callable, Sequence

import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.losses import masked_least_squares


def target_logits(logits: Tensor, target: Tensor) -> Tensor:
    """Each photo's logit for its target class; 0 where the target is no class."""
    return tf.reduce_sum(tf.one_hot(target, logits.shape[1]) * logits, axis=1)


def class_loss(logits: Tensor, target: Tensor) -> Tensor:
    """−log(1 − the classifier's probability of the target class) (eq. 2). Photos of no class add nothing."""
    return tf.reduce_mean(tf.reduce_sum(tf.one_hot(target, logits.shape[1]) * tf.nn.softplus(logits), axis=1))


def label_loss(logits: Tensor, labels: Tensor, annotated: Tensor | float = 1.0) -> Tensor:
    """Each photo's cross-entropy, summed over the classes that are `annotated`."""
    return tf.reduce_sum(annotated * tf.nn.sigmoid_cross_entropy_with_logits(labels, logits), axis=1)


def size_loss(mask: Tensor) -> Tensor:
    """Eq. 8's last term, with the mean for the sum, which would overflow. Values up to 0.1 are free."""
    return tf.reduce_mean(tf.exp(tf.reduce_mean(tf.nn.relu(mask - 0.1), axis=[1, 2, 3])))


def wasserstein_loss(prior_scores: Tensor, generated_scores: Tensor) -> Tensor:
    """The shape critic's loss (eq. 4)."""
    return tf.reduce_mean(generated_scores) - tf.reduce_mean(prior_scores)


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor, mix: Tensor) -> Tensor:
    """How far the critic's slope is from 1, at `mix` of the way from each fake to a real (Gulrajani et al., 2017)."""
    between = tf.stop_gradient(fake + mix * (real - fake))
    with tf.GradientTape() as tape:
        tape.watch(between)
        scores = critic(between)
    slopes = tf.sqrt(tf.reduce_sum(tf.square(tape.gradient(scores, between)), axis=[1, 2, 3]) + 1e-12)
    return tf.reduce_mean(tf.square(slopes - 1))


def local_real_fake_loss(scores: Tensor, mask: Tensor) -> Tensor:
    """Eq. 7: cells that a mask touches are fake, and all others real. Untouched photos have empty masks."""
    cell = mask.shape[1] // scores.shape[1]
    fake = tf.cast(tf.nn.max_pool2d(mask, cell, cell, "VALID") > 0.01, tf.float32)
    return masked_least_squares(scores, 1 - fake, 1.0) + masked_least_squares(scores, fake, -1.0)


def global_real_fake_loss(scores: Tensor, mask: Tensor) -> Tensor:
    """Table 4's alternative: a photo has one score, and is fake if any of it was filled."""
    score, filled = tf.reduce_mean(scores, [1, 2], keepdims=True), tf.reduce_max(mask, [1, 2], keepdims=True)
    return local_real_fake_loss(score, filled)


def realism_loss(scores: Tensor) -> Tensor:
    """Eq. 3, in the least-squares form that goes with eq. 7."""
    return tf.reduce_mean(tf.square(scores - 1))


def style_loss(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    """L1 distance of each image's Gram matrices, summed over the layers."""

    def gram(features: Tensor) -> Tensor:
        rows = tf.reshape(tf.cast(features, tf.float32), [features.shape[0], -1, features.shape[3]])
        return tf.matmul(rows, rows, transpose_a=True) / (rows.shape[1] * rows.shape[2])

    return tf.add_n([tf.reduce_mean(tf.abs(gram(a) - gram(b))) for a, b in zip(first, second, strict=True)])


def variation_loss(image: Tensor) -> Tensor:
    """Total variation as the authors compute it: |right + below − 2 × centre| of the summed channels."""
    grey = tf.reduce_sum(image, axis=-1)
    return tf.reduce_mean(tf.abs(grey[:, :-1, 1:] + grey[:, 1:, :-1] - 2 * grey[:, :-1, :-1]))


def pseudo_label_loss(
    logits: Tensor, cams: Tensor, sure: float, unsure: float, annotated: Tensor | float = 1.0
) -> Tensor:
    """Cross-entropy towards pseudo-labels from CAMs [batch, side, side, classes], summed over the classes.

    A patch belongs to its strongest class if that is above `sure`, and then to no other. It does not belong to a class
    below `unsure`. The rest is ignored, as are the classes that are not `annotated`.
    """
    strongest = tf.reduce_max(cams, axis=-1, keepdims=True)
    target = tf.cast((cams > sure) & (cams >= strongest), tf.float32)
    decided = annotated * tf.cast((strongest > sure) | (cams < unsure), tf.float32)
    return tf.reduce_mean(tf.reduce_sum(decided * tf.nn.sigmoid_cross_entropy_with_logits(target, logits), axis=-1))


def mask_loss(logits: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
    """Weighted cross-entropy towards `masks` [batch, side, side, classes], summed over the classes."""
    return tf.reduce_mean(tf.reduce_sum(weights * tf.nn.sigmoid_cross_entropy_with_logits(masks, logits), axis=-1))


def dice_loss(logits: Tensor, masks: Tensor, masked: Tensor) -> Tensor:
    """One less the Dice score of each class that a photo has `masked`, so that each counts alike, whatever its area."""
    predicted = tf.sigmoid(logits)
    scores = (2 * tf.reduce_sum(predicted * masks, [1, 2]) + 0.5) / (tf.reduce_sum(predicted + masks, [1, 2]) + 0.5)
    return tf.reduce_sum(masked * (1 - scores)) / tf.maximum(tf.reduce_sum(masked), 1.0)
