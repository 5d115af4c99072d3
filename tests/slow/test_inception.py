import json
from pathlib import Path

import keras
import numpy as np
import pytest
import skimage.data

from editcore.metrics.imagenet import imagenet_classes, preference
from editcore.metrics.inception import Inception, prepare

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/metrics.json").read_text())["inception"]
RAM, BIGHORN, SORREL, TABBY, TIGER_CAT = 348, 349, 339, 281, 282


@pytest.fixture(scope="module")
def inception():
    """Built under mixed precision, which it must ignore."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        return Inception()
    finally:
        keras.config.set_dtype_policy(policy)


@pytest.fixture(scope="module")
def images():
    noise = np.random.default_rng(0).integers(0, 256, (299, 299, 3), dtype=np.uint8)
    return [noise, skimage.data.chelsea(), skimage.data.astronaut()]


@pytest.fixture(scope="module")
def description(inception, images):
    return inception.extract(images)


def test_images_of_differing_sizes_agree_with_timm(description):
    np.testing.assert_allclose(description.features[:, ::32], REFERENCE["features"], atol=1e-3)
    np.testing.assert_allclose(description.logits[:, ::20], REFERENCE["logits"], atol=1e-3)


def test_the_network_is_frozen_and_float32_whatever_the_policy(inception):
    assert not inception.network.trainable_variables
    assert {layer.compute_dtype for layer in inception.network.layers[1:]} == {"float32"}
    assert inception.network.compute_dtype == "float32"


def test_features_are_independent_of_batch_size_and_need_one_trace(inception, images, description):
    streamed = inception.extract(iter(images), batch_size=2)
    np.testing.assert_allclose(streamed.features, description.features, atol=1e-4)
    assert inception._forward.experimental_get_tracing_count() == 1


def test_no_images_give_no_rows(inception):
    description = inception.extract([])
    assert (description.features.shape, description.logits.shape) == ((0, 2048), (0, 1000))


def test_resizing_is_anti_aliased_and_not_rounded():
    stripes = np.zeros((897, 897, 3), np.uint8)
    stripes[:, ::2] = 255
    levels = (prepare(stripes)[:, 2:-2] + 1) * 127.5
    assert np.abs(levels - 127.5).max() < 5
    assert np.abs(levels - levels.round()).max() > 0.01


@pytest.mark.parametrize("image", [np.zeros((8, 8, 3), np.float32), np.zeros((8, 8), np.uint8)])
def test_an_image_that_is_not_rgb_uint8_is_refused(image):
    with pytest.raises(ValueError, match="Expected a uint8 image"):
        prepare(image)


def test_a_photo_of_a_cat_is_taken_for_a_cat(description):
    cat = description.logits[1:2]
    assert (preference(cat, "cat", "dog"), preference(cat, "dog", "cat")) == (1, 0)


def test_class_names_ignore_case_and_take_either_spelling():
    assert imagenet_classes("Sheep") == (RAM, BIGHORN)
    assert imagenet_classes("aeroplane") == imagenet_classes("airplane") != ()
    assert not set(imagenet_classes("teddy_bear")) & set(imagenet_classes("bear"))
    assert imagenet_classes("giraffe") == ()


@pytest.mark.parametrize(
    ("probabilities", "source", "expected"),
    [
        ({RAM: 0.3, BIGHORN: 0.3, SORREL: 0.4}, "giraffe", 1),
        ({RAM: 0.2, BIGHORN: 0.2, SORREL: 0.6}, "giraffe", 0),
        ({RAM: 0.4, TABBY: 0.3, TIGER_CAT: 0.3}, "giraffe", 1),
        ({RAM: 0.4, TABBY: 0.3, TIGER_CAT: 0.3}, "cat", 0),
    ],
)
def test_the_summed_target_must_beat_each_other_class_and_the_summed_source(probabilities, source, expected):
    logits = np.full((1, 1000), -50.0)
    logits[0, list(probabilities)] = np.log(list(probabilities.values()))
    assert preference(logits, "sheep", source) == expected


def test_there_is_no_preference_for_a_class_that_imagenet_lacks():
    assert preference(np.zeros((2, 1000)), "giraffe", "sheep") is None
