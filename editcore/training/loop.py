"""The one training loop. It owns devices, checkpoints, resuming, logging, evaluation and export."""

import errno
import hashlib
import itertools
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_prep.dataflow import batches
from data_prep.records import Dataset
from editbase.errors import UserError
from editcore.checkpoint import load_variables, read_metadata, save_variables
from editcore.config import RunConfig
from editcore.run import Run
from editcore.training.devices import Devices
from editcore.training.logging import MetricsLogger
from editcore.training.report import write_report
from editcore.training.step import LOSS_SCALE, TrainStep
from editcore.training.task import Evaluation, Task

_LOST = tf.errors.UnavailableError | tf.errors.AbortedError | tf.errors.CancelledError | tf.errors.DeadlineExceededError


class Trainer:
    """Trains a task into a run folder, from that folder's latest checkpoint if it has one.

    Of a cluster's processes, all take the steps, and the chief alone reads and writes the folder. That remembers
    the `dataset`.
    """

    def __init__(
        self,
        make_task: Callable[[], Task],
        config: RunConfig,
        run: Run,
        devices: Devices | None = None,
        dataset: Dataset | None = None,
    ) -> None:
        self._config, self._run, self._devices = config, run, devices or Devices.find(config.precision)
        self._chief, self._dataset = self._devices.worker.is_chief, dataset
        keras.utils.set_random_seed(config.seed)
        with self._failures_explained(), self._devices.building():
            self.task = make_task()
            self.train_step = TrainStep(self.task, config, self._devices)
        self._step, self._seconds, self._saved_at = 0, 0.0, time.monotonic()
        self._verdict = ""
        self._unlogged: list[dict[str, float]] = []

    def train(self, steps: int | None = None, deadline: float = math.inf, *, export: bool = True) -> None:
        """Train up to the absolute step `steps`, or until `time.monotonic()` reaches `deadline`; then `export`.

        SIGTERM and Ctrl-C finish the step, save, and raise `KeyboardInterrupt`.
        """
        claim = self._run.claimed(self._config, self.task.data_stats, self._dataset) if self._chief else nullcontext()
        with self._failures_explained(), claim:
            self._require_agreement()
            self._resume()
            with _deferred_signals() as signalled:
                self._advance(steps or self._config.last_step, deadline, signalled)
                self._save()
                interrupted = self._devices.all_reduce_any(signalled.is_set())
            if interrupted:
                raise KeyboardInterrupt(f"Saved step {self._step} in {self._run.folder}. The same command continues.")
            if self._chief:
                self._finish(export=export)
            self._devices.all_reduce_any(False)  # a process that left early would count as lost

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        """TensorFlow has one kind of error for a full memory and a full disk."""
        try:
            yield
        except (OSError, tf.errors.OpError, MemoryError) as error:
            if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
                raise UserError(
                    f"There is no room left for {self._run.folder}. Make some, and the same command continues."
                ) from error
            if isinstance(error, tf.errors.ResourceExhaustedError | MemoryError):
                raise UserError(
                    f"Out of memory: lower batch_size from {self._config.batch_size} with --set, in a new --run."
                ) from error
            if self._devices.worker.world_size > 1 and isinstance(error, _LOST):
                raise UserError("Another worker has stopped. Start them all again, and they continue.") from error
            raise

    def _require_agreement(self) -> None:
        """Workers with other settings or other data would drift apart in silence."""
        shared = self._config.recipe(), self.task.data_stats
        digest = np.frombuffer(hashlib.sha256(repr(shared).encode()).digest(), np.uint8)
        if self._devices.all_reduce_any(not np.array_equal(self._devices.broadcast(digest), digest)):
            raise UserError(
                "The workers differ in their settings or their data: give each the same command and photos."
            )

    def _resume(self) -> None:
        """The chief hands its checkpoint to the others, which need not see its folder."""
        state, latest = self.train_step.state(), self._run.checkpoint("latest")
        if stored := self._chief and latest.exists():
            load_variables(latest, state, optional=LOSS_SCALE)
            self._seconds = float(read_metadata(latest)["seconds"])
        if self._devices.worker.world_size > 1 and self._devices.all_reduce_any(stored):
            for variable in state.values():
                variable.assign(self._devices.broadcast(np.asarray(variable.numpy())))
        self._step = int(self.train_step.count.numpy())
        if self._chief:
            self.task.begin(self._run)
            self._logger = MetricsLogger(self._run, self._step)

    def _advance(self, steps: int, deadline: float, signalled: threading.Event) -> None:
        config, devices, overdue = self._config, self._devices, False
        options = {"seed": config.seed, "batch_size": config.batch_size, "workers": config.workers}
        stream = batches(self.task.sampler, step=self._step, share=devices.worker, **options)
        print(f"Training {self._run.folder} on {devices}, from step {self._step}.", flush=True)
        with tqdm(total=max(steps, self._step), initial=self._step, unit="step", smoothing=0.02, mininterval=1) as bar:
            while not devices.all_reduce_any(self._step >= steps or overdue or signalled.is_set()):
                self._take_step(stream)
                if self._step % config.log_every == 0:
                    self._log()
                if self._chief and self._step % config.evaluate_every == 0:
                    self._save()
                    first = itertools.islice(self._evaluate().metrics.items(), 1)
                    bar.set_postfix({f"held_out_{name}": f"{value:.3f}" for name, value in first}, refresh=False)
                elif time.monotonic() - self._saved_at > 60 * config.checkpoint_minutes:
                    self._save()
                if (seconds_left := deadline - time.monotonic()) < math.inf:  # so that the bar's time left is true
                    affordable = int(max(seconds_left, 0) * (bar.format_dict["rate"] or steps))
                    bar.total = min(steps, self._step + affordable)
                bar.update()
                overdue = seconds_left <= 0

    def _finish(self, *, export: bool) -> None:
        if not self._run.evaluated(self._step):
            self._evaluate()
        if idle := [name for name, one in self.task.updates.items() if not any(map(one.due, range(self._step)))]:
            raise UserError(
                f"Nothing is exported, as {' and '.join(idle)} had no turn to learn by step {self._step}. "
                f"{self._run.folder} is saved: continue it with more --steps or --minutes."
            )
        if export:
            self.task.export(self._run)
        if self._verdict:
            print(f"{self._verdict}\nThe sheet of held-out edits is {max(self._run.samples.glob('[0-9]*.jpg'))}.")

    def _take_step(self, stream: Iterator[dict[str, np.ndarray]]) -> None:
        started = time.monotonic()
        batch = next(stream)
        waited = time.monotonic() - started
        terms = {name: float(value) for name, value in self.train_step.step(batch).items()}
        self._step += 1
        if broken := [name for name, value in terms.items() if not math.isfinite(value)]:
            raise UserError(
                f"Training stopped at step {self._step}: {', '.join(broken)} stopped being finite. "
                f"{self._run.folder} keeps its last good checkpoint; try a new run with a lower optimizer.rate."
            )
        seconds = time.monotonic() - started
        self._seconds += seconds
        self._unlogged.append(terms | {"step_seconds": seconds, "wait_seconds": waited})

    def _log(self) -> None:
        """Write the means since the last row."""
        rows, self._unlogged = self._unlogged, []
        if rows and self._chief:
            names = dict.fromkeys(name for row in rows for name in row)
            means = {name: float(np.mean([row[name] for row in rows if name in row])) for name in names}
            self._logger.write(self._step, means | {"seconds": self._seconds})

    def _evaluate(self) -> Evaluation:
        result, best = self.task.evaluate(), self._run.checkpoint("best")
        metadata = {"step": str(self._step), "score": repr(result.score)}
        self._logger.show(self._step, result.sheet)  # first, so that a best checkpoint always has its sheet
        if not best.exists() or self._rank(metadata) <= self._rank(read_metadata(best)):
            save_variables(best, self.train_step.weights(), metadata)
        held_out = {f"held_out/{name}": value for name, value in result.metrics.items()}
        self._logger.write(self._step, held_out | {"score": result.score})
        write_report(self._run, self._run.step("best"), result)
        self._verdict = result.verdict
        return result

    def _rank(self, metadata: dict[str, str]) -> tuple[bool, float]:
        """Of a checkpoint; lower is better."""
        unpolished = self._config.polish_steps > 0 and int(metadata["step"]) <= self._config.schedule_steps
        return unpolished, float(metadata["score"])

    def _save(self) -> None:
        self._log()
        metadata = {"step": str(self._step), "seconds": repr(self._seconds)}
        if self._chief:
            save_variables(self._run.checkpoint("latest"), self.train_step.state(), metadata)
        self._saved_at = time.monotonic()


@contextmanager
def _deferred_signals() -> Iterator[threading.Event]:
    """Inside the block, Ctrl-C and SIGTERM only set the event. Python gives signals to the main thread alone."""
    received = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: received.set()) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
