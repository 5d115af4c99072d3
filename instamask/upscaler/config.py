"""The upscaler's settings."""

from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from data_prep.check import require_photos
from data_prep.geometry import longer_side
from data_prep.records import Box, Dataset, Record
from editbase.errors import UserError
from editcore.config import Adam
from editcore.inpaint.config import RestorationConfig

SHIPPED_UPSCALER = Path(__file__).with_name("upscaler.safetensors")
SCALE = 3


class UpscaleConfig(RestorationConfig):
    VGG_STAGES: ClassVar = 3

    task: Literal["upscale"] = "upscale"
    batch_size: PositiveInt = 8
    schedule_steps: PositiveInt = 3000
    held_out: float = Field(default=0.03, gt=0, le=0.5)
    classes: tuple[str, ...] = ()
    """Those whose objects it learns from; by default all."""
    smallest_object: PositiveInt = 280
    """In pixels along a box's longer side. A smaller object has no detail to teach."""
    size: int = Field(default=72, ge=24, multiple_of=8 * SCALE)
    """Of the restored crops."""
    width: PositiveInt = 48
    blocks: PositiveInt = 5
    critic_width: PositiveInt = 32
    critic_blocks: tuple[PositiveInt, ...] = (3,)
    adversarial: NonNegativeFloat = 0.5
    adversarial_from: PositiveInt = 400
    optimizer: Adam = Adam(rate=1e-3, beta1=0.9, warmup=50, floor=0.05)

    def boxes(self, record: Record) -> list[Box]:
        wanted = (one for one in record.instances if one.name in self.classes or not self.classes)
        return [one.box for one in wanted if not one.crowd and longer_side(one.box) >= self.smallest_object]

    def photos(self, dataset: Dataset) -> list[Record]:
        dataset.require_classes(self.classes)
        return [record for record in dataset.select("train") if self.boxes(record)]

    def check(self, dataset: Dataset) -> None:
        require_photos(photos := self.photos(dataset))
        if len(photos) < 4:
            raise UserError(
                f"The upscaler needs boxes of at least {self.smallest_object} px, and {len(photos)} train photos in "
                f"{dataset.root} have any."
            )


PRESETS = {"fast": UpscaleConfig()}

DEMO_CHANGES = {"fast": {"smallest_object": 24, "size": 24, "schedule_steps": 200, "evaluate_every": 100}}
