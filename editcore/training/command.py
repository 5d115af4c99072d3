"""The work of `train_tf.py`. All that can be checked is checked before TensorFlow is imported."""

import importlib
import math
import time
from argparse import Namespace

from data_prep.demo import DEMO
from data_prep.records import Dataset
from editbase.environment import limit_op_threads, load_tensorflow
from editbase.errors import UserError, unknown
from editbase.files import RUNS
from editcore.config import MergedDataConfig, RunConfig, parse_assignments
from editcore.run import Run
from editcore.training.cluster import Worker

_SETTING_FLAGS = (
    *("data", "more_data", "seed", "supervision", "source", "target", "mask_run"),
    *("classes", "prior", "prior_data", "prior_count"),
)


def make_config(flags: Namespace) -> RunConfig:
    """The preset; then what the demo set changes, if it is used; then the flags and `--set`, and what they imply."""
    module = importlib.import_module(flags.config_module)
    if flags.preset not in module.PRESETS:
        raise unknown("preset", flags.preset, module.PRESETS)
    preset = module.PRESETS[flags.preset]
    demo = {} if flags.data is not None else module.DEMO_CHANGES.get(flags.preset, {}) | {"data": DEMO}
    changes = {}
    for key in _SETTING_FLAGS:
        if (value := getattr(flags, key)) is not None:
            if key == "more_data" and not isinstance(preset, MergedDataConfig):
                raise UserError(f"--task {flags.task} takes one --data.")
            if key not in preset.flat():
                raise UserError(f"--task {flags.task} takes no --{key.replace('_', '-')}.")
            changes[key] = value
    changes |= parse_assignments(flags.set)
    return preset.changed(demo | preset.implied(changes) | changes).with_absolute_paths()


def plan(flags: Namespace) -> tuple[RunConfig, Dataset, Run]:
    """The checked config, its data, and the folder to train in."""
    config = make_config(flags)
    dataset = config.read_data()
    config = config.completed(dataset)
    config.check(dataset)
    run = Run(flags.run or RUNS / config.run_name)
    run.require_free_for(config)
    run.require_same_data(dataset)
    return config, dataset, run


def train(flags: Namespace) -> None:
    deadline = time.monotonic() + 60 * (flags.minutes or math.inf)
    config, dataset, run = plan(flags)
    if flags.data is None:
        print("No --data: using the demo set, pictures drawn by code. Its figures say nothing about photos.")
    if flags.dry_run:
        settings = (f"{key} = {value!r}" for key, value in config.flat().items())
        print(*settings, f"Would train in {run.folder}.", sep="\n")
        return

    if chief := Worker.find().is_chief:
        run.require_idle()
    limit_op_threads(config.BRANCHES)
    load_tensorflow()
    from editcore.training.devices import Devices
    from editcore.training.loop import Trainer

    devices = Devices.find(config.precision)
    make_task = importlib.import_module(flags.task_module).prepare(config, dataset)
    Trainer(make_task, config, run, devices, dataset).train(flags.steps, deadline, export=flags.export)
    print(f"Done. See {run.report_file}." if chief else "Done. The chief has the run folder.")
