import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

from editcore.checkpoint import named_variables
from editcore.nn import backbones
from editcore.nn.backbones import Dino
from editcore.nn.kernels import use_kernels
from editcore.nn.randomness import StatelessRng
from editcore.segment.coseg import config as coseg
from editcore.segment.coseg.networks import AttentionNetwork
from editcore.segment.grabcut import config as grabcut
from editcore.segment.grabcut.networks import EncoderDecoder, box_distance, unpooled
from editcore.training.devices import Devices
from instamask.config import PRESETS, LossWeights
from instamask.networks.config import GeneratorConfig
from instamask.networks.discriminators import Discriminator
from instamask.networks.generators import CycleGan, Generator
from instamask.training.step import TranslationStep


def conv(kernel, inputs, outputs):
    return kernel * kernel * inputs * outputs + outputs


def test_the_papers_generator_has_the_parameters_of_supplementary_tables_1_to_3():
    generator = Generator(PRESETS["paper"].generator)
    shared = conv(3, 64, 128) + conv(3, 128, 256) + 18 * conv(3, 256, 256) + conv(3, 512, 128) + conv(3, 128, 64)
    assert generator.count_params() == sum(shared + conv(7, inputs, 64) + conv(7, 64, inputs) for inputs in (3, 1))
    image, mask = generator(tf.zeros([2, 20, 20, 3]), tf.zeros([2, 20, 20, 1]))
    assert (image.shape, mask.shape) == ((2, 20, 20, 3), (2, 20, 20, 1))


def test_the_papers_discriminator_has_those_of_tables_4_and_5_at_three_scales():
    encoders = sum(conv(4, channels, 64) + conv(4, 64, 128) + conv(4, 128, 256) for channels in (3, 1))
    assert Discriminator(PRESETS["paper"].discriminator).count_params() == 3 * (
        encoders + conv(4, 512, 512) + conv(4, 512, 1)
    )


def test_the_papers_none_has_cyclegans_published_counts():
    config = PRESETS["paper"].changed(PRESETS["paper"].implied({"supervision": "none"}))
    assert CycleGan(config.generator).count_params() == 11_378_179
    assert Discriminator(config.discriminator, "unseen").count_params() == 2_764_737


@pytest.fixture
def blank_vgg(monkeypatch):
    """VGG-16's shapes, without its download."""
    widths = [3, 64, 64, 128, 128, *[256] * 3, *[512] * 6]
    layers = zip(itertools.chain(*backbones._VGG_STAGES), itertools.pairwise(widths), strict=True)
    shapes = {"weight": lambda i, o: (o, i, 3, 3), "bias": lambda i, o: o}
    weights = {
        f"features.{n}.{part}": np.zeros(shape(*pair), np.float32)
        for n, pair in layers
        for part, shape in shapes.items()
    }
    monkeypatch.setattr(backbones, "pretrained_weights", lambda _: weights)
    return 14_714_688


def test_deep_grabcuts_published_network(blank_vgg):
    network = EncoderDecoder(grabcut.PRESETS["paper"])
    decoder = sum(conv(5, *pair) for pair in itertools.pairwise([512, 512, 256, 128, 64, 64, 2]))
    assert network.count_params() == blank_vgg + 9 * 64 + conv(1, 512, 512) + decoder
    assert network(tf.zeros([2, 64, 64, 3]), []).shape == (2, 64, 64, 1)


def test_the_distance_channel_and_unpooling():
    distance = box_distance(12, margin=0.25)[0, ..., 0]  # the box spans pixels 2 to 9
    assert [distance[5, 5], distance[5, 0], distance[0, 0]] == pytest.approx([128 - 3.5, 128 + 1.5, 128 + 1.5 * 2**0.5])
    before = tf.reshape(tf.constant([1.0, 2, 0, 0, 5, 3, 0, 0]), [1, 2, 4, 1])
    assert unpooled(tf.constant([[[[7.0], [9]]]]), before)[0, ..., 0].numpy().tolist() == [[0, 0, 9, 0], [7, 0, 0, 0]]


def test_chens_published_network(blank_vgg):
    network = AttentionNetwork(coseg.PRESETS["paper"])
    attention, blocks = conv(1, 512, 4096) + conv(1, 4096, 512), 4 * (conv(3, 512, 512) + 2 * 512)
    doublings = sum(conv(5, 2 * width, width) + 2 * width for width in (256, 128, 64, 32, 16))
    assert network.count_params() == blank_vgg + attention + blocks + doublings + conv(7, 16, 2)
    assert network(None, tf.zeros([2, 2, 2, 512]), tf.ones([2, 512])).shape == (2, 64, 64, 1)


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    return {key: tf.constant(rng.integers(0, 256, (2, 2, 32, 32, 7), np.uint8)) for key in ("source", "partner")}


def test_every_loss_is_weighted_into_the_total_and_reaches_the_generators(tiny, batch):
    keras.utils.set_random_seed(0)
    config = tiny["translate"].changed({"loss.cycle": 3, "loss.mask_gan": 2})
    objective = TranslationStep(config)
    with tf.GradientTape(persistent=True) as tape:
        losses = objective(batch, StatelessRng(0))
    assert set(losses.terms) == {*LossWeights.model_fields, "discriminators", "generators"}
    expected = sum(weight * float(losses.terms[name]) for name, weight in config.loss)
    assert float(losses.totals["generators"]) == pytest.approx(expected, rel=1e-5)
    for name in LossWeights.model_fields:
        stems = [generator.mask_encoder[0].conv.kernel for generator in objective.generators.of]
        assert all(tf.norm(gradient) > 0 for gradient in tape.gradient(losses.terms[name], stems)), name


def test_a_partners_scenery_teaches_nothing(tiny, batch):
    objective = TranslationStep(tiny["translate"].changed({"loss.identity": 0, "loss.mask_identity": 0}))
    partner = batch["partner"].numpy()
    partner[..., :16, :, 3] = 0

    def totals():
        losses = objective(batch | {"partner": tf.constant(partner)}, StatelessRng(0))
        return [float(total) for total in losses.totals.values()]

    before = totals()
    partner[..., :16, :, :3] = partner[..., 4:] = 255
    assert totals() == pytest.approx(before, rel=1e-6)
    partner[..., 16:, :, :3] = 255
    assert totals() != pytest.approx(before, rel=1e-3)


def test_bfloat16_under_xla_gives_nearly_the_float32_losses(tiny, batch):
    totals = []
    for precision in ("float32", "bfloat16"):
        keras.utils.set_random_seed(0)
        with Devices(tf.distribute.get_strategy(), precision, xla=False).building():
            objective = TranslationStep(tiny["translate"].changed({"discriminator.augmentation": 0}))

        def total(batch, objective=objective):
            with use_kernels("plain"):
                return objective(batch, StatelessRng(0)).totals["generators"]

        totals.append(float(tf.function(total, jit_compile=precision == "bfloat16", autograph=False)(batch)))
    assert totals[0] != totals[1] == pytest.approx(totals[0], rel=0.02)


def test_every_weight_has_a_name_that_follows_from_the_structure():
    generator = Generator(GeneratorConfig())
    names = named_variables(generator)
    assert {id(variable) for variable in names.values()} == {id(variable) for variable in generator.weights}
    assert {"image_encoder.0.conv.kernel", "trunk.2.second.norm.scale"} <= set(names)


def test_xla_compiles_a_gradient_through_dino_for_any_image():
    """Had it taken the image for a constant, a GPU would compile anew at every step."""
    dino, image = Dino([1]), tf.zeros([2, 28, 28, 3])

    @tf.function(jit_compile=True)
    def gradient(image):
        with tf.GradientTape() as tape:
            tape.watch(image)
            (features,) = dino(image)
        return tape.gradient(features, image)

    with use_kernels("plain"):
        assert "%arg0: tensor<2x28x28x3xf32>" in gradient.experimental_get_compiler_ir(image)("stablehlo")
