import pytest

from editbase.errors import UserError
from editcore.config import parse_assignments
from instamask.config import TranslateConfig


def test_set_reads_text_as_each_keys_type():
    changes = parse_assignments(["loss.context=2", "generator.reflect=true", "discriminator.scales=1,2,4", "source=7"])
    config = TranslateConfig().changed(changes)
    assert (config.loss.context, config.generator.reflect, config.discriminator.scales, config.source) == (
        2.0,
        True,
        (1, 2, 4),
        "7",
    )
    assert config.changed({"discriminator.dino_blocks": ""}).discriminator.dino_blocks == ()


def test_a_nested_change_keeps_the_presets_other_values():
    assert TranslateConfig().changed({"optimizer.beta1": 0.1}).optimizer.rate == TranslateConfig().optimizer.rate


def test_a_config_survives_json():
    config = TranslateConfig().changed({"generator.trunk_dilations": "1,3"})
    assert TranslateConfig.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("loss.contxt=1", "Did you mean 'loss.context'"),
        ("batch_size=0", "batch_size='0'"),
        ("loss.gan=nan", "loss.gan='nan'"),
        ("size=100", "multiple of 16"),
        ("generator.mask_decoder=8", "one more width"),
        ("size", "key=value"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(UserError, match=message):
        TranslateConfig().changed(parse_assignments([assignment]))


def test_class_names_cannot_lead_the_run_folder_elsewhere():
    assert TranslateConfig(source="../x", target="fire hydrant").run_name == "translate-_x-fire_hydrant-grabcut"
