"""The judge's settings."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from editcore.config import Adam
from objrm.config import LabelledConfig


class JudgeConfig(LabelledConfig):
    task: Literal["judge"] = "judge"
    batch_size: PositiveInt = 32
    schedule_steps: PositiveInt = 1000
    evaluate_every: PositiveInt = 250
    size: int = Field(default=224, ge=32, multiple_of=32)
    width: PositiveInt = 256
    dropout: float = Field(default=0.3, ge=0, lt=1)
    positive_weight: PositiveFloat = 5.0
    """How much more a missed class counts than a false one. An object that the judge misses passes as removed."""
    optimizer: Adam = Adam(rate=2e-3, beta1=0.9, weight_decay=0.05, warmup=20, hold=0.2, floor=0.02)


PRESETS = {"fast": JudgeConfig()}

DEMO_CHANGES = {"fast": {"schedule_steps": 200, "evaluate_every": 100}}
