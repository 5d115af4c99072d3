"""A remover's training, as it reads every photo and every class of its data."""

import time
from pathlib import Path
from unittest import mock

import train_tf
from benchmarks.measure import gigabytes
from benchmarks.ours.training import built
from data_prep.dataflow import batches
from editcore.training.command import plan
from editcore.training.loop import Trainer
from editcore.training.task import Evaluation
from objrm.config import RemoveConfig
from objrm.training.task import prepare


def start_up(data: Path) -> tuple[float, float]:
    """Seconds until the first batch is ready, and the peak memory."""
    started = time.perf_counter()
    config, task, _ = built(["--task", "remove", "--data", str(data)])
    next(batches(task.sampler, seed=0, batch_size=config.batch_size))
    return time.perf_counter() - started, gigabytes("VmHWM")


def memory(data: Path, folder: Path) -> tuple[float, float]:
    """What is in use at a run's second evaluation, and at its eighth."""
    flags = [
        "--task",
        "remove",
        "--data",
        str(data),
        "--run",
        str(folder),
        "--set",
        "batch_size=4",
        "evaluate_every=125",
    ]
    config, dataset, run = plan(train_tf.parse_flags(flags))
    assert isinstance(config, RemoveConfig)
    trainer, used = Trainer(prepare(config, dataset), config, run), []
    evaluate = trainer.task.evaluate

    def noted() -> Evaluation:
        used.append(gigabytes("VmRSS"))
        return evaluate()

    with mock.patch.multiple(trainer.task, evaluate=noted, export=mock.Mock()):
        trainer.train(1000)
    return used[1], used[-1]
