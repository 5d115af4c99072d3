"""Cosegmentation's settings."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from data_prep.check import require_photos
from data_prep.readers import read_dataset
from data_prep.records import Dataset, Record
from editbase.errors import UserError
from editcore.config import Adam, RunConfig

SHIPPED_COSEG = Path(__file__).with_name("coseg.safetensors")


class CosegConfig(RunConfig):
    PATHS: ClassVar = ("data", "more_data")

    task: Literal["coseg"] = "coseg"
    batch_size: PositiveInt = 8
    schedule_steps: PositiveInt = 2000
    held_out: float = Field(default=0.05, gt=0, le=0.5)
    more_data: str = ""
    """A second dataset with masks."""
    skip_classes: tuple[str, ...] = ()
    """These are never a target."""
    smallest_share: float = Field(default=0.005, ge=0, lt=1)
    """A class that covers less of a photo is no target there."""
    network: Literal["direction", "attention"] = "direction"
    """A linear class prototype on frozen DINO with a small head, or Chen's channel attention on VGG-16."""
    size: PositiveInt = 336
    group_size: PositiveInt = 224
    """The size at which the group's photos are looked at."""
    dino_block: int = Field(default=12, ge=1, le=12)
    ridge: PositiveFloat = 0.3
    """Added to the covariance that whitens the features, as a share of their mean variance."""
    rounds: NonNegativeInt = 6
    """Rounds of re-estimating the prototype, from the group's foreground under the last one against its background."""
    width: int = Field(default=48, ge=8, multiple_of=8)
    dropout: float = Field(default=0.3, ge=0, lt=1)
    soft_iou: NonNegativeFloat = 1.0
    """Its weight beside the cross-entropy."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    close_up: float = Field(default=0.55, ge=0, le=1)
    """Objects that together span less than this share of the photo's sides get a second, closer look."""
    present: float = 0.6
    """In a photo that is not known to show the class, an object needs this mean score; the group's objects score 1."""
    average_decay: float = Field(default=0.99, ge=0, lt=1)
    optimizer: Adam = Adam(rate=3e-3, beta1=0.9, weight_decay=0.05, warmup=50, hold=0.3, floor=0.02)

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        unit = 14 if self.network == "direction" else 32
        if self.size % unit or self.group_size % unit:
            raise ValueError(f"size and group_size must be multiples of {unit} for {self.network}")
        return self

    @property
    def needs_masks(self) -> bool:
        return True

    def groups(self, dataset: Dataset) -> list[tuple[str, list[Record]]]:
        """Each class that has masks, with its train photos, masked or not. Two datasets' classes stay apart."""
        groups = []
        for data in (dataset, *([read_dataset(self.more_data, masks=True)] if self.more_data else [])):
            for name in data.classes:
                photos = [record for record in data.trainval() if name in record.labels]
                if name not in self.skip_classes and sum(record.has_masks(name) for record in photos) >= 2:
                    groups.append((name, photos))
        return groups

    def check(self, dataset: Dataset) -> None:
        groups = self.groups(dataset)
        require_photos({record.path: record for _, photos in groups for record in photos}.values())
        if (count := len({r.path for name, photos in groups for r in photos if r.has_masks(name)})) < 6:
            raise UserError(f"Cosegmentation learns from masks, and {count} train photos in {dataset.root} have any.")


PRESETS = {
    "fast": CosegConfig(),
    "paper": CosegConfig(
        preset="paper",
        network="attention",
        size=512,
        group_size=512,
        batch_size=4,
        schedule_steps=40_000,
        evaluate_every=2000,
        smallest_share=0,
        soft_iou=0,
        close_up=0,
        average_decay=0,
        optimizer=Adam(rate=1e-5, beta1=0.9, beta2=0.999, weight_decay=5e-4, floor=1),
    ),
}

DEMO_CHANGES = {
    "fast": {"size": 168, "group_size": 168, "schedule_steps": 200, "evaluate_every": 100},
    "paper": {"size": 96, "group_size": 96, "schedule_steps": 200, "evaluate_every": 100},
}
