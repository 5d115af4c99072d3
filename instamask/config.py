"""The translator's settings and presets. Nothing here imports TensorFlow."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from data_prep.check import require_photos
from data_prep.classes import class_numbers
from data_prep.records import Dataset
from editbase.errors import UserError, unknown
from editcore.config import Adam, MergedDataConfig, Settings
from editcore.segment.classes.config import shipped_head_config
from editcore.segment.coseg import GROUP
from instamask.masks import Supervision
from instamask.masks.sources import mask_source
from instamask.networks.config import DiscriminatorConfig, GeneratorConfig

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
_PAPER_ADAM = Adam(rate=2e-4, beta2=0.999, floor=0)
_PAPER_WIDTHS = (64, 128, 256)
_EPOCH = 2647  # the paper's giraffe photos
DEMO_CHANGES: dict[str, dict[str, Any]] = {
    "fast": {
        "size": 64,
        "batch_size": 4,
        "schedule_steps": 300,
        "polish_steps": 0,
        "evaluate_every": 100,
        "generator_decay": 0.95,
        "generator.image_encoder": (16, 32, 64),
        "generator.mask_encoder": (8, 16, 32),
        "generator.image_decoder": (64, 32),
        "generator.mask_decoder": (32, 16),
        "discriminator.dino_blocks": (2, 4),
        "discriminator.dino_size": 70,
        "discriminator.dino_width": 64,
        "loss.partner_colour": 8.0,
    },
    "paper": {"size": 64, "schedule_steps": 300, "evaluate_every": 100},
}
"""Drawn creatures need less of everything than photos do."""


def defaults_of(model: str, preset: str) -> dict[str, Any]:
    defaults = {"model": model, "polish_steps": 0} | {f"loss.{name}": 0 for name in UNDEFINED_LOSSES[model]}
    if model in MASKLESS:
        defaults["supervision"] = "none"
    if model in (*MASKLESS, "fourth_channel"):
        defaults |= _CYCLEGAN[preset]
    return defaults | _MODEL_CHANGES.get(model, {})


class LossWeights(Settings):
    """Equation numbers are Gokaslan's. A term of weight 0 is not computed."""

    gan: NonNegativeFloat = 1.0
    """Eq. 1, the mean over scales."""
    cycle: NonNegativeFloat = 0.0
    """Eq. 2, which the paper's final model leaves out too."""
    mask_cycle: NonNegativeFloat = 0.5
    """Eq. 3."""
    identity: NonNegativeFloat = 1.0
    """Eq. 4."""
    mask_identity: NonNegativeFloat = 0.5
    """Eq. 5."""
    context: NonNegativeFloat = 10.0
    """Eq. 6."""
    feature_matching: NonNegativeFloat = 1.0
    """Eq. 7."""
    mask_gan: NonNegativeFloat = 0.0
    """Eq. 1 with one more discriminator, on masks alone (section 6.1)."""
    dino_gan: NonNegativeFloat = 1.0
    """Eq. 1, the mean over the heads on DINO."""
    dino_matching: NonNegativeFloat = 20.0
    """Eq. 7 on DINO's own features."""
    partner_mask: NonNegativeFloat = 8.0
    partner_colour: NonNegativeFloat = 1.0
    partner_features: NonNegativeFloat = 12.0


class TranslateConfig(MergedDataConfig):
    BRANCHES: ClassVar = 2  # the directions
    PATHS: ClassVar = (*MergedDataConfig.PATHS, "mask_run")

    task: Literal["translate"] = "translate"
    batch_size: PositiveInt = 8
    """Objects or photos in each direction."""
    schedule_steps: PositiveInt = 1200
    polish_steps: NonNegativeInt = 150
    evaluate_every: PositiveInt = 150
    source: str = ""
    target: str = ""
    supervision: Supervision = "grabcut"
    mask_run: str = ""
    group: NonNegativeInt = GROUP
    """The photos that cosegmentation learns a class from: 0 is all of them, and 1 a partner for each photo."""
    finder: Literal["coseg", "coco"] = "coseg"
    """What finds objects with no annotation. `coco` is the shipped remover's head, which must know both classes."""
    model: Model = "objects"
    """`objects` draws each object anew, and `texture` repaints it in its own outline. The rest redraw whole photos:
    `photos` as in the paper, `cyclegan` without masks, and `fourth_channel` and `attention` as in its section 6.1."""
    size: PositiveInt = 128
    smallest_object: PositiveInt = 40
    """Smaller objects, in pixels along their longer side, are not trained on. They are still edited."""
    exemplar_share: float = Field(default=0.65, gt=0, le=1)
    """Of a class's whole, unoccluded objects, the most typical share is what translations should look like."""
    close_ups: bool = False
    """Whether large objects that the photo's edge cuts get real close-ups for partners, and not whole objects."""
    distortion: float = Field(default=0, ge=0, le=2)
    """How much source objects are turned, stretched and recoloured. It is for long runs on few objects."""
    pasted_share: float = Field(default=1, ge=0, le=1)
    """Under `objects`, the share of partners that the discriminators see over the translation's own background."""
    isolated_share: float = Field(default=0, ge=0, le=1)
    """Of a batch, the share that the discriminators see over a random colour, so that painted scenery earns nothing."""
    identity_share: float = Field(default=0.5, gt=0, le=1)
    """Of a batch, the share that the identity losses are taken on."""
    feature_decay: float = Field(default=0.99, ge=0, lt=1)
    """Of the real features' moving average in eq. 7. With 0, they are this batch's."""
    generator_decay: float = Field(default=0.98, ge=0, lt=1)
    """Of the EMA of the generators' weights, which is what edits."""
    generator: GeneratorConfig = GeneratorConfig()
    discriminator: DiscriminatorConfig = DiscriminatorConfig()
    loss: LossWeights = LossWeights()
    optimizer: Adam = Adam(rate=1e-3, warmup=20)
    discriminator_optimizer: Adam = Adam(rate=5e-4, warmup=20)

    @model_validator(mode="after")
    def _size_fits(self) -> Self:
        if self.size % self.generator.reduction:
            raise ValueError(
                f"size must be a multiple of {self.generator.reduction}, by which the generator shrinks it"
            )
        return self

    @model_validator(mode="after")
    def _model_fits(self) -> Self:
        if self.has_masks == (self.supervision == "none"):
            raise ValueError(f"model={self.model} does not go with the supervision {self.supervision}")
        if stray := [name for name in UNDEFINED_LOSSES[self.model] if getattr(self.loss, name)]:
            raise ValueError(f"model={self.model} has no loss.{stray[0]}, so that must be 0")
        return self

    @property
    def per_object(self) -> bool:
        return self.model in PER_OBJECT

    @property
    def has_masks(self) -> bool:
        return self.model not in MASKLESS

    @property
    def needs_prototypes(self) -> bool:
        return self.has_masks and self.finder == "coseg"

    @property
    def needs_masks(self) -> bool:
        return self.supervision == "full"

    @property
    def classes(self) -> tuple[str, str]:
        return self.source, self.target

    def class_number(self, name: str) -> int:
        if name not in self.classes:
            raise unknown("class", name, self.classes)
        return self.classes.index(name)

    def check_inpainter(self, inpainter: object) -> None:
        if inpainter and self.model != "objects":
            raise UserError(f"A run of model={self.model} fills no holes, so it takes no in-painter.")

    @property
    def run_name(self) -> str:
        names = [re.sub(r"\W+", "_", name) for name in self.classes]
        unusual = [self.model] * (self.model not in ("objects", "photos", "cyclegan"))
        return "-".join([super().run_name, *names, self.supervision, *unusual])

    def implied(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        model = changes.get("model", "cyclegan" if changes.get("supervision") == "none" else self.model)
        return defaults_of(model, self.preset) if model != self.model and model in UNDEFINED_LOSSES else {}

    def completed(self, dataset: Dataset) -> Self:
        """Data of two classes names the source and the target itself."""
        if len(dataset.classes) != 2 or (self.source and self.target):
            return self
        others = [name for name in sorted(dataset.classes) if name not in self.classes]
        return self.changed({"source": self.source or others[0], "target": self.target or others[-1]})

    def check(self, dataset: Dataset) -> None:
        if not (self.source and self.target):
            raise UserError(
                f"Name the two classes with --source and --target. Known: {', '.join(sorted(dataset.classes))}."
            )
        dataset.require_classes(self.classes)
        if self.source == self.target:
            raise UserError(f"--source and --target are both {self.source!r}.")
        if self.finder == "coco":
            class_numbers(self.classes, shipped_head_config().classes)
        masks = mask_source(self.supervision, self.mask_run)
        for name in self.classes:
            if len(photos := dataset.select("train", name)) < 4:
                raise UserError(f"{dataset.root} has {len(photos)} train photos of {name}; at least 4 are needed.")
            require_photos(masks.usable(photos, name))


PRESETS = {
    "fast": TranslateConfig(),
    "paper": TranslateConfig(
        preset="paper",
        model="photos",
        size=200,
        group=1,
        batch_size=1,
        schedule_steps=200 * _EPOCH,
        polish_steps=0,
        evaluate_every=_EPOCH,
        identity_share=1,
        generator_decay=0,
        generator=GeneratorConfig(
            image_encoder=_PAPER_WIDTHS,
            mask_encoder=_PAPER_WIDTHS,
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
            start="normal",
        ),
        discriminator=DiscriminatorConfig(
            scales=(1, 2, 4),
            image_encoder=_PAPER_WIDTHS,
            mask_encoder=_PAPER_WIDTHS,
            head_width=512,
            head_kernel=4,
            affine=False,
            dino_blocks=(),
            augmentation=0,
            start="normal",
            matched="maps",
        ),
        loss=LossWeights(
            **dict.fromkeys(("mask_cycle", "identity", "mask_identity", "context", "feature_matching"), 10),
            **dict.fromkeys(("dino_gan", "dino_matching", *UNDEFINED_LOSSES["photos"]), 0),
        ),
        optimizer=_PAPER_ADAM,
        discriminator_optimizer=_PAPER_ADAM,
    ),
}
