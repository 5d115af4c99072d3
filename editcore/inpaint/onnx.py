"""The published ONNX files of MI-GAN (Sargsyan et al., 2023) and LaMa (Suvorov et al., 2022), as `Inpainter`s."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editbase.cache import file_digest, method_key
from editbase.errors import UserError
from editcore.inpaint.config import not_exportable
from editcore.inpaint.inpainter import Inpainter
from editcore.nn.kernels import kernels

_SIZE = 512  # where a file takes any


def _migan_pipeline(image: np.ndarray, hole: np.ndarray) -> list[np.ndarray]:
    return [np.rint(127.5 * (image + 1) * (1 - hole)).astype(np.uint8), (255 * (1 - hole)).astype(np.uint8)]


def _migan(image: np.ndarray, hole: np.ndarray) -> list[np.ndarray]:
    return [np.concatenate([0.5 - hole, image * (1 - hole)], axis=1)]


def _lama(image: np.ndarray, hole: np.ndarray) -> list[np.ndarray]:
    return [(image + 1) / 2 * (1 - hole), hole]


_KINDS: dict[tuple[tuple[str, int], ...], tuple[Callable[..., list[np.ndarray]], tuple[int, int]]] = {
    (("tensor(uint8)", 3), ("tensor(uint8)", 1)): (_migan_pipeline, (0, 255)),
    (("tensor(float)", 4),): (_migan, (-1, 1)),
    (("tensor(float)", 3), ("tensor(float)", 1)): (_lama, (0, 255)),
}
"""By the inputs' types and channels: what makes them from `predict`'s, channels first; and the output's range."""


class OnnxInpainter(Inpainter):
    def __init__(self, file: Path) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise UserError(f'{file} needs ONNX Runtime: install sceneedit with its extra, as ".[onnx]".') from error
        try:
            self._session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other class
            raise UserError(f"Cannot read {file} as an ONNX model: download it again.") from error
        inputs = sorted(self._session.get_inputs(), key=lambda one: one.shape[1:2] == [1])
        if (kind := tuple((one.type, len(one.shape) == 4 and one.shape[1]) for one in inputs)) not in _KINDS:
            found = ", ".join(f"{one.name} {one.type} {one.shape}" for one in inputs)
            raise UserError(f"{file} has neither MI-GAN's inputs nor LaMa's, but {found}.")
        self._file, self._names, (self._prepare, self._range) = file, [one.name for one in inputs], _KINDS[kind]
        self.size = side if isinstance(side := inputs[0].shape[2], int) else _SIZE

    @property
    def fingerprint(self) -> bytes:
        return method_key(__name__, file_digest(self._file))

    def predict(self, image: Tensor, hole: Tensor) -> Tensor:
        if kernels() == "portable":
            raise not_exportable(self._file)
        return tf.ensure_shape(tf.numpy_function(self._run, [image, hole], tf.float32), image.shape)

    def _run(self, image: np.ndarray, hole: np.ndarray) -> np.ndarray:
        inputs = self._prepare(*(array.transpose(0, 3, 1, 2) for array in (image.clip(-1, 1), hole)))
        output = self._session.run(None, dict(zip(self._names, inputs, strict=True)))[0].transpose(0, 2, 3, 1)
        return np.where(hole > 0, np.interp(output, self._range, (-1, 1)), image).astype(np.float32)
