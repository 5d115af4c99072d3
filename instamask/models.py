"""The kinds of translator that `--set model=` chooses among, and the defaults that each brings along."""

from typing import Any, Literal

Model = Literal["objects", "texture", "photos", "cyclegan", "fourth_channel", "attention"]
PER_OBJECT = ("objects", "texture")
MASKLESS = ("cyclegan", "attention")

_PARTNER_LOSSES = ("partner_mask", "partner_colour", "partner_features")
_MASK_LOSSES = ("mask_cycle", "mask_identity", "mask_gan", "context")
UNDEFINED_LOSSES = {
    "objects": (),
    "photos": _PARTNER_LOSSES,
    "fourth_channel": _PARTNER_LOSSES,
    **dict.fromkeys(("texture", "cyclegan", "attention"), _PARTNER_LOSSES + _MASK_LOSSES),
}
"""The losses that mean nothing under each model."""

_CYCLEGAN: dict[str, dict[str, Any]] = {
    "fast": {"loss.cycle": 10, "loss.identity": 5, "generator.skips": True},
    "paper": {
        "loss.cycle": 10,
        "loss.identity": 5,
        "loss.feature_matching": 0,
        "discriminator.relativistic": False,
        "discriminator.scales": (1,),
    },
}
_MODEL_CHANGES: dict[str, dict[str, Any]] = {
    "texture": {
        "size": 160,
        "batch_size": 4,
        "loss.cycle": 5,
        "loss.identity": 2.5,
        "generator.skips": True,
        "discriminator.dino_blocks": (3, 6, 9),
    },
    # CycleGAN's weights, shared among four channels
    "fourth_channel": {
        "loss.cycle": 7.5,
        "loss.mask_cycle": 2.5,
        "loss.identity": 3.75,
        "loss.mask_identity": 1.25,
        "loss.context": 0,
    },
    "attention": {"loss.identity": 0},
}


def defaults_of(model: str, preset: str) -> dict[str, Any]:
    defaults = {"model": model, "polish_steps": 0} | {f"loss.{name}": 0 for name in UNDEFINED_LOSSES[model]}
    if model in MASKLESS:
        defaults["supervision"] = "none"
    if model in (*MASKLESS, "fourth_channel"):
        defaults |= _CYCLEGAN[preset]
    return defaults | _MODEL_CHANGES.get(model, {})
