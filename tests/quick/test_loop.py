"""The loop's own behaviour, on a task that fits a line."""

import errno
import itertools
import json
import os
import pickle
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from line_task import CONFIG, Line
from safetensors.numpy import load_file

from editbase.errors import UserError
from editcore.checkpoint import read_metadata
from editcore.config import Adam
from editcore.run import Run
from editcore.training.devices import Devices
from editcore.training.loop import Trainer
from editcore.training.optimizer import learning_rate
from editcore.training.step import TrainStep
from editcore.training.task import Buffer, Losses, MovingAverage, Update


class Killed(BaseException):
    pass


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run")


def trainer(run, config=CONFIG, **options):
    return Trainer(lambda: Line(**options), config, run)


def saved_step(run, name="latest"):
    return int(read_metadata(run.checkpoint(name))["step"])


def test_the_export_can_wait_for_a_later_command(run):
    (first := trainer(run)).train(4, export=False)
    assert run.evaluated(4) and not run.evaluated(3) and not first.task.exported
    (second := trainer(run)).train(4)
    assert second.task.exported and saved_step(run) == 4


def test_it_learns_exports_and_fills_the_run_folder(run):
    learner = trainer(run, CONFIG.changed({"evaluate_every": 30}))
    learner.train()
    assert learner.task.ema.kernel.numpy().item() == pytest.approx(3, abs=0.15)
    assert learner.task.exported
    assert [row["step"] for row in run.metrics() if "error" in row] == list(range(2, 61, 2))
    assert {"tensorflow", "keras"} <= set(run.description()["versions"])
    assert list(run.events.glob("events.*"))
    page = run.report_file.read_text()
    assert "Step 30" in page and "Step 60" in page
    assert "&lt;b&gt;photos" in page and "<b>" not in page


def test_the_best_checkpoint_has_the_lowest_score_across_restarts(run):
    trainer(run, scores=[5, 1]).train(8)
    trainer(run, scores=[3]).train(12)
    assert (saved_step(run, "best"), saved_step(run)) == (8, 12)


def test_a_polished_checkpoint_outranks_any_before_it(run):
    trainer(run, CONFIG.changed({"schedule_steps": 4, "polish_steps": 8}), scores=[1, 2, 3]).train()
    assert (saved_step(run, "best"), saved_step(run)) == (8, 12)


def test_a_finished_run_is_left_as_it_is(run):
    trainer(run).train(4)
    rows = run.metrics()
    trainer(run).train(3)
    assert (saved_step(run), run.metrics()) == (4, rows)


def test_a_non_finite_loss_names_its_term_and_keeps_the_last_good_state(run):
    with pytest.raises(UserError, match="step 7: fragile stopped being finite"):
        trainer(run, poison_at=6).train()
    assert saved_step(run) == 4


def test_what_a_killed_process_logged_past_its_checkpoint_is_dropped(run):
    trainer(run).train(4)
    with run.metrics_file.open("a") as file:
        file.write(json.dumps({"step": 6, "error": -1}) + '\n{"step": 8, "err')
    trainer(run).train(8)
    assert [row["step"] for row in run.metrics() if "error" in row] == [2, 4, 6, 8]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first(run, number):
    learner = trainer(run)
    step = learner.train_step.step

    def signalling_step(batch):
        if learner.train_step.count.numpy() == 2:
            os.kill(os.getpid(), number)
        return step(batch)

    learner.train_step.step = signalling_step
    with pytest.raises(KeyboardInterrupt, match="Saved step 3"):
        learner.train()
    assert saved_step(run) == 3


def test_the_clock_stops_a_run_cleanly(run):
    learner = trainer(run)
    learner.train(deadline=time.monotonic())
    assert (saved_step(run), saved_step(run, "best"), learner.task.exported) == (1, 1, True)


def test_a_folder_takes_one_trainer_at_a_time(run):
    with run.claimed(CONFIG, {}), pytest.raises(UserError, match="Another process"):
        trainer(run).train(1)


def test_a_busy_folder_is_refused_before_any_work(run):
    with run.claimed(CONFIG, {}), pytest.raises(UserError, match="Another process"):
        run.require_idle()
    run.require_idle()


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), Killed()])
def test_a_run_resumes_exactly_from_a_failure_at_any_write(tmp_path, monkeypatch, failure):
    """A kill is a failure after which nothing is cleaned up."""
    config, rename = CONFIG.changed({"evaluate_every": 2}), Path.replace
    learner = trainer(straight := Run(tmp_path / "straight"), config)
    start = {name: variable.numpy() for name, variable in learner.train_step.state().items()}

    def train(run, fail_at=None):
        """As a new process would, but with the step traced already. Gives the number of files written."""
        writes = itertools.count()

        def failing(draft, path):
            if next(writes) == fail_at:
                raise failure
            return rename(draft, path)

        for name, variable in learner.train_step.state().items():
            variable.assign(start[name])
        learner._run, learner._unlogged = run, []
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", failing)
            if fail_at is not None and isinstance(failure, Killed):
                patch.setattr(tempfile.TemporaryDirectory, "cleanup", lambda self: self._finalizer.detach())
            learner.train(4)
        return next(writes)

    for place in range(train(straight)):
        run = Run(tmp_path / str(place))
        with pytest.raises((Killed, UserError), match=r"^$|no room left"):
            train(run, place)
        train(run)
        np.testing.assert_equal(*(load_file(one.checkpoint("latest")) for one in (run, straight)))
        assert [row["step"] for row in run.metrics() if "error" in row] == [2, 4]
        assert run.report_file.exists() and run.checkpoint("best").exists()
        assert not list(run.folder.rglob(".partial*"))


def test_a_pickle_in_a_checkpoints_place_is_refused_unopened(run, tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    trainer(run).train(1)
    run.checkpoint("latest").write_bytes(pickle.dumps(Opens()))
    with pytest.raises(UserError, match="Cannot read the weights"):
        trainer(run).train(2)
    assert not (tmp_path / "ran").exists()


def test_a_batch_must_divide_among_the_devices(run, two_replicas):
    devices = Devices(two_replicas, "float32", xla=False)
    with pytest.raises(UserError, match="batch_size=3"):
        Trainer(Line, CONFIG.changed({"batch_size": 3}), run, devices)


def test_xla_on_two_replicas_takes_the_same_step(tmp_path, two_replicas):
    kernels = []
    for xla in (False, True):
        devices = Devices(two_replicas, "float32", xla)
        learner = Trainer(Line, CONFIG, Run(tmp_path / str(xla)), devices)
        learner.train(3)
        kernels.append(learner.task.net.kernel.numpy())
    np.testing.assert_allclose(*kernels, rtol=1e-5)


def test_the_rate_rises_holds_and_falls_to_its_floor():
    schedule = partial(learning_rate, Adam(rate=1, warmup=3, hold=0.5, floor=0.1), 100)
    assert [float(schedule(step)) for step in (0, 3, 50, 75, 100, 500)] == pytest.approx([0.25, 1, 1, 0.55, 0.1, 0.1])


def test_a_moving_average_starts_at_its_first_observation():
    ema = MovingAverage((), 0.9)
    for value in (10.0, 20.0):
        ema.observe(tf.constant(value), tf.distribute.get_strategy())
    assert float(ema.value.numpy()) == pytest.approx(11)


def test_updates_take_turns_and_their_terms_are_logged_apart(run):
    class Turns(Line):
        def __init__(self):
            super().__init__()
            self.updates = {
                "even": Update(self.net, Adam(), due=lambda step: step % 2 == 0),
                "odd": Update(self.ema, Adam(), due=lambda step: step % 2 == 1),
            }

        def losses(self, batch, step, random, due):
            (name,) = due
            total = tf.reduce_sum(self.updates[name].network(batch["x"]))
            return Losses({name: total}, {name: tf.cast(step, tf.float32)}, {})

    learner = Trainer(Turns, CONFIG.changed({"log_every": 5, "evaluate_every": 5}), run)
    learner.train(5)
    assert [int(optimizer.iterations.numpy()) for optimizer in learner.train_step.optimizers.values()] == [3, 2]
    assert (run.metrics()[0]["even"], run.metrics()[0]["odd"]) == ((0 + 2 + 4) / 3, (1 + 3) / 2)


def test_a_buffer_holds_every_replicas_share_of_the_last_batch(two_replicas):
    class Remembers(Line):
        def losses(self, batch, step, random, due):
            return super().losses(batch, step, random, due)._replace(observed={"last": batch["x"]})

    devices = Devices(two_replicas, "float32", xla=False)
    with devices.building():
        task = Remembers()
        task.memories = {"last": Buffer((2, 1))}
        train_step = TrainStep(task, CONFIG, devices)
    for values in ([[1], [2]], [[3], [4]]):
        train_step.step({"x": np.array(values, np.float32)})
    assert train_step.state()["last.value"].numpy().tolist() == [[3], [4]]
