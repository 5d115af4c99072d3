"""The search's settings, and the shipped head of COCO's 80 classes."""

from pathlib import Path

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from editcore.checkpoint import read_metadata
from editcore.config import Settings, Share, Threshold

SHIPPED_CLASSES = Path(__file__).with_name("coco.safetensors")


class Search(Settings):
    """How a trained mask generator is used on a photo. The thresholds are on its probabilities."""

    size: PositiveInt = 336
    present: Threshold = 0.8
    """A class is there if it reaches this anywhere in the whole photo."""
    present_in_tile: Threshold = 0.97
    """A large photo is also searched in tiles and close-ups, which are many chances to be wrong. 1 turns them off."""
    threshold: Threshold = 0.5
    """The score that an object needs."""
    sure: Threshold = 0.9
    """What reaches this and belongs to no object is removed too. The settings below say how it is cut out."""
    snapping: NonNegativeInt = 6
    """Iterations of PAMR, which moves the map's edges onto the photo's."""
    mask: Threshold = 0.55
    """Above this is the object."""
    hole: Threshold = 0.45
    core: Threshold = 0.8
    """What is filled: all above `hole`, and all that was above `core` before PAMR eroded small things."""
    margin: NonNegativeInt = 1
    """That is dilated by this many 168ths of the tile."""
    island: Share = 0.01
    """What it surrounds is filled too if under this share of the tile, or the fill would spread its colours."""
    rim: NonNegativeInt = 1
    """Above 0, the hole then gets the rim that a user's mask gets."""


class HeadConfig(BaseModel):
    """What finding needs of the config of the removal run that trained a head."""

    classes: tuple[str, ...]
    dino_block: int
    width: int
    search: Search


def shipped_head_config() -> HeadConfig:
    return HeadConfig.model_validate_json(read_metadata(SHIPPED_CLASSES)["config"])
