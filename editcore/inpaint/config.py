"""The in-painter's settings."""

from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from data_prep.check import require_photos
from data_prep.records import Dataset, Record
from editbase.errors import UserError
from editcore.config import Adam, MergedDataConfig, Share
from editcore.run import Run


class RestorationConfig(MergedDataConfig):
    """Of a task with `RestorationLosses`."""

    VGG_STAGES: ClassVar[int] = 4

    size: int
    critic_width: PositiveInt = 48
    critic_blocks: tuple[PositiveInt, ...] = (3, 6, 9)
    l1: NonNegativeFloat = 4.0
    perceptual: NonNegativeFloat = 1.0
    semantic: NonNegativeFloat = 0.0
    """The perceptual distance on DINO's features. An edge that is a little off costs little there."""
    adversarial: NonNegativeFloat = 0.3
    """Each adversarial gradient's norm on the last layer, as a share of the reconstruction losses'."""
    adversarial_from: PositiveInt = 2000
    """The adversarial losses ramp up from this step to twice this step."""
    critic_optimizer: Adam = Adam(rate=3e-4, warmup=200)


class InpaintConfig(RestorationConfig):
    task: Literal["inpaint"] = "inpaint"
    batch_size: PositiveInt = 32
    schedule_steps: PositiveInt = 10500
    held_out: float = Field(default=0.01, gt=0, le=0.5)
    evaluate_every: PositiveInt = 1000
    skip_classes: tuple[str, ...] = ()
    """Photos that show any of these are not trained on."""
    object_holes: Share = 0.0
    """The share of holes that are the silhouettes of the data's masks. Data without masks has only random ones."""
    size: int = Field(default=256, ge=32, multiple_of=32)
    width: int = Field(default=64, ge=8, multiple_of=8)
    """Channels at a quarter of the size; they double twice from there."""
    blocks: PositiveInt = 6
    optimizer: Adam = Adam(rate=6e-4, beta1=0.9, warmup=200, floor=0.05)

    @property
    def needs_masks(self) -> bool:
        return self.object_holes > 0

    def photos(self, dataset: Dataset) -> list[Record]:
        dataset.require_classes(self.skip_classes)
        return [record for record in dataset.select("train") if record.labels.isdisjoint(self.skip_classes)]

    def check(self, dataset: Dataset) -> None:
        require_photos(photos := self.photos(dataset))
        if len(photos) < 4:
            raise UserError(f"{dataset.root} has {len(photos)} train photos; an in-painter needs at least 4.")


PRESETS = {"fast": InpaintConfig()}

DEMO_CHANGES = {
    "fast": {"size": 64, "width": 16, "blocks": 2, "batch_size": 4, "schedule_steps": 300, "optimizer.warmup": 20}
}


def is_onnx(source: str | Path | None) -> bool:
    return source is not None and Path(source).suffix.lower() == ".onnx"


def inpainter_weights(source: str | Path | None) -> Path:
    """The file of a finished run, an ONNX file itself, or for None the shipped one."""
    if not source:
        return Path(__file__).with_name("inpainter.safetensors")
    if is_onnx(source) and not Path(source).is_file():
        raise UserError(f"{source} does not exist.")
    return Path(source) if is_onnx(source) else Run(source).exported(InpaintConfig)


def not_exportable(file: str | Path) -> UserError:
    return UserError(f"A SavedModel cannot hold {file}, as it is ONNX: export without it, or with an inpaint run.")
