"""Steps and samples, as the training loop takes them."""

import importlib
import itertools
import math
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import tensorflow as tf

import train_tf
from benchmarks.measure import warm_seconds
from data_prep.dataflow import batches
from editbase.environment import limit_op_threads
from editcore.config import RunConfig
from editcore.training.command import plan
from editcore.training.devices import Devices
from editcore.training.step import TrainStep
from editcore.training.task import Task

_SAMPLES = 2000


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def precision() -> str:
    """On the CPU."""
    tf.config.set_visible_devices([], "GPU")
    return Devices.find().precision


def step_seconds(name: str, data: Path, changes: Mapping[str, Any], gpu: bool = False) -> tuple[float, int]:
    """Of a `paper` preset, and its number of trained parameters."""
    if not gpu:
        tf.config.set_visible_devices([], "GPU")
    settings = [f"{key}={value}" for key, value in changes.items()]
    config, task, train_step = built(["--task", name, "--preset", "paper", "--data", str(data), "--set", *settings])
    stream = batches(task.sampler, seed=0, batch_size=config.batch_size)

    def turns() -> None:
        for _ in range(2 if name == "remove" else 1):
            float(next(iter(train_step.step(next(stream)).values())))

    weights = (weight for update in task.updates.values() for weight in update.network.trainable_weights)
    return warm_seconds(turns, 20 if gpu else 3), sum(math.prod(weight.shape) for weight in weights)


def feed(flags: list[str], steps: int) -> tuple[float, float]:
    """The share of so many steps' time that is spent waiting; and samples a second from one core, once cached."""
    config, task, train_step = built(flags)
    stream = batches(task.sampler, seed=0, batch_size=config.batch_size, workers=config.workers)
    train_step.step(next(stream))
    waited, started = 0.0, time.perf_counter()
    for _ in range(steps):
        asked = time.perf_counter()
        batch = next(stream)
        waited += time.perf_counter() - asked
        float(next(iter(train_step.step(batch).values())))
    share = waited / (time.perf_counter() - started)

    cv2.setNumThreads(1)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # of this thread, and of those that it starts
    stream, count = batches(task.sampler, seed=0, batch_size=config.batch_size), _SAMPLES // config.batch_size
    return share, count * config.batch_size / warm_seconds(lambda: sum(1 for _ in itertools.islice(stream, count)))


def built(flags: list[str]) -> tuple[RunConfig, Task, TrainStep]:
    """All that `train_tf.py` does before its first step, but for writing the run folder."""
    with tempfile.TemporaryDirectory() as unused:
        config, dataset, _ = plan(train_tf.parse_flags([*flags, "--run", unused]))
    limit_op_threads(config.BRANCHES)
    devices = Devices.find()
    make = importlib.import_module(train_tf.TASKS[config.task][1]).prepare(config, dataset)
    with devices.building():
        return config, (task := make()), TrainStep(task, config, devices)
