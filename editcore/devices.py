"""Which devices train, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import keras
import tensorflow as tf
from numpy._core._multiarray_umath import __cpu_features__ as cpu_features


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    precision: str
    xla: bool

    @classmethod
    def find(cls, precision: str = "auto") -> "Devices":
        """Every GPU, or else the CPU; bfloat16 where they compute in it; XLA on GPUs only, as it slows CPUs down."""
        gpus = tf.config.list_logical_devices("GPU")
        if precision == "auto":
            precision = "bfloat16" if _has_bfloat16() else "float32"
        devices = gpus or tf.config.list_logical_devices("CPU")[:1]
        return cls(tf.distribute.MirroredStrategy([device.name for device in devices]), precision, xla=bool(gpus))

    @contextmanager
    def building(self) -> Iterator[None]:
        """Networks made in this block are mirrored on the devices, and compute in their precision."""
        previous = keras.config.dtype_policy()
        keras.config.set_dtype_policy("mixed_bfloat16" if self.precision == "bfloat16" else "float32")
        try:
            with self.strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(previous)

    def __str__(self) -> str:
        names = ", ".join(name.rpartition("device:")[2] for name in self.strategy.extended.worker_devices)
        return f"{names} in {self.precision}{' with XLA' if self.xla else ''}"


def _has_bfloat16() -> bool:
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)
    return bool(cpu_features.get("AVX512BF16"))
