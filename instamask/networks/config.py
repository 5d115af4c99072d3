"""The settings of the translator's networks."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from editcore.config import Settings

Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Initializer = Literal["small", "normal"]
"""Kernels start with a variance that suits their fan-in, or as N(0, 0.02)."""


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
    start: Initializer = "small"
    skips: bool = False
    """Join each doubling with the encoder's map of its size. Only models without a mask encoder have this."""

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
    start: Initializer = "small"
    relativistic: bool = True
    """Otherwise, plain least squares."""
    matched: Literal["channels", "maps"] = "channels"
    """What feature matching compares: each channel's mean, or whole maps."""

    @model_validator(mode="after")
    def _stages_match(self) -> Self:
        if len(self.image_encoder) != len(self.mask_encoder):
            raise ValueError("both encoders need the same number of widths")
        return self
