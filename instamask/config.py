"""The translator's settings and presets. Nothing here imports TensorFlow."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from data_prep import demo
from data_prep.errors import UserError, unknown
from data_prep.records import Dataset, require_photos
from editcore.config import Adam, RunConfig, Settings
from instamask.masks import Supervision, mask_source

Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class GeneratorConfig(Settings):
    """An image and a mask encoder, a trunk on their joined codes, and an image and a mask decoder."""

    image_encoder: Widths = (16, 32, 64, 128)
    """The stem's width, then that of each halving."""
    mask_encoder: Widths = (8, 16, 32, 64)
    stem_kernel: PositiveInt = 4
    stem_stride: int = Field(default=2, ge=1, le=2)
    encoder_blocks: NonNegativeInt = 0
    trunk_dilations: tuple[PositiveInt, ...] = (1, 2, 1)
    image_decoder: tuple[PositiveInt, ...] = (128, 64, 32)
    """The width of each doubling."""
    mask_decoder: tuple[PositiveInt, ...] = (64, 32, 16)
    upsampling: Literal["nearest", "transposed"] = "nearest"
    output_kernel: PositiveInt = 3
    reflect: bool = False
    """Mirror the maps at their edges, instead of padding with zeros."""
    slope: float = Field(default=0.2, ge=0, lt=1)
    """Of the activation below zero."""
    affine: bool = True

    @property
    def reduction(self) -> int:
        return self.stem_stride * 2 ** len(self.image_decoder)

    @model_validator(mode="after")
    def _stages_match(self) -> Self:
        lengths = {
            len(self.image_encoder),
            len(self.mask_encoder),
            len(self.image_decoder) + 1,
            len(self.mask_decoder) + 1,
        }
        if len(lengths) > 1:
            raise ValueError("each encoder needs one more width than each decoder")
        return self


class DiscriminatorConfig(Settings):
    """The paper's discriminator at each of `scales`, and a head on each of DINO's `dino_blocks`."""

    scales: Widths = (1, 2)
    image_encoder: Widths = (16, 32, 64)
    mask_encoder: Widths = (8, 16, 32)
    head_width: PositiveInt = 96
    head_kernel: PositiveInt = 3
    affine: bool = True
    dino_blocks: tuple[Annotated[int, Field(ge=1, le=12)], ...] = (3, 6, 9, 12)
    dino_size: int = Field(default=112, gt=0, multiple_of=14)
    dino_width: PositiveInt = 128
    augmentation: float = Field(default=1.0, ge=0, le=2)

    @model_validator(mode="after")
    def _stages_match(self) -> Self:
        if len(self.image_encoder) != len(self.mask_encoder):
            raise ValueError("both encoders need the same number of widths")
        return self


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
    dino_gan: NonNegativeFloat = 1.0
    """Eq. 1, the mean over the heads on DINO."""
    dino_matching: NonNegativeFloat = 20.0
    """Eq. 7 on DINO's own features."""
    partner_mask: NonNegativeFloat = 8.0
    partner_colour: NonNegativeFloat = 1.0
    partner_features: NonNegativeFloat = 12.0


class TranslateConfig(RunConfig):
    PATHS: ClassVar = ("data", "mask_run")

    task: Literal["translate"] = "translate"
    batch_size: PositiveInt = 8
    """Objects in each direction."""
    schedule_steps: PositiveInt = 1200
    polish_steps: NonNegativeInt = 150
    """In these, half the translations are judged in their partners' scenes, to discourage painting scenery."""
    evaluate_every: PositiveInt = 150
    source: str = ""
    target: str = ""
    supervision: Supervision = "grabcut"
    mask_run: str = ""
    size: PositiveInt = 128
    smallest_object: PositiveInt = 40
    """Smaller objects, in pixels along their longer side, are not trained on. They are still edited."""
    exemplar_share: float = Field(default=0.65, gt=0, le=1)
    """Of a class's whole, unoccluded objects, the most typical share is what translations should look like."""
    feature_decay: float = Field(default=0.99, ge=0, lt=1)
    generator_decay: float = Field(default=0.98, ge=0, lt=1)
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

    @property
    def classes(self) -> tuple[str, str]:
        return self.source, self.target

    def class_number(self, name: str) -> int:
        if name not in self.classes:
            raise unknown("class", name, self.classes)
        return self.classes.index(name)

    @property
    def run_name(self) -> str:
        return "-".join([super().run_name, *(re.sub(r"\W+", "_", name) for name in self.classes), self.supervision])

    def check(self, dataset: Dataset) -> None:
        if not (self.source and self.target):
            raise UserError(
                f"Name the two classes with --source and --target. Known: {', '.join(sorted(dataset.classes))}."
            )
        dataset.require_classes(self.classes)
        if self.source == self.target:
            raise UserError(f"--source and --target are both {self.source!r}.")
        masks = mask_source(self.supervision, self.mask_run)
        for name in self.classes:
            if len(photos := dataset.select("train", name)) < 4:
                raise UserError(f"{dataset.root} has {len(photos)} train photos of {name}; at least 4 are needed.")
            require_photos(masks.usable(photos, name))


PRESETS = {"fast": TranslateConfig()}

DEMO_CHANGES: dict[str, Any] = {
    "source": demo.CLASSES[0],
    "target": demo.CLASSES[1],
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
}
"""Drawn creatures need less of everything than photos do."""
