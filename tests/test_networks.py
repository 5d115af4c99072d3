import keras
import numpy as np
import pytest
import tensorflow as tf

from editcore.devices import Devices
from editcore.randomness import Randomness
from editcore.weights import named_variables
from instamask.config import DiscriminatorConfig, GeneratorConfig, LossWeights
from instamask.networks import Discriminator, Generator
from instamask.objective import Objective


def conv(kernel, inputs, outputs):
    return kernel * kernel * inputs * outputs + outputs


def test_the_config_expresses_the_papers_generator():
    """Supplementary tables 1 to 3."""
    generator = Generator(
        GeneratorConfig(
            image_encoder=(64, 128, 256),
            mask_encoder=(64, 128, 256),
            stem_kernel=7,
            stem_stride=1,
            encoder_blocks=9,
            trunk_dilations=(),
            image_decoder=(128, 64),
            mask_decoder=(128, 64),
            upsampling="transposed",
            output_kernel=7,
            reflect=True,
            slope=0,
            affine=False,
        )
    )
    shared = conv(3, 64, 128) + conv(3, 128, 256) + 18 * conv(3, 256, 256) + conv(3, 512, 128) + conv(3, 128, 64)
    assert generator.count_params() == sum(
        shared + conv(7, channels, 64) + conv(7, 64, channels) for channels in (3, 1)
    )
    assert [part.shape for part in generator(tf.zeros([2, 20, 20, 3]), tf.zeros([2, 20, 20, 1]))] == [
        (2, 20, 20, 3),
        (2, 20, 20, 1),
    ]


def test_the_config_expresses_the_papers_discriminator():
    """Supplementary tables 4 and 5, at three scales."""
    widths = (64, 128, 256)
    config = DiscriminatorConfig(
        scales=(1, 2, 4),
        image_encoder=widths,
        mask_encoder=widths,
        head_width=512,
        head_kernel=4,
        affine=False,
        dino_blocks=(),
    )
    encoders = sum(conv(4, channels, 64) + conv(4, 64, 128) + conv(4, 128, 256) for channels in (3, 1))
    assert Discriminator(config).count_params() == 3 * (encoders + conv(4, 512, 512) + conv(4, 512, 1))


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    return {key: tf.constant(rng.integers(0, 256, (2, 2, 32, 32, 7), np.uint8)) for key in ("source", "partner")}


def test_every_loss_is_weighted_into_the_total_and_reaches_the_generators(tiny, batch):
    keras.utils.set_random_seed(0)
    config = tiny["translate"].changed({"loss.cycle": 3})
    objective = Objective(config)
    with tf.GradientTape(persistent=True) as tape:
        losses = objective(batch, tf.constant(0), Randomness(0))
    assert set(losses.terms) == {*LossWeights.model_fields, "discriminators"}
    expected = sum(weight * float(losses.terms[name]) for name, weight in config.loss)
    assert float(losses.totals["generators"]) == pytest.approx(expected, rel=1e-5)
    for name in LossWeights.model_fields:
        stems = [generator.mask_encoder[0].conv.kernel for generator in objective.generators.of]
        assert all(tf.norm(gradient) > 0 for gradient in tape.gradient(losses.terms[name], stems)), name


def test_polishing_changes_what_the_discriminator_sees_and_nothing_else(tiny, batch):
    objective, end = Objective(tiny["translate"]), tiny["translate"].schedule_steps
    before, during = (objective(batch, tf.constant(step), Randomness(0)).terms for step in (end - 1, end))
    judged = {"gan", "dino_gan", "discriminators", "feature_matching", "dino_matching", "partner_features"}
    assert {name for name in before if float(before[name]) != float(during[name])} == judged


def test_bfloat16_under_xla_gives_nearly_the_float32_losses(tiny, batch):
    totals = []
    for precision in ("float32", "bfloat16"):
        keras.utils.set_random_seed(0)
        with Devices(tf.distribute.get_strategy(), precision, xla=False).building():
            objective = Objective(tiny["translate"].changed({"discriminator.augmentation": 0}))

        def total(batch, objective=objective):
            return objective(batch, tf.constant(0), Randomness(0)).totals["generators"]

        totals.append(float(tf.function(total, jit_compile=precision == "bfloat16", autograph=False)(batch)))
    assert totals[0] != totals[1] == pytest.approx(totals[0], rel=0.02)


def test_every_weight_has_a_name_that_follows_from_the_structure():
    generator = Generator(GeneratorConfig())
    names = named_variables(generator)
    assert {id(variable) for variable in names.values()} == {id(variable) for variable in generator.weights}
    assert {"image_encoder.0.conv.kernel", "trunk.2.second.norm.scale"} <= set(names)
