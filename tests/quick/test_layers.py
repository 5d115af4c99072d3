import json
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from editbase.errors import UserError
from editcore.imageops.resize import resize_bilinear
from editcore.nn.backbones import Dino, ResNet, Vgg
from editcore.nn.graphs import InferenceFunction
from editcore.nn.kernels import conv2d, use_kernels
from editcore.nn.layers import Conv, InstanceNorm, TransposedConv, UpConv, gelu, in_sequence
from editcore.nn.lite import LiteFunction
from editcore.nn.pretrained import pretrained_weights
from editcore.nn.randomness import StatelessRng
from editcore.nn.winograd import winograd, winograd_pays
from editcore.training.devices import best_precision
from instamask.training.augment import DiffAugment

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "backbones.json").read_text())


def noise(*shape, seed=0):
    return tf.constant(np.random.default_rng(seed).uniform(-1, 1, shape), tf.float32)


def plain(x, kernel, stride, dilation, padding):
    if padding == "MIRROR":
        rim = [dilation * (len(kernel) - 1) // 2, dilation * len(kernel) // 2]
        x, padding = tf.pad(x, [(0, 0), rim, rim, (0, 0)], "REFLECT"), "VALID"
    return tf.nn.conv2d(x, kernel, stride, padding, dilations=dilation)


def with_gradients(convolution, x, kernel):
    with tf.GradientTape() as tape:
        tape.watch([x, kernel])
        y = convolution(x, kernel)
    parts = y, *tape.gradient(y, [x, kernel], tf.cast(noise(*y.shape, seed=1), y.dtype))
    return [tf.cast(tf.convert_to_tensor(part), tf.float32) for part in parts]


@given(
    st.integers(7, 12),
    st.integers(7, 12),
    st.integers(1, 4),
    st.sampled_from([(1, 1), (2, 1), (1, 2)]),
    st.sampled_from(["SAME", "VALID", "MIRROR"]),
)
def test_one_image_is_convolved_as_tensorflow_would(height, width, side, steps, padding):
    x, kernel, (stride, dilation) = noise(1, height, width, 2), noise(side, side, 2, 3), steps
    expected = plain(x, kernel, stride, dilation, padding)
    for choice in ("tuned", "portable", "plain"):
        with use_kernels(choice):
            np.testing.assert_allclose(conv2d(x, kernel, stride, dilation, padding), expected, atol=1e-5)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_map_smaller_than_the_kernel_is_convolved_as_tensorflow_would(stride):
    x, kernel = noise(2, 2, 3, 2), noise(4, 4, 2, 3)
    np.testing.assert_allclose(conv2d(x, kernel, stride), tf.nn.conv2d(x, kernel, stride, "SAME"), atol=1e-5)


@given(st.integers(5, 13), st.integers(5, 13), st.integers(3, 5), st.sampled_from(["SAME", "VALID", "MIRROR"]))
def test_winograds_convolution_and_its_gradients_are_the_plain_ones(height, width, side, padding):
    x, kernel = noise(2, height, width, 3), noise(side, side, 3, 4)
    ours = partial(winograd, rim=0 if padding == "VALID" else side - 1, mirror=padding == "MIRROR")
    found, expected = (with_gradients(way, x, kernel) for way in (ours, lambda *both: plain(*both, 1, 1, padding)))
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=3e-4)


def test_wide_float32_convolutions_take_winograds_way_and_come_out_the_same():
    x, kernel = noise(2, 16, 16, 64), noise(3, 3, 64, 64) / 24
    assert winograd_pays(x, kernel) and not winograd_pays(tf.cast(x, tf.float16), kernel)
    for dilation in (1, 2):
        expected = tf.nn.conv2d(x, kernel, 1, "SAME", dilations=dilation)
        np.testing.assert_allclose(conv2d(x, kernel, dilation=dilation), expected, atol=1e-5)


@pytest.mark.skipif(best_precision([]) != "bfloat16", reason="other processors also sum in bfloat16")
@pytest.mark.parametrize("padding", ["SAME", "VALID", "MIRROR"])
@pytest.mark.parametrize(("size", "dilation"), [(12, 1), (11, 2)])
def test_winograd_in_bfloat16_and_its_gradients_are_right_to_the_last_place(size, dilation, padding):
    """One unit of that place is up to 2 ** -7."""
    x, kernel = tf.cast(noise(2, size, size, 128), tf.bfloat16), tf.cast(noise(3, 3, 128, 128), tf.bfloat16)
    found = with_gradients(lambda *both: conv2d(*both, 1, dilation, padding), x, kernel)
    exact = (tf.cast(part, tf.float32) for part in (x, kernel))
    expected = with_gradients(lambda *both: plain(*both, 1, dilation, padding), *exact)
    for got, wanted in zip(found, expected, strict=True):
        assert np.linalg.norm(got - wanted) < 2**-7 * np.linalg.norm(wanted)


@pytest.mark.parametrize("make", [lambda: Conv(4), lambda: UpConv(4), lambda: TransposedConv(4, 3)])
def test_a_convolution_does_not_depend_on_the_batch(make):
    layer, x = make(), noise(2, 7, 6, 3)
    np.testing.assert_allclose(layer(x[:1]), layer(x)[:1], atol=1e-5)


def test_up_conv_is_doubling_then_convolution():
    layer, x = UpConv(4), noise(2, 5, 6, 3)
    result = layer(x)
    np.testing.assert_allclose(
        result, tf.nn.conv2d(tf.repeat(tf.repeat(x, 2, 1), 2, 2), layer.kernel, 1, "SAME"), atol=1e-5
    )


def test_instance_norm_and_its_gradient_match_automatic_differentiation():
    layer, x, upstream = InstanceNorm(3), 3 * noise(2, 4, 5, 3) + 1, noise(2, 4, 5, 3, seed=1)
    layer.set_weights([noise(3, seed=2), noise(3, seed=3)])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
        ours, written = layer(x), (x - mean) / tf.sqrt(variance + 1e-5) * layer.scale + layer.shift
    np.testing.assert_allclose(ours, written, atol=1e-5)
    for got, expected in zip(*(tape.gradient(y, [x, *layer.weights], upstream) for y in (ours, written)), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("channels", [2, 20])
@pytest.mark.parametrize("size", [5, 24])
def test_rescaling_is_anti_aliased_bilinear(size, channels):
    x = noise(2, 16, 16, channels)
    np.testing.assert_allclose(resize_bilinear(x, size), tf.image.resize(x, [size, size], antialias=True), atol=1e-5)


def test_gelu_is_tensorflows():
    x = 6 * noise(200)
    np.testing.assert_allclose(gelu(x), tf.nn.gelu(x), atol=2e-6)


def test_augmentation_moves_masks_with_their_images():
    masks = tf.sign(noise(4, 16, 16, 1))
    images, moved = DiffAugment(StatelessRng(0), 4, 16, 1.0)(tf.tile(masks, [1, 1, 1, 3]), masks)
    assert np.abs(moved - masks).mean() > 0.1
    assert (
        np.std(images - moved, axis=(1, 2, 3)).max() < 1e-5
    )  # grey images differ from their masks by brightness alone


def test_augmentation_of_strength_zero_changes_nothing():
    images, masks = noise(2, 8, 8, 3), noise(2, 8, 8, 1)
    np.testing.assert_allclose(
        tf.concat(DiffAugment(StatelessRng(0), 2, 8, 0.0)(images, masks), -1), tf.concat([images, masks], -1), atol=1e-5
    )


def test_random_numbers_follow_from_seed_step_replica_and_order():
    random = StatelessRng(1, 2, 3)
    first, second = float(random.uniform([])), float(random.uniform([]))
    others = [float(StatelessRng(*key).uniform([])) for key in ((0, 2, 3), (1, 3, 3), (1, 2, 4), (1, 3, 2))]
    assert first == float(StatelessRng(1, 2, 3).uniform([]))
    assert len({first, second, *others}) == 6


def test_dino_agrees_with_transformers():
    dino = Dino((6, 12))
    for size in (112, 224):
        for block, maps in zip((6, 12), dino(noise(1, size, size, 3)), strict=True):
            np.testing.assert_allclose(
                maps.numpy().reshape(-1, 384)[::13, ::48], REFERENCE[f"dino/{size}/{block}"], atol=1e-3
            )


def test_editing_gets_nearly_the_same_features_from_int8_and_an_export_the_very_same():
    photos = np.stack([skimage.data.astronaut()[:224, 100:324], skimage.data.coffee()[:224, 200:424]])
    images, editing = tf.constant(photos / 127.5 - 1, tf.float32), Dino((1, 2), shared=True)
    exact = Dino((1, 2))(images)
    for quantized, maps in zip(editing(images), exact, strict=True):
        assert 1e-4 < np.linalg.norm(quantized - maps) / np.linalg.norm(maps) < 0.1
    with use_kernels("portable"):
        np.testing.assert_allclose(editing(images), exact, atol=1e-3)


def test_a_lite_function_is_converted_once_takes_any_length_and_needs_no_cache(monkeypatch, tmp_path):
    def doubled(x):
        traces.append(x)
        return [2 * x, x + 1]

    traces, x = [], np.arange(6, dtype=np.float32)
    for _ in range(2):
        function = LiteFunction(doubled, [None], b"doubled")
        np.testing.assert_array_equal(function(x), [2 * x, x + 1])
        np.testing.assert_array_equal(function(x[:2]), [[0, 2], [1, 2]])
    assert len(traces) == 1
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCENEEDIT_CACHE", str(tmp_path / "file"))
    np.testing.assert_array_equal(LiteFunction(doubled, [None], b"doubled")(x)[0], 2 * x)


def test_vgg_agrees_with_timm():
    for stage, maps in enumerate(Vgg(4)(noise(1, 64, 64, 3))):
        np.testing.assert_allclose(maps[0, ::7, ::7, ::32], REFERENCE[f"vgg/{stage}"], atol=1e-3)


def test_resnet_agrees_with_timm():
    for stage, maps in enumerate(ResNet()(noise(1, 96, 96, 3))):
        corners = maps[0, :: maps.shape[1] - 1, :: maps.shape[1] - 1, ::8]
        np.testing.assert_allclose(corners, REFERENCE[f"resnet/{stage}"], atol=1e-3)


def test_missing_pretrained_weights_are_an_error_and_never_random(monkeypatch, tmp_path):
    monkeypatch.setenv("SCENEEDIT_PRETRAINED", str(tmp_path))
    with pytest.raises(UserError, match=r"dinov2-small/model\.safetensors does not exist"):
        pretrained_weights(Dino.REPOSITORY)


@pytest.mark.parametrize("choice", ["portable", "plain"])
def test_only_the_tuned_kernels_depart_from_conv2d(choice):
    layers, x = [Conv(64), Conv(64, dilation_rate=2), UpConv(4)], noise(1, 32, 32, 64)
    function = InferenceFunction(partial(in_sequence, layers), [tf.TensorSpec(x.shape)])

    def operations():
        return Counter(operation.type for operation in function.traced.get_concrete_function().graph.get_operations())

    tuned, expected = operations(), function(x)
    with use_kernels(choice):
        np.testing.assert_allclose(function(x), expected, atol=1e-4)
        assert operations()["Conv2D"] == 2
        tricks = {"GatherV2", "SpaceToBatchND", "Conv3DBackpropInputV2"}
        assert tricks <= tuned.keys() and tricks.isdisjoint(operations())
