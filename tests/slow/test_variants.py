"""The models of whole photos, the texture model, and every row of the translator's sweeps."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

import train_tf
from data_prep.geometry import resize_area
from data_prep.images import read_photo
from data_prep.sampling import Draw
from editbase.errors import UserError
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.training.command import make_config
from editcore.training.loop import Trainer
from instamask.config import PRESETS
from instamask.inference.editor import Editor, PhotoEditor
from instamask.inference.translator import Translator
from instamask.networks.generators import dilate_slightly
from instamask.training.samples import PhotoSampler
from instamask.training.step import Scenes, TranslationStep
from instamask.training.task import prepare
from sweep_tf import SWEEPS

NARROW = ["size=32", "generator.encoder_blocks=1", "discriminator.head_width=4"] + [
    f"{network}.{stream}_{part}={widths}"
    for stream in ("image", "mask")
    for network, part, widths in (
        ("generator", "encoder", "4,4,4"),
        ("generator", "decoder", "4,4"),
        ("discriminator", "encoder", "4,4"),
    )
]


def paper(*flags):
    return make_config(train_tf.parse_flags(["--task", "translate", "--preset", "paper", *flags]))


def changed(config, changes):
    return config.changed(config.implied(changes) | changes)


def test_each_row_of_table_3_changes_one_thing_and_the_last_is_the_preset():
    rows = [paper(*flags).flat() for flags in SWEEPS["ablation"].values()]
    steps = [[key for key in after if before[key] != after[key]] for before, after in itertools.pairwise(rows)]
    assert steps[:3] == [["discriminator.relativistic"], ["discriminator.scales"], ["loss.cycle"]]
    assert steps[3:] == [["feature_decay", "loss.feature_matching"], ["feature_decay"]]
    assert rows[-1] == paper().flat()


@pytest.mark.parametrize(
    ("flags", "terms"),
    [
        (SWEEPS["ablation"]["instagan"], "cycle mask_cycle identity mask_identity context"),
        (["--preset", "fast", *SWEEPS["ablation"]["instagan"]], "cycle mask_cycle identity mask_identity context"),
        ([], "mask_cycle identity mask_identity context feature_matching"),
        (
            SWEEPS["variants"]["mask-discriminator"],
            "mask_cycle identity mask_identity context feature_matching mask_gan",
        ),
        (SWEEPS["variants"]["fourth-channel"], "cycle mask_cycle identity mask_identity"),
        (SWEEPS["variants"]["attention"], "cycle"),
        (SWEEPS["supervision"]["none"], "cycle identity"),
        (["--set", "model=texture", "discriminator.dino_blocks="], "cycle identity feature_matching"),
    ],
)
def test_a_variant_has_its_own_losses_and_they_reach_every_kernel(flags, terms):
    keras.utils.set_random_seed(0)
    config = paper(*flags, "--set", *NARROW)
    step, rng = TranslationStep(config), np.random.default_rng(0)
    batch = {key: tf.constant(rng.integers(0, 256, (1, 2, 32, 32, 4), np.uint8)) for key in ("source", "partner")}
    with tf.GradientTape(persistent=True) as tape:
        losses = step(batch, StatelessRng(0))
    assert set(losses.terms) == {"gan", "generators", "discriminators", *terms.split()}
    for name, network in (
        ("generators", step.generators),
        ("discriminators", step.adversarial.discriminators),
    ):
        kernels = [weight for weight in network.trainable_weights if weight.name == "kernel"]
        assert all(tf.norm(gradient) > 0 for gradient in tape.gradient(losses.totals[name], kernels))

    unmasked = {key: layers * np.array([1, 1, 1, 0], np.uint8) for key, layers in batch.items()}
    again = step(unmasked, StatelessRng(0)).totals
    assert all(again[name] == losses.totals[name] for name in again) == (config.supervision == "none")


def test_fast_none_keeps_the_discriminators_and_their_augmentation():
    config = changed(PRESETS["fast"], {"supervision": "none"})
    assert (config.model, config.loss.cycle, config.discriminator) == ("cyclegan", 10, PRESETS["fast"].discriminator)
    assert changed(PRESETS["fast"], {"supervision": "none", "loss.cycle": 3}).loss.cycle == 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"supervision": "none", "model": "photos"}, "does not go with"),
        ({"supervision": "box", "model": "attention"}, "does not go with"),
        ({"model": "texture", "loss.partner_mask": 1}, "has no loss.partner_mask"),
    ],
)
def test_settings_that_contradict_the_model_are_refused(changes, cause):
    with pytest.raises(UserError, match=cause):
        changed(PRESETS["fast"], changes)


def test_data_of_two_classes_names_them(demo):
    assert PRESETS["fast"].completed(demo).classes == ("longneck", "puffball")
    assert PRESETS["fast"].changed({"source": "puffball"}).completed(demo).classes == ("puffball", "longneck")


def test_one_photo_of_each_class_serves_both_directions():
    sample = PhotoSampler([[np.full((9, 9, 4), level, np.uint8)] for level in (1, 2)], 8)(Draw(0, 0))
    assert [sample[key][:, 0, 0, 0].tolist() for key in ("source", "partner")] == [[2, 1], [1, 2]]
    assert sample["source"].shape == (2, 8, 8, 4)


def painters(paint):
    return SimpleNamespace(of=[paint] * 2)


def test_a_whole_photo_keeps_its_fine_detail_unless_it_is_redrawn():
    photo = np.random.default_rng(0).integers(0, 256, (150, 230, 3), np.uint8)
    left = (np.arange(230) < 100) * np.ones((150, 1), np.int32)

    def edited(paint, reads_masks):
        editor = PhotoEditor(painters(paint), 32, reads_masks=reads_masks)
        return editor.edit(photo, left, np.int32(0))[0].numpy()

    np.testing.assert_allclose(edited(lambda image, mask: (image, mask), True), photo, atol=1)
    white = edited(lambda image, mask: (tf.ones_like(image), mask), False)
    assert white[:, :100].min() == 255
    np.testing.assert_array_equal(white[:, 100:], photo[:, 100:])


def test_the_texture_model_paints_the_outline_that_it_is_given():
    photo, objects = np.zeros((60, 60, 3), np.uint8), np.pad(np.ones((20, 20), np.int32), 20)
    editor = Editor(painters(lambda image, mask: (tf.ones_like(image), dilate_slightly(mask))), None, 32)
    image = editor.edit(photo, objects, np.int32(1))[0].numpy()
    assert image[20:40, 20:40].min() > 128  # white, dimmed to suit the dark scene
    assert not image[~np.pad(np.ones((26, 26), bool), 17)].any()


def test_a_tiny_cyclegan_learns_from_labels_alone_and_edits_a_new_photo(tiny, demo, tmp_path, export_only):
    export_only("find", checked=True)
    unreadable = replace(demo, records=tuple(replace(record, instances=("not to be read",)) for record in demo.records))
    config = changed(tiny["translate"], {"supervision": "none", "schedule_steps": 60, "discriminator.dino_blocks": ()})
    run = Run(tmp_path)
    Trainer(prepare(config, unreadable), config, run).train()
    cycle = [row["cycle"] for row in run.metrics() if "cycle" in row]
    assert cycle[-1] < 0.7 * cycle[0]
    assert (run.saved_model / "saved_model.pb").exists() and not run.finder_file.exists()
    photo = resize_area(read_photo(demo.records[-1].path).pixels, 90, 700)
    result = Translator.load(run.folder).translate(photo, "longneck")
    assert result.image.shape == photo.shape and not np.array_equal(result.image, photo)


@pytest.mark.parametrize(("share", "expected"), [(0, [1, 1, 1, 1]), (0.5, [1, 0, 1, 0]), (1, [0, 0, 0, 0])])
def test_a_share_of_the_partners_is_pasted_over_the_other_background(tiny, share, expected):
    step = TranslationStep(tiny["translate"].changed({"pasted_share": share}))
    scene, nothing = tf.ones([4, 1, 1, 3]), -tf.ones([4, 1, 1, 1])
    assert step._real(Scenes(scene, nothing, scene), 0 * scene)[:, 0, 0, 0].numpy().tolist() == expected
