"""Every loss against values worked out by hand."""

import math

import numpy as np
import pytest
import tensorflow as tf
from pytest import approx

from editcore.imageops.pixels import composite
from editcore.inpaint import losses as inpaint
from editcore.nn.losses import perceptual_distance
from editcore.segment.losses import cross_entropy, resolve_void, soft_iou
from instamask.training import losses


def t(*values):
    return tf.constant(values, tf.float32)


def row(*values):
    """A batch of one image, one pixel high, with one channel."""
    return tf.reshape(t(*values), [1, 1, -1, 1])


def test_relativistic_loss():
    real, fake = t(1, 3), t(0, 1)
    assert float(losses.relativistic_loss(real, fake)) == approx(((0.25 + 2.25) / 2 + (1 + 0) / 2) / 2)
    assert float(losses.relativistic_loss(fake, real)) == approx(((9 + 4) / 2 + (2.25 + 12.25) / 2) / 2)


def test_relativistic_loss_sees_only_differences():
    assert float(losses.relativistic_loss(t(8, 8), t(7, 7))) == 0


def test_plain_least_squares():
    discriminator, generator = losses.least_squares_losses(tf.constant([1.0, 3.0]), tf.constant([0.0, -2.0]))
    assert (float(discriminator), float(generator)) == ((2 + 2) / 2, (1 + 9) / 2)


def test_l1_loss():
    assert float(losses.l1_loss(t(1, -1), t(0.5, 1))) == approx(1.25)


def test_context_loss_counts_only_the_shared_background():
    source_mask, output_mask = row(1, -1, 1, -0.1), row(1, 1, -1, -1)
    assert float(losses.context_loss(row(0, 0, 0, 0), row(1, 1, 1, -0.8), source_mask, output_mask)) == approx(0.2)


def test_feature_matching_compares_batch_means_and_sums_layers():
    averages, fakes = [t(1, 1), t(0)], [t([0, 1], [4, 1]), t([1], [3])]
    assert float(losses.feature_matching_loss(averages, fakes)) == approx((1 + 0) / 2 + 4)


def test_smoothed_gap_has_the_averages_value_and_direction():
    gap = tf.Variable([10.0, 10.0])
    with tf.GradientTape() as tape:
        loss = losses.smoothed_gap_loss(gap, t(1, -3))
    assert float(loss) == approx(5)
    np.testing.assert_allclose(tape.gradient(loss, gap), [1, -3])


def test_partner_losses():
    assert float(losses.partner_mask_loss(row(1, 0), row(-1, 1))) == approx(2.5)
    assert float(losses.partner_colour_loss(row(1, 1), row(0.5, -1), row(1, -1))) == approx(0.25)
    assert float(losses.partner_feature_loss([t([3, 4]), t([1, 0])], [t([4, 3]), t([0, 2])])) == approx(1 - 0.96 / 2)


def test_composite_uses_the_mask_as_opacity():
    np.testing.assert_allclose(composite(t(1, 1, 1), t(0, 0, 0), t(0, 0.5, 1)), [0, 0.5, 1])


def test_grabcut_losses_ignore_pixels_of_no_weight():
    target, weight = row(1, 0, 1), row(1, 1, 0)
    assert float(cross_entropy(row(0, 0, -50), target, weight)) == approx(math.log(2))
    assert float(soft_iou(row(0.5, 1, 0), target, weight)) == approx(0.5 / 2)


def test_a_thin_void_band_is_shared_out_and_a_wide_one_ignored():
    target, weight = resolve_void(np.array([[1, 255, 255, 0, *[255] * 7]], np.uint8))
    assert (target[0] // 255).tolist() == [1, 1] + [0] * 9
    assert weight[0].tolist() == [255, 128, 128, 255, 128, 128, 128, 128, 0, 0, 0]


def test_perceptual_distance_is_of_unit_features():
    assert float(perceptual_distance([t([3, 4]), t([1, 0])], [t([8, 6]), t([0, 5])])) == approx(0.08 + 2)


@pytest.mark.parametrize(("hole", "expected"), [([[1, 0], [0, 0]], 1 + 4), ([[0, 0], [0, 0]], 1)])
def test_only_filled_cells_count_as_fake(hole, expected):
    scores, hole = (tf.reshape(t(*values), [1, 2, 2, 1]) for values in ([[1, 9], [9, 9]], hole))
    assert float(inpaint.local_critic_loss(tf.zeros_like(scores), scores, hole)) == approx(expected)


def test_balancing_scales_by_the_pull_on_the_last_kernel():
    np.testing.assert_allclose(
        inpaint.adaptively_weighted([(t(1, 0), t(3, 4)), (t(0, 8), t(20))], 0.5), [1, 1], rtol=1e-5
    )
