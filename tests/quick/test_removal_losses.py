"""The remover's losses against values worked out by hand, and its priors against their description."""

import math

import numpy as np
import pytest
import tensorflow as tf
from pytest import approx

from editbase.errors import UserError
from editcore.nn.affinity import Affinity
from objrm.config import PRESETS
from objrm.networks import make_backbone, make_classifier, make_inpaint_network, make_masker
from objrm.networks.critics import RealismCritic, ShapeCritic
from objrm.networks.fast import DinoClassifier
from objrm.training import losses
from objrm.training.samples import PascalPrior, box_prior, random_boxes


def maps(*rows):
    """One single-channel map."""
    return tf.constant(rows, tf.float32)[None, ..., None]


def test_the_class_loss_reads_only_the_target_and_nothing_for_no_class():
    logits = tf.constant([[math.log(3), 9.0], [9.0, 9.0]])
    assert float(losses.class_loss(logits, [0, 2])) == approx(-math.log(1 - 0.75) / 2)


def test_the_size_loss_is_the_exponential_of_the_mean_above_a_tenth():
    assert float(losses.size_loss(maps([1, 0.05], [0.3, 0]))) == approx(math.exp((0.9 + 0.2) / 4))


def test_the_shape_critic_is_to_score_the_prior_high_with_a_slope_of_one():
    assert float(losses.wasserstein_loss([3.0, 5.0], [1.0, 0.0])) == -3.5

    def critic(x):  # its gradient is x
        return tf.reduce_sum(x**2 / 2, axis=[1, 2, 3])

    assert float(losses.gradient_penalty(critic, maps([12, 16]), maps([0, 0]), 0.25)) == approx((5 - 1) ** 2)


def test_local_labels_make_only_touched_cells_fake_and_global_ones_the_whole_photo():
    scores, mask = maps([1, 0], [3, 2]), tf.pad(maps([1]), [[0, 0], [3, 0], [3, 0], [0, 0]])
    assert float(losses.local_real_fake_loss(scores, mask)) == approx((0 + 1 + 4) / 3 + 9)
    assert float(losses.global_real_fake_loss(scores, mask)) == approx((1.5 + 1) ** 2)
    assert float(losses.local_real_fake_loss(scores, 0 * mask)) == approx((0 + 1 + 4 + 1) / 4)
    assert float(losses.realism_loss(scores)) == approx((0 + 1 + 4 + 1) / 4)


def test_style_compares_gram_matrices_and_ignores_place():
    features = tf.constant([[[[1.0, 2.0], [3.0, 0.0]]]])  # its Gram matrix is [[10, 2], [2, 4]] / 4
    assert float(losses.style_loss([features], [0 * features])) == approx(18 / 4 / 4)
    assert float(losses.style_loss([features], [features[:, :, ::-1]])) == 0


def test_variation_is_the_authors():
    image = tf.tile(maps([1, 4, 0], [2, 0, 0]), [1, 1, 1, 3])
    assert float(losses.variation_loss(image)) == approx(3 * (abs(4 + 2 - 2) + abs(0 + 0 - 8)) / 2)


def test_class_maps_decide_sure_patches_and_leave_the_rest():
    class_maps = tf.constant([[[[0.9, 0.7], [0.5, 0.1]]]])
    logits = tf.fill(class_maps.shape, math.log(3))
    expected = (-math.log(0.75) - math.log(0.25) + 0 - math.log(0.25)) / 2
    assert float(losses.pseudo_label_loss(logits, class_maps, sure=0.6, unsure=0.3)) == approx(expected)


def test_a_map_spreads_over_alike_patches_only():
    features = tf.reshape(tf.one_hot([0, 0, 1, 1], 384), [1, 2, 2, 384])
    np.testing.assert_allclose(Affinity(features)(maps([1, 0], [0, 0])), maps([0.5, 0.5], [0, 0]), atol=1e-5)


def test_the_classifier_doubts_whatever_looks_like_the_border():
    kinds = np.zeros((1, 5, 5), int)
    kinds[0, 2, 2] = 1
    logits = (
        DinoClassifier(1, background_penalty=6, centring=0.3).patch_logits(tf.one_hot(kinds, 384)).numpy()[0, ..., 0]
    )
    assert logits[2, 2] - logits[1, 1] == approx(6, abs=1e-2) and logits[1, 1] == approx(logits[0, 0])


def test_the_paper_preset_has_the_published_networks():
    config = PRESETS["paper"].changed({"classes": tuple("abcdefghijklmnopqrst")})
    masker, image = make_masker(config), tf.zeros([2, 128, 128, 3])
    realism = RealismCritic(config.inpainter.critic_width, config.critic_start)
    networks = (masker, make_inpaint_network(config), realism, ShapeCritic(20, config.prior_width, config.critic_start))
    assert [round(network.count_params() / 1e6, 1) for network in networks] == [10.2, 32.6, 6.3, 2.8]
    assert make_classifier(config).count_params() == 2 * (9 * 512 * 512 + 2 * 512) + 512 * 20
    assert masker(make_backbone(config, for_masks=True)(image)[-1], image).shape == (2, 32, 32, 21)
    assert make_backbone(config, for_masks=False)(image)[-1].shape == (2, 8, 8, 512)
    assert realism(image).shape == (2, 16, 16, 1)


def test_random_boxes_are_turned_and_never_empty():
    rng = np.random.default_rng(0)
    masks = np.array([random_boxes(rng) for _ in range(200)])
    areas = masks.mean(axis=(1, 2))
    assert areas.min() > 0 and 0.1 < areas.mean() < 0.3
    assert np.mean([len(np.unique(mask.sum(axis=1))) > 9 for mask in masks]) > 0.8  # upright boxes have few row lengths
    assert box_prior(0, rng).shape == (32, 32)


def test_the_pascal_prior_keeps_n_masks_of_each_class(demo):
    prior, rng = PascalPrior(str(demo.root), ("puffball", "longneck"), count=3, seed=0), np.random.default_rng(0)
    drawn = [{prior(number, rng).tobytes() for _ in range(100)} for number in (0, 1)]
    assert [len(masks) for masks in drawn] == [6, 6]  # each as it is and mirrored
    assert np.mean(prior.masks[0]) > np.mean(prior.masks[1])
    assert len(PascalPrior(str(demo.root), ("puffball",), count=0, seed=0).masks[0]) == 11
    with pytest.raises(UserError, match="no masks of cow"):
        PascalPrior(str(demo.root), ("cow",), count=0, seed=0)


def test_the_supervised_losses_by_hand():
    logits, masks = tf.zeros([1, 1, 2, 2]), tf.constant([[[[1.0, 0], [0, 0]]]])
    assert float(losses.mask_loss(logits, masks, tf.constant([1.0, 0]))) == pytest.approx(math.log(2))
    assert float(losses.dice_loss(logits, masks, tf.constant([[1.0, 0]]))) == pytest.approx(1 - 1.5 / 2.5)


def test_a_class_that_a_dataset_lacks_is_no_negative():
    assert float(
        losses.label_loss(tf.constant([[0.0, 9]]), tf.zeros([1, 2]), tf.constant([[1.0, 0]]))[0]
    ) == pytest.approx(math.log(2))
