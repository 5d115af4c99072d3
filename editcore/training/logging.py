"""What a run writes as it trains: `metrics.jsonl`, TensorBoard's events and the sample sheets."""

import json
from typing import Any

import numpy as np
import tensorflow as tf

from data_prep.images import Photo, write_photo
from editbase.files import atomic_path
from editcore.run import Run


class MetricsLogger:
    """Opened at the step that training starts from. What an interrupted process logged past that step is dropped."""

    def __init__(self, run: Run, step: int) -> None:
        self._run = run
        with atomic_path(run.metrics_file) as draft:
            draft.write_text("".join(json.dumps(row) + "\n" for row in run.metrics() if row["step"] <= step))
        for sheet in run.samples.glob("[0-9]*.jpg"):
            if int(sheet.stem) > step:
                sheet.unlink()
        self._events = tf.summary.create_file_writer(str(run.events))

    def write(self, step: int, values: dict[str, Any]) -> None:
        with self._run.metrics_file.open("a") as file:
            file.write(json.dumps({"step": step} | values) + "\n")
        with self._events.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)
        self._events.flush()

    def show(self, step: int, sheet: np.ndarray) -> None:
        write_photo(self._run.samples / f"{step:07d}.jpg", Photo(sheet))
        with self._events.as_default(step):
            tf.summary.image("samples", sheet[None])
