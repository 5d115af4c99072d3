"""Which devices train, in what precision, and how the processes of a cluster keep in step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy._core._multiarray_umath import __cpu_features__ as cpu_features

from editcore.training.cluster import Worker


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    precision: str
    xla: bool
    worker: Worker = field(default_factory=Worker)

    @classmethod
    def find(cls, precision: str = "auto") -> Devices:
        """Every GPU, or else the CPU, of every machine. XLA is for GPUs only, as it slows a CPU's convolutions down.

        In a cluster, this waits for the other processes, and must come before TensorFlow computes anything.
        """
        gpus, worker = tf.config.get_visible_devices("GPU"), Worker.find()
        if worker.world_size > 1:
            strategy = tf.distribute.MultiWorkerMirroredStrategy()
        else:
            strategy = tf.distribute.MirroredStrategy(None if gpus else ["CPU:0"])
        devices = cls(strategy, precision, bool(gpus), worker)
        if precision == "auto":  # machines may differ, and all must scale their losses or none
            best = best_precision(gpus)
            lacking = [name for name in ("float32", "float16") if devices.all_reduce_any(best == name)]
            return cls(strategy, [*lacking, "bfloat16"][0], bool(gpus), worker)
        return devices

    @contextmanager
    def building(self) -> Iterator[None]:
        """Networks made in this block are mirrored on the devices, and compute in their precision."""
        previous = keras.config.dtype_policy()
        keras.config.set_dtype_policy("float32" if self.precision == "float32" else f"mixed_{self.precision}")
        try:
            with self.strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(previous)

    def all_reduce_any(self, value: bool) -> bool:
        """Whether `value` is true in any process. Like `broadcast`, it waits until all have called it."""
        return value if self.worker.world_size == 1 else bool(self._all_reduce_sum(np.float32(value)) > 0)

    def broadcast(self, value: np.ndarray) -> np.ndarray:
        """The chief's array. Every process gives one of the same shape."""
        if self.worker.world_size == 1:
            return value
        return self._all_reduce_sum(value if self.worker.is_chief else np.zeros_like(value)).astype(value.dtype)

    def _all_reduce_sum(self, value: Any) -> np.ndarray:
        return np.asarray(self._sum(np.ravel(value).astype(np.float64))).reshape(np.shape(value))

    @cached_property
    def _sum(self) -> Any:
        """Over the processes, each counted once however many replicas it has."""
        here = len(self.strategy.extended.worker_devices)

        def counted(value: tf.Tensor) -> tf.Tensor:
            first = tf.distribute.get_replica_context().replica_id_in_sync_group % here == 0
            return value * tf.cast(first, value.dtype)

        def total(value: tf.Tensor) -> tf.Tensor:
            return self.strategy.reduce("SUM", self.strategy.run(counted, (value,)), None)

        return tf.function(total, [tf.TensorSpec([None], tf.float64)], autograph=False)

    def __str__(self) -> str:
        names = ", ".join(name.rpartition("device:")[2] for name in self.strategy.extended.worker_devices)
        machines = f" of each of {self.worker.world_size} workers" * (self.worker.world_size > 1)
        return f"{names}{machines} in {self.precision}{' with XLA' if self.xla else ''}"


def best_precision(gpus: Sequence[tf.config.PhysicalDevice]) -> str:
    if not gpus:
        return "bfloat16" if cpu_features.get("AVX512BF16") else "float32"
    details = map(tf.config.experimental.get_device_details, gpus)
    return "bfloat16" if all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details) else "float16"
