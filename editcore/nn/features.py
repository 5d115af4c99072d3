"""A frozen backbone's features of whole photos, computed once and kept on disk."""

from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_prep.geometry import resize_area
from data_prep.images import read_photo
from editbase.cache import cache_file
from editbase.errors import UserError
from editbase.files import atomic_path
from editcore.imageops.pixels import normalize

_BATCH = 4


def read_square(path: Path, size: int) -> np.ndarray:
    """The whole photo, stretched to a square. No crop is taken, as one could lose what the photo's labels name."""
    return resize_area(read_photo(path).pixels, size, size)


def cache_features(photos: Sequence[Path], backbone: Callable[[], keras.Layer], name: str, size: int) -> list[Path]:
    """For each photo, a `.npy` file with the float16 last map of the backbone, which `name` must identify."""
    method = f"{name} {size}".encode()
    files = [cache_file("features", method, [np.fromfile(photo, np.uint8)], ".npy") for photo in photos]
    if not (missing := {file: photo for file, photo in zip(files, photos, strict=True) if not file.is_file()}):
        return files
    network, failures = backbone(), []
    extract = tf.function(lambda images: tf.cast(network(normalize(images))[-1], tf.float16), autograph=False)
    waiting: dict[Path, np.ndarray] = {}
    for count, (file, photo) in enumerate(tqdm(missing.items(), "Extracting features", unit="photo", mininterval=1), 1):
        try:
            waiting[file] = read_square(photo, size)
        except UserError as error:
            failures.append(str(error))
        if waiting and (len(waiting) == _BATCH or count == len(missing)):
            images = np.resize(np.stack(list(waiting.values())), (_BATCH, size, size, 3))  # one shape, so one trace
            for path, features in zip(waiting, extract(images).numpy(), strict=False):
                with atomic_path(path) as draft:
                    np.save(draft, features)
            waiting.clear()
    if failures:
        raise UserError(" ".join(failures))
    return files
