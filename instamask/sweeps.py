"""Gokaslan's experiments as sweeps: each row's name, and its flags for `train_tf.py --task translate`."""

from instamask.supervision import SUPERVISIONS

_ABLATION = {
    "instagan": "discriminator.relativistic=false discriminator.scales=1 loss.cycle=10 loss.feature_matching=0",
    "relativistic": "discriminator.scales=1 loss.cycle=10 loss.feature_matching=0",
    "multi-scale": "loss.cycle=10 loss.feature_matching=0",
    "no-rgb-cycle": "loss.feature_matching=0",
    "feature-matching": "feature_decay=0",
}

SWEEPS = {
    "supervision": {name: f"--supervision {name}" for name in SUPERVISIONS},
    "ablation": {name: f"--set {changes}" for name, changes in _ABLATION.items()} | {"moving-average": ""},
    "variants": {
        "mask-discriminator": "--set loss.mask_gan=1",
        "fourth-channel": "--set model=fourth_channel",
        "attention": "--supervision none --set model=attention",
    },
}
