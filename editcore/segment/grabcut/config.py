"""Deep GrabCut's settings."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from data_prep.check import require_photos
from data_prep.records import Dataset, Record
from editbase.errors import UserError
from editcore.config import Adam, RunConfig

SHIPPED_GRABCUT = Path(__file__).with_name("grabcut.safetensors")


class GrabCutConfig(RunConfig):
    task: Literal["grabcut"] = "grabcut"
    batch_size: PositiveInt = 16
    """Objects at each of `sizes`."""
    schedule_steps: PositiveInt = 3000
    held_out: float = Field(default=0.05, gt=0, le=0.5)
    network: Literal["dino", "vgg"] = "dino"
    """A small head on frozen DINO, or the published encoder-decoder, which has no `blocks`, `width` or `dropout`."""
    sizes: tuple[PositiveInt, ...] = Field(default=(112, 224, 336), min_length=1)
    """One head serves all these input sizes, so that small boxes cost little."""
    margin: float = Field(default=0.25, ge=0, le=1)
    """Context on each side of the box, as a share of its side."""
    jitter: float = Field(default=0.06, ge=0, le=0.3)
    """The largest deviation of a training box's edges, as a share of its side."""
    blocks: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field(default=(4, 8, 10, 12), min_length=1)
    width: int = Field(default=128, ge=16, multiple_of=16)
    dropout: float = Field(default=0.45, ge=0, lt=1)
    """Channel dropout on DINO's features, which keeps the head from learning VOC's classes."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    soft_iou: NonNegativeFloat = 1.0
    """Its weight beside the cross-entropy."""
    average_decay: float = Field(default=0.995, ge=0, lt=1)
    optimizer: Adam = Adam(rate=1.5e-3, beta1=0.9, weight_decay=0.05, warmup=100, hold=0.2, floor=0.02)

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if any(size % (unit := 28 if self.network == "dino" else 32) for size in self.sizes):
            raise ValueError(f"sizes must be multiples of {unit} for {self.network}")
        return self

    @property
    def needs_masks(self) -> bool:
        return True

    def photos(self, dataset: Dataset) -> list[Record]:
        return [r for r in dataset.trainval() if any(i.segmentation and not i.crowd for i in r.instances)]

    def check(self, dataset: Dataset) -> None:
        require_photos(photos := self.photos(dataset))
        if len(photos) < 4:
            raise UserError(
                f"Deep GrabCut learns from masks, and {len(photos)} train photos in {dataset.root} have any."
            )


PRESETS = {
    "fast": GrabCutConfig(),
    "paper": GrabCutConfig(
        preset="paper",
        network="vgg",
        sizes=(320,),
        batch_size=4,
        schedule_steps=100_000,
        evaluate_every=2000,
        jitter=0.15,
        soft_iou=0,
        average_decay=0,
        optimizer=Adam(rate=1e-5, beta1=0.9, beta2=0.999, floor=1),
    ),
}

DEMO_CHANGES = {
    "fast": {"sizes": (112,), "batch_size": 8, "schedule_steps": 200, "evaluate_every": 100, "optimizer.warmup": 20},
    "paper": {"sizes": (96,), "schedule_steps": 200, "evaluate_every": 100},
}
