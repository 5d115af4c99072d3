"""The box head's settings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from data_prep.check import require_photos
from data_prep.records import Dataset, Record
from editbase.errors import UserError
from editcore.config import Adam, MergedDataConfig

SHIPPED_BOX_HEAD = Path(__file__).with_name("boxhead.safetensors")


class BoxHeadConfig(MergedDataConfig):
    task: Literal["boxhead"] = "boxhead"
    batch_size: PositiveInt = 8
    schedule_steps: PositiveInt = 3000
    held_out: float = Field(default=0.03, gt=0, le=0.5)
    skip_classes: tuple[str, ...] = ()
    """Photos that show any of these are not trained on, so that they can stand for new classes."""
    size: int = Field(default=336, ge=28, multiple_of=14)
    blocks: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field(default=(9, 12), min_length=1)
    width: int = Field(default=128, ge=16, multiple_of=16)
    depth: PositiveInt = 3
    dropout: float = Field(default=0.2, ge=0, lt=1)
    """Channel dropout on DINO's features, which keeps the head from learning the data's classes."""
    quality: NonNegativeFloat = 0.5
    objectness: NonNegativeFloat = 0.3
    """The weights of their cross-entropies, beside the GIoU loss."""
    average_decay: float = Field(default=0.99, ge=0, lt=1)
    optimizer: Adam = Adam(rate=2e-3, beta1=0.9, weight_decay=0.05, warmup=100, hold=0.3, floor=0.02)

    def photos(self, dataset: Dataset) -> list[Record]:
        dataset.require_classes(self.skip_classes)
        return [r for r in dataset.select("train") if r.instances and r.labels.isdisjoint(self.skip_classes)]

    def check(self, dataset: Dataset) -> None:
        require_photos(photos := self.photos(dataset))
        if len(photos) < 4:
            raise UserError(f"The box head needs boxes, and {len(photos)} train photos in {dataset.root} have any.")


PRESETS = {"fast": BoxHeadConfig()}

DEMO_CHANGES = {"fast": {"size": 168, "schedule_steps": 200, "evaluate_every": 100, "optimizer.warmup": 20}}
