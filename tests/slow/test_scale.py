"""Several machines, float16, and data that does not fit in memory."""

import json
import os
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from line_task import CONFIG, Line
from safetensors.numpy import load_file

from data_prep.dataflow import batches
from editbase import store as store
from editbase.environment import limit_op_threads
from editbase.errors import UserError
from editcore.run import Run
from editcore.training import devices as devices_module
from editcore.training.cluster import Worker
from editcore.training.devices import Devices
from editcore.training.loop import Trainer
from editcore.training.optimizer import FusedAdam, LossScale
from editcore.training.step import TrainStep
from editcore.training.task import Losses
from objrm.evaluation.judge.task import prepare

ROOT = Path(__file__).parents[2]


def cluster(folder, flags, **last_workers_environment):
    """Run two workers on loopback, each with a run folder of its own. Gives their statuses and what they said."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        hosts = [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]

    def work(number):
        place = {"cluster": {"worker": hosts}, "task": {"type": "worker", "index": number}}
        own = {"TF_CONFIG": json.dumps(place), "STATE": str(folder / f"state{number}"), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, ROOT / "tests/slow/cluster_worker.py", *flags, "--run", folder / f"run{number}"]
        environment = os.environ | own | (last_workers_environment if number else {})
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, (0, 1)))


def test_two_workers_resume_after_a_kill_and_end_as_two_replicas_do(tiny, demo, two_replicas, tmp_path):
    config = tiny["judge"].changed({"evaluate_every": 4})
    keys = ("batch_size", "precision", "optimizer.warmup", "size", "schedule_steps", "evaluate_every")
    flags = [
        "--task",
        "judge",
        "--data",
        demo.root,
        "--steps",
        "10",
        "--set",
        *(f"{k}={config.flat()[k]}" for k in keys),
    ]
    straight = Run(tmp_path / "straight")
    Trainer(prepare(config, demo), config, straight, Devices(two_replicas, "float32", xla=False)).train(10)

    chief, killed = cluster(tmp_path, flags, KILL_AT="6")
    assert (chief.returncode, killed.returncode) == (1, -9), killed.stderr
    assert "Another worker has stopped" in chief.stderr
    assert Run(tmp_path / "run0").step("latest") == 4

    for worker in cluster(tmp_path, flags):
        assert worker.returncode == 0 and "2 workers in float32, from step 4" in worker.stdout, worker.stderr
    first, second = (load_file(tmp_path / f"state{number}") for number in (0, 1))
    np.testing.assert_equal(first, second)
    for name, expected in load_file(straight.checkpoint("latest")).items():
        np.testing.assert_allclose(first[name], expected, atol=1e-5, err_msg=name)
    assert Run(tmp_path / "run0").weights_file.exists() and not (tmp_path / "run1").exists()


def test_workers_shares_make_up_the_batch_and_none_reads_anothers():
    def first_two(share):
        stream = batches(
            lambda draw: {"n": np.array(draw.rng.integers(10**9))}, seed=0, batch_size=6, step=3, share=share
        )
        return np.array([next(stream)["n"] for _ in range(2)])

    np.testing.assert_array_equal(np.hstack([first_two((number, 3)) for number in range(3)]), first_two((0, 1)))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 0}}, (0, 2)),
        ({"cluster": {"worker": ["a:1"], "chief": ["b:1"]}, "task": {"type": "worker", "index": 0}}, (1, 2)),
        ({}, (0, 1)),
        ({"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}, "has no worker 1"),
        ({"cluster": {"ps": ["a:1"]}, "task": {"type": "worker"}}, "cluster.ps"),
    ],
)
def test_tf_config_gives_a_place_or_names_its_mistake(monkeypatch, config, expected):
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            Worker.find()
    else:
        assert Worker.find() == expected


@pytest.mark.parametrize(("capabilities", "expected"), [([(8, 0), (9, 0)], "bfloat16"), ([(9, 0), (7, 5)], "float16")])
def test_a_gpu_without_bfloat16_brings_float16(monkeypatch, capabilities, expected):
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": gpu})
    assert devices_module.best_precision(capabilities) == expected


def test_fused_adam_is_kerass():
    results = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        weight, optimizer = keras.Variable(np.float32([1, -2, 3])), kind(0.1, 0.5, 0.99, 1e-8, weight_decay=0.1)
        for gradient in np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32):
            optimizer.apply([tf.constant(gradient)], [weight])
        results.append(np.hstack([weight.numpy(), *(slot.numpy() for slot in optimizer.variables)]))
    np.testing.assert_allclose(*results, rtol=1e-5)


class Faint(Line):
    """Its loss is `x` times a float16 layer's output, and so is the gradient that reaches that layer."""

    def losses(self, batch, step, random, due):
        return Losses({"line": tf.reduce_sum(batch["x"] * tf.cast(self.net(tf.ones([1, 1])), tf.float32))}, {}, {})


def test_float16_keeps_faint_gradients_and_skips_an_overflow_on_any_replica(two_replicas, monkeypatch):
    monkeypatch.setattr(LossScale, "PATIENCE", 2)
    devices = Devices(two_replicas, "float16", xla=False)
    with devices.building():
        train_step = TrainStep(task := Faint(), CONFIG, devices)

    def step(*gradients):
        before, terms = task.net.bias.numpy(), train_step.step({"x": np.float32(gradients)[:, None]})
        return float(terms["line_gradient"]), float(terms["line_loss_scale"]), task.net.bias.numpy() != before

    assert step(1e-8, 1e-8) == (pytest.approx(2**0.5 * 1e-8, rel=1e-2), 2**14, True)
    assert step(1e-8, 6) == (0, 2**13, False)
    assert [step(1e-8, 6)[1:] for _ in range(2)] == [(2**13, True), (2**14, True)]
    train_step.scales["line"].value.assign(2.0**-8)
    assert not np.isfinite(step(1e-8, np.nan)[0])


def test_a_run_goes_on_in_another_precision(tmp_path):
    for steps, precision in ((2, "float32"), (4, "float16"), (6, "float32")):
        Trainer(Line, CONFIG.changed({"precision": precision}), run := Run(tmp_path / "run")).train(steps)
    assert [(row["step"], "line_loss_scale" in row) for row in run.metrics() if "error" in row] == [
        (2, False),
        (4, True),
        (6, False),
    ]


def test_the_store_gives_back_what_it_was_given_and_holds_none_of_it_in_memory(monkeypatch):
    monkeypatch.setattr(store, "_LEFT_FREE", 0)

    def make(number):
        made.append(number)
        return np.full((100 + number, 1000), number, np.uint16)[:, ::-1]

    made, recall = [], store.disk_cached(make)
    tracemalloc.start()
    with ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            assert all(pool.map(lambda n: np.array_equal(recall(n), np.full((100 + n, 1000), n)), range(100)))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert sorted(made) == list(range(100)) and held < 2**20


def test_a_nearly_full_disk_is_left_alone(monkeypatch):
    monkeypatch.setattr(store.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    numbers = iter(range(9))
    recall = store.disk_cached(lambda _: np.array([next(numbers)]))
    assert [recall("same")[0] for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(("cores", "own", "threads"), [(2, None, "1"), (3, None, None), (2, "2", "2")])
def test_operations_keep_to_one_thread_only_where_the_branches_fill_the_cores(monkeypatch, cores, own, threads):
    monkeypatch.setattr(os, "environ", {"TF_NUM_INTRAOP_THREADS": own} if own else {})
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: cores)
    limit_op_threads(2)
    assert os.environ.get("TF_NUM_INTRAOP_THREADS") == threads
