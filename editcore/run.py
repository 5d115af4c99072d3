"""The run folder: what is where in it, and whose it is. Nothing here imports TensorFlow."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import filelock

from data_prep.manifest import describe_changes, manifest_of
from data_prep.records import Dataset
from editbase.cache import library_versions
from editbase.errors import UserError
from editbase.files import RUNS, atomic_path, remove_partials
from editcore.checkpoint import read_metadata
from editcore.config import RunConfig

FORMAT = 1


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.config_file = self.folder / "config.json"
        self.data_file = self.folder / "data.json"
        self.metrics_file = self.folder / "metrics.jsonl"
        self.report_file = self.folder / "report.html"
        self.samples = self.folder / "samples"
        self.evaluation = self.folder / "evaluation"
        self.events = self.folder / "tensorboard"
        self.saved_model = self.folder / "saved_model" / "1"
        self.finder_file = self.folder / "finder.safetensors"
        self.weights_file = self.folder / "weights.safetensors"

    @classmethod
    def named_or_newest(cls, folder: str | None, task: str) -> Run:
        """The run in `folder`; without one, the run of `task` under `runs/` that was trained last."""
        if folder:
            return cls(folder)
        if not (runs := cls.all_of(task)):
            raise UserError(f"There is no trained {task} run under {RUNS.resolve()}: train one, or give --run.")
        return runs[-1]

    @classmethod
    def all_of(cls, task: str) -> list[Run]:
        """Those under `runs/`, the one that was trained last at the end."""
        files = sorted(RUNS.glob("*/checkpoints/latest.safetensors"), key=lambda file: file.stat().st_mtime)
        return [run for file in files if (run := cls(file.parent.parent)).description()["config"]["task"] == task]

    def checkpoint(self, name: str) -> Path:
        return self.folder / "checkpoints" / f"{name}.safetensors"

    def trained(self, name: str) -> Path:
        """A checkpoint that must exist."""
        if not self.checkpoint(name).is_file():
            raise UserError(f"{self.folder} has no {name} checkpoint yet: train it further.")
        return self.checkpoint(name)

    def step(self, name: str) -> int:
        """Of a checkpoint."""
        return int(read_metadata(self.trained(name))["step"])

    def exported(self, kind: type[RunConfig]) -> Path:
        """The weights file that a run of a helper network ends with."""
        self.config(kind)
        if not self.weights_file.is_file():
            raise UserError(f"{self.folder} has no {self.weights_file.name}: that run has not finished training.")
        return self.weights_file

    def description(self) -> dict[str, Any]:
        """The content of `config.json`."""
        if not self.config_file.is_file():
            cause = "has no config.json" if self.folder.exists() else "does not exist"
            raise UserError(f"The run folder {self.folder} {cause}.")
        try:
            description = json.loads(self.config_file.read_bytes())
            version, _ = description["format"], description["config"]["task"]
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.config_file} is not the config of a sceneedit run.") from error
        if version != FORMAT:
            raise UserError(f"{self.folder} has format {version}, and this release reads format {FORMAT}: upgrade it.")
        return description

    def config[Config: RunConfig](self, kind: type[Config]) -> Config:
        stored, task = self.description()["config"], kind.model_fields["task"].default
        if stored["task"] != task:
            raise UserError(f"{self.folder} holds a {stored['task']} run, not a {task} run.")
        try:
            return kind.model_validate(stored)
        except ValueError as error:
            raise UserError(f"{self.config_file} holds settings that this release does not accept.") from error

    def metrics(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`, less a last line that was cut short."""
        text = self.metrics_file.read_text() if self.metrics_file.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def evaluated(self, step: int) -> bool:
        """Whether the held-out photos were measured at this step, and reported."""
        return self.report_file.is_file() and any(row["step"] == step and "score" in row for row in self.metrics())

    def export_is_current(self) -> bool:
        """Whether there is a SavedModel, and no training since."""
        latest = self.checkpoint("latest")
        return self.saved_model.is_dir() and self.saved_model.stat().st_mtime >= latest.stat().st_mtime

    def require_free_for(self, config: RunConfig) -> None:
        """Refuse a folder that holds anything but this very run."""
        if not self.config_file.exists():
            if self.folder.is_file() or any(not entry.name.startswith(".") for entry in self.folder.glob("*")):
                raise UserError(f"{self.folder} is neither empty nor a run folder: choose another --run.")
            return
        stored, asked = (one.with_absolute_paths().flat() for one in (self.config(type(config)), config))
        free = {*config.FREE_TO_CHANGE, *(key for key in config.PATHS if _moved(stored[key], asked[key]))}
        free |= {"data", "more_data"}.intersection(config.PATHS if self.data_file.exists() else ())
        if changed := [key for key in asked if key not in free and asked[key] != stored[key]]:
            changes = "; ".join(f"{key} is {stored[key]!r} there, not {asked[key]!r}" for key in changed[:3])
            raise UserError(f"{self.folder} holds a run with another config ({changes}): choose another --run.")

    def require_same_data(self, dataset: Dataset) -> None:
        """Refuse to go on with other photos or annotations than the run has learned from. Where they lie is free."""
        if self._knows_its_data() and (
            changes := describe_changes(json.loads(self.data_file.read_bytes()), manifest_of(dataset.trainval()))
        ):
            raise UserError(
                f"The photos in {dataset.root} are not those that {self.folder} learned from: {changes}. "
                "To train on them as they are now, choose another --run; to continue this run, put them back."
            )

    @contextmanager
    def claimed(self, config: RunConfig, data_stats: dict[str, int], dataset: Dataset | None = None) -> Iterator[None]:
        """Hold the folder for one training process. Start it if it is new, and follow what has moved."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self.require_free_for(config)
            for folder in (self.folder, self.checkpoint("latest").parent, self.saved_model.parent, self.samples):
                remove_partials(folder)
            settings = config.model_dump()
            description = {"format": FORMAT, "config": settings, "data": data_stats, "versions": library_versions()}
            if self.config_file.exists():
                (description := self.description())["config"] |= {key: settings[key] for key in config.PATHS}
            with atomic_path(self.config_file) as draft:
                draft.write_text(json.dumps(description, indent=2) + "\n")
            if dataset and not self._knows_its_data():
                with atomic_path(self.data_file) as draft:
                    draft.write_text(json.dumps(manifest_of(dataset.trainval())) + "\n")
            yield

    def _knows_its_data(self) -> bool:
        return self.data_file.exists() and self.checkpoint("latest").exists()

    def require_idle(self) -> None:
        if self.config_file.exists():
            with self._locked():
                pass

    def _locked(self) -> AbstractContextManager[object]:
        """The system frees the lock when its process dies."""
        try:
            return filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise UserError(f"Another process is training in {self.folder}.") from error


def _moved(stored: Any, asked: Any) -> bool:
    """Whether a path setting names the same folders in a new place: each old one is gone, and had the same name."""
    old, new = ([Path(path) for path in ([one] if isinstance(one, str) else one)] for one in (stored, asked))
    return [path.name for path in old] == [path.name for path in new] and not any(map(Path.exists, {*old} - {*new}))


def require_export_folder(folder: Path, *, overwrite: bool) -> None:
    contents = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    if contents - {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}:
        raise UserError(f"{folder} holds other files than a SavedModel: choose another --out.")
    if contents and not overwrite:
        raise UserError(f"{folder} holds a SavedModel already: choose another --out, or give --overwrite.")
