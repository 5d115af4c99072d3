"""Inception-v3 with torchvision's ImageNet weights: the features behind KID and FID.

Most papers use the 2015 TensorFlow graph, whose weights differ. Compare only scores that name the same `EXTRACTOR`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers
from PIL import Image

from data_prep.images import read_photo
from editbase.cache import cache_draft, cache_file, method_key
from editcore.metrics.kid import compare
from editcore.nn.pretrained import fold_batch_norm, pretrained_weights

EXTRACTOR = "timm/inception_v3.tv_in1k"
RESIZE = "pillow-bicubic-antialiased-299"

_SIZE = 299
_FEATURES = 2048
_CLASSES = 1000
_NORM_EPSILON = 1e-3
_DTYPE = "float32"


@dataclass(frozen=True)
class Activations:
    """One row for each image, in order: pooled `features` [N, 2048] and ImageNet `logits` [N, 1000]."""

    features: np.ndarray
    logits: np.ndarray


class Inception:
    """The frozen network. `network` maps [N, 299, 299, 3] in [-1, 1] to (features, logits), always in float32."""

    def __init__(self) -> None:
        self.network: keras.Model = _Builder(pretrained_weights(EXTRACTOR)).network()
        signature = [tf.TensorSpec((None, _SIZE, _SIZE, 3), _DTYPE)]
        self._forward = tf.function(self.network, input_signature=signature, autograph=False)

    def extract(self, images: Iterable[np.ndarray], *, batch_size: int = 16) -> Activations:
        """Takes RGB uint8 images of any sizes, holding one batch of them at a time."""
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
        features = [np.empty((0, _FEATURES), np.float32)]
        logits = [np.empty((0, _CLASSES), np.float32)]
        inputs = map(prepare, images)
        while batch := list(islice(inputs, batch_size)):
            pair = batch * 2 if len(batch) == 1 else batch  # one image alone is very slow: see `nn.kernels`
            batch_features, batch_logits = self._forward(np.stack(pair))
            features.append(batch_features.numpy()[: len(batch)])
            logits.append(batch_logits.numpy()[: len(batch)])
        return Activations(np.concatenate(features), np.concatenate(logits))

    def extract_cached(self, images: Iterable[np.ndarray]) -> Activations:
        """`extract`, through the cache: for real photos, which one measurement after another looks at."""
        files: list[Path] = []
        missing: list[Path] = []

        def unknown() -> Iterator[np.ndarray]:
            for image in images:
                files.append(cache_file("inception", method_key(__name__), [image], ".npy"))
                if not files[-1].is_file():
                    missing.append(files[-1])
                    yield image

        new = self.extract(unknown())
        for file, row in zip(missing, np.hstack([new.features, new.logits]), strict=True):
            with cache_draft(file) as draft:
                np.save(draft, row)
        rows = np.array([np.load(file) for file in files], np.float32).reshape(-1, _FEATURES + _CLASSES)
        return Activations(rows[:, :_FEATURES], rows[:, _FEATURES:])


def prepare(image: np.ndarray) -> np.ndarray:
    """An RGB uint8 image as the network's input. As in clean-fid, resizing is anti-aliased and is not rounded."""
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
        raise ValueError(f"Expected a uint8 image of shape (height, width, 3), not {image.dtype} {image.shape}.")
    channels = [Image.fromarray(image[..., index].astype(np.float32)) for index in range(3)]
    planes = [np.asarray(channel.resize((_SIZE, _SIZE), Image.Resampling.BICUBIC)) for channel in channels]
    return np.stack(planes, axis=-1).clip(0, 255) / 127.5 - 1


class _Builder:
    """Wires the layers together. Their widths and kernel sizes are read from the weights."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights

    def network(self) -> keras.Model:
        images = keras.Input((_SIZE, _SIZE, 3), dtype=_DTYPE)
        x = self._stem(images)
        for name in ("5b", "5c", "5d"):
            x = self._square_block(x, f"Mixed_{name}.branch")
        x = self._reduction(x, "Mixed_6a.branch", ["3x3"], _numbered("3x3dbl", 3))
        for name in ("6b", "6c", "6d", "6e"):
            x = self._factorised_block(x, f"Mixed_{name}.branch")
        x = self._reduction(x, "Mixed_7a.branch", _numbered("3x3", 2), _numbered("7x7x3", 4))
        for name in ("7b", "7c"):
            x = self._forked_block(x, f"Mixed_{name}.branch")
        features = layers.GlobalAveragePooling2D(dtype=_DTYPE)(x)
        head = layers.Dense(_CLASSES, kernel_initializer="zeros", dtype=_DTYPE)
        logits = head(features)
        head.set_weights([self._weights["fc.weight"].T, self._weights["fc.bias"]])
        model = keras.Model(images, (features, logits), name="inception_v3", trainable=False)
        model.dtype_policy = _DTYPE
        return model

    def _stem(self, x: KerasTensor) -> KerasTensor:
        x = self._conv(x, "Conv2d_1a_3x3", padding="valid", strides=2)
        x = self._conv(x, "Conv2d_2a_3x3", padding="valid")
        x = _max_pool(self._conv(x, "Conv2d_2b_3x3"))
        x = self._conv(x, "Conv2d_3b_1x1")
        return _max_pool(self._conv(x, "Conv2d_4a_3x3", padding="valid"))

    def _square_block(self, x: KerasTensor, prefix: str) -> KerasTensor:
        paths = [self._chain(x, prefix, names) for names in (_numbered("5x5", 2), _numbered("3x3dbl", 3))]
        return self._block(x, prefix, paths)

    def _factorised_block(self, x: KerasTensor, prefix: str) -> KerasTensor:
        paths = [self._chain(x, prefix, names) for names in (_numbered("7x7", 3), _numbered("7x7dbl", 5))]
        return self._block(x, prefix, paths)

    def _forked_block(self, x: KerasTensor, prefix: str) -> KerasTensor:
        forks = {
            "3x3_2": self._chain(x, prefix, ["3x3_1"]),
            "3x3dbl_3": self._chain(x, prefix, _numbered("3x3dbl", 2)),
        }
        paths = [self._conv(trunk, prefix + name + side) for name, trunk in forks.items() for side in "ab"]
        return self._block(x, prefix, paths)

    def _block(self, x: KerasTensor, prefix: str, paths: list[KerasTensor]) -> KerasTensor:
        """`paths` between the two that all blocks share: a 1x1 convolution, and a pooled one."""
        return _join([self._conv(x, prefix + "1x1"), *paths, self._conv(_average_pool(x), prefix + "_pool")])

    def _reduction(self, x: KerasTensor, prefix: str, *chains: list[str]) -> KerasTensor:
        """Halves the map: each chain ends in a strided convolution, beside a max pool."""
        paths = [
            self._conv(self._chain(x, prefix, names), prefix + last, padding="valid", strides=2)
            for *names, last in chains
        ]
        return _join([*paths, _max_pool(x)])

    def _chain(self, x: KerasTensor, prefix: str, names: list[str]) -> KerasTensor:
        for name in names:
            x = self._conv(x, prefix + name)
        return x

    def _conv(self, x: KerasTensor, name: str, padding: str = "same", strides: int = 1) -> KerasTensor:
        """Convolution and ReLU, with the batch norm between them folded into the kernel and bias."""
        kernel, bias = fold_batch_norm(self._weights, f"{name}.conv", f"{name}.bn", _NORM_EPSILON)
        kernel = kernel.transpose(2, 3, 1, 0)
        layer = layers.Conv2D(
            kernel.shape[3],
            kernel.shape[:2],
            strides,
            padding,
            activation="relu",
            kernel_initializer="zeros",
            dtype=_DTYPE,
        )
        output = layer(x)
        layer.set_weights([kernel, bias])
        return output


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{number}" for number in range(1, count + 1)]


def _join(paths: list[KerasTensor]) -> KerasTensor:
    return layers.Concatenate(dtype=_DTYPE)(paths)


def _max_pool(x: KerasTensor) -> KerasTensor:
    return layers.MaxPooling2D(3, strides=2, dtype=_DTYPE)(x)


def _average_pool(x: KerasTensor) -> KerasTensor:
    """PyTorch counts the padding in the average, which TensorFlow's "same" pooling does not."""
    padded = layers.ZeroPadding2D(1, dtype=_DTYPE)(x)
    return layers.AveragePooling2D(3, strides=1, dtype=_DTYPE)(padded)


def compare_folders(inception: Inception, real: Sequence[Path], fake: Sequence[Path], seed: int) -> dict[str, Any]:
    known = inception.extract_cached(read_photo(path).pixels for path in real)
    new = inception.extract(read_photo(path).pixels for path in fake)
    return asdict(compare(known.features, new.features, seed=seed)) | {"extractor": EXTRACTOR, "resize": RESIZE}
