"""Deep GrabCut's settings."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from data_prep.errors import UserError
from data_prep.records import Dataset, Record, require_photos
from editcore.config import Adam, RunConfig


class GrabCutConfig(RunConfig):
    task: Literal["grabcut"] = "grabcut"
    batch_size: PositiveInt = 16
    """Objects at each of `sizes`."""
    schedule_steps: PositiveInt = 3000
    held_out: float = Field(default=0.05, gt=0, le=0.5)
    sizes: tuple[Annotated[int, Field(gt=0, multiple_of=28)], ...] = Field(default=(112, 224, 336), min_length=1)
    """One head serves all these input sizes, so that small boxes cost little."""
    margin: float = Field(default=0.25, ge=0, le=1)
    """Context on each side of the box, as a share of its side."""
    jitter: float = Field(default=0.06, ge=0, le=0.3)
    """The largest deviation of a training box's edges, as a share of its side."""
    blocks: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field(default=(4, 8, 10, 12), min_length=1)
    width: int = Field(default=128, ge=16, multiple_of=16)
    dropout: float = Field(default=0.45, ge=0, lt=1)
    """The share of DINO's channels hidden in training, which keeps the head from learning VOC's classes."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    optimizer: Adam = Adam(rate=1.5e-3, beta1=0.9, weight_decay=0.05, warmup=100, hold=0.2, floor=0.02)

    def photos(self, dataset: Dataset) -> list[Record]:
        """The train photos that have masks. VOC's val photos count too: its custom is to train on `trainval`."""
        splits = ("train", "val") if dataset.layout == "voc" else ("train",)
        return [r for r in dataset.records if r.split in splits and any(i.outline and not i.crowd for i in r.instances)]

    def check(self, dataset: Dataset) -> None:
        require_photos(photos := self.photos(dataset))
        if len(photos) < 4:
            raise UserError(
                f"Deep GrabCut learns from masks, and {len(photos)} train photos in {dataset.root} have any."
            )


PRESETS = {"fast": GrabCutConfig()}

DEMO_CHANGES = {"sizes": (112,), "batch_size": 8, "schedule_steps": 200, "evaluate_every": 100, "optimizer.warmup": 20}
