"""Frozen, typed configs, and `--set` on them. Nothing here imports TensorFlow."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from data_prep.demo import DEMO
from data_prep.merge import merge_datasets, without_val_of
from data_prep.readers import absolute, read_dataset
from data_prep.records import Dataset
from editbase.errors import UserError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(gt=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def flat(self) -> dict[str, Any]:
        """Every value under its dotted key, as `--set` names it."""
        values: dict[str, Any] = {}
        for key, value in self:
            if isinstance(value, Settings):
                values |= {f"{key}.{inner}": leaf for inner, leaf in value.flat().items()}
            else:
                values[key] = value
        return values

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with new values for some dotted keys. Text is read as the key's type; lists are split at commas."""
        tree, current = self.model_dump(), self.flat()
        for key, value in changes.items():
            if key not in current:
                raise unknown("setting", key, current)
            if isinstance(current[key], tuple) and isinstance(value, str):
                value = [item.strip() for item in value.strip("[]()").split(",") if item.strip()]
            *parents, leaf = key.split(".")
            branch = tree
            for parent in parents:
                branch = branch[parent]
            branch[leaf] = value
        try:
            return self.model_validate(tree)
        except ValidationError as error:
            fault = error.errors()[0]
            key, reason = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            value = "" if isinstance(fault["input"], dict) else f" {key}={fault['input']!r}"
            raise UserError(f"Bad setting{value}: {reason}.") from error


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """`["a=1", "b.c=2"]` as a dictionary."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes key=value, not {assignment!r}.")
        changes[key] = value
    return changes


class Adam(Settings):
    """The rate rises over `warmup` steps, holds, then falls linearly to `floor` of itself at the schedule's end."""

    rate: PositiveFloat = 5e-4
    beta1: float = Field(default=0.5, ge=0, lt=1)
    beta2: float = Field(default=0.99, ge=0, lt=1)
    weight_decay: float = Field(default=0.0, ge=0)
    warmup: NonNegativeInt = 0
    hold: float = Field(default=0.5, ge=0, lt=1)
    floor: float = Field(default=0.1, ge=0, le=1)


class RunConfig(Settings):
    """What every task has. A run's identity is its config, less the keys in `FREE_TO_CHANGE`."""

    BRANCHES: ClassVar[int] = 1
    """The branches of a step's graph that can run side by side."""
    FREE_TO_CHANGE: ClassVar = ("workers", "log_every", "evaluate_every", "checkpoint_minutes", "precision")
    PATHS: ClassVar[tuple[str, ...]] = ("data",)
    """The settings that name files."""

    task: str
    preset: str = "fast"
    data: str = ""
    seed: int = Field(default=0, ge=0, lt=2**31)
    batch_size: PositiveInt
    """Over all replicas together."""
    schedule_steps: PositiveInt
    """The length of the learning-rate schedule."""
    polish_steps: NonNegativeInt = 0
    """Steps of fine-tuning after the schedule, at its last rate. Their checkpoints outrank the rest."""
    held_out: float = Field(default=0.1, gt=0, le=0.5)
    """The share of train that is kept for the metrics during training."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    workers: PositiveInt = 2
    log_every: PositiveInt = 10
    evaluate_every: PositiveInt = 500
    checkpoint_minutes: PositiveFloat = 2

    @property
    def last_step(self) -> int:
        """Where training stops unless told otherwise."""
        return self.schedule_steps + self.polish_steps

    @property
    def run_name(self) -> str:
        """The default folder under `runs/`."""
        return "-".join([self.task, *[self.preset] * (self.preset != "fast"), *["demo"] * (self.data == DEMO)])

    @property
    def needs_masks(self) -> bool:
        return False

    def recipe(self) -> dict[str, Any]:
        """The flat settings that decide what is learned, wherever the files lie."""
        return {key: value for key, value in self.flat().items() if key not in (*self.FREE_TO_CHANGE, *self.PATHS)}

    def with_absolute_paths(self) -> Self:
        """With paths that hold from any working directory."""
        return self.with_paths(absolute)

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """With `change` applied to each path."""
        paths = {key: getattr(self, key) for key in self.PATHS}
        return self.changed({key: change(p) if isinstance(p, str) else [*map(change, p)] for key, p in paths.items()})

    def read_data(self) -> Dataset:
        return read_dataset(self.data, masks=self.needs_masks)

    def implied(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The other defaults that the user's `changes` bring with them. The user's own values still win."""
        return {}

    def completed(self, dataset: Dataset) -> Self:
        """With the settings that are left to the data filled in, so that the run folder needs nothing else."""
        return self

    def check(self, dataset: Dataset) -> None:
        """Raise a `UserError` if this run cannot be trained on `dataset`."""
        raise NotImplementedError


class MergedDataConfig(RunConfig):
    """Of a task that can learn from several datasets at once."""

    PATHS: ClassVar[tuple[str, ...]] = ("data", "more_data", "leave_out")

    more_data: tuple[str, ...] = ()
    """The datasets after `--data`'s first."""
    leave_out: tuple[str, ...] = ()
    """Other datasets that figures will come from. No photo with the name of one of their val photos is trained on."""

    def read_data(self) -> Dataset:
        dataset = merge_datasets([super().read_data(), *map(read_dataset, self.more_data)])
        for other in self.leave_out:
            dataset = without_val_of(dataset, read_dataset(other))
        return dataset
