"""The helper networks as single small files: what their runs export, and what the package ships."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import keras

from data_prep.errors import UserError
from editcore.run import Config, Run
from editcore.tensor_files import read_notes
from editcore.weights import load_variables, named_variables, save_variables

Network = TypeVar("Network", bound=keras.Layer)


def export_network(
    run: Run, name: str, kind: type[Config], build: Callable[[Config], Network], checkpoint: str = "best"
) -> None:
    """Write a checkpoint's average of the update `name` in float16, with its config. Paths keep only their names."""
    config = run.config(kind)
    network = build(config)
    load_variables(run.checkpoint(checkpoint), named_variables(network, f"{name}_average"))
    portable = config.changed({key: Path(getattr(config, key)).name for key in config.PATHS})
    notes = {"task": config.task, "config": portable.model_dump_json()}
    save_variables(run.weights_file, named_variables(network), notes, "float16")


def load_network(path: Path, kind: type[Config], build: Callable[[Config], Network]) -> tuple[Network, Config]:
    notes, task = read_notes(path), kind.model_fields["task"].default
    if notes.get("task") != task:
        raise UserError(f"{path} does not hold the weights of a {task} run.")
    config = kind.model_validate_json(notes["config"])
    network = build(config)
    load_variables(path, named_variables(network))
    return network, config
