"""A frozen backbone's features of whole photos, computed once and kept on disk."""

from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_prep.geometry import resize_area
from data_prep.images import read_photo
from editbase.cache import cache_draft, cache_file, file_digest, method_key
from editbase.errors import UserError
from editcore.imageops.pixels import normalize
from editcore.nn.backbones import Dino

_BATCH = 4


def read_square(path: Path, size: int) -> np.ndarray:
    """The whole photo, stretched to a square. No crop is taken, as one could lose what the photo's labels name."""
    return resize_area(read_photo(path).pixels, size, size)


def dino_features(photos: Sequence[Path], blocks: Sequence[int], size: int) -> list[list[Path]]:
    return cache_features(photos, lambda: Dino(blocks), [f"{Dino.REPOSITORY} {block}" for block in blocks], size)


def cache_features(
    photos: Sequence[Path], backbone: Callable[[], keras.Layer], names: Sequence[str], size: int
) -> list[list[Path]]:
    """For each photo, a float16 `.npy` file of each of the backbone's last maps, which `names` must identify."""
    methods = [method_key(__name__, name, size) for name in names]
    contents = (np.frombuffer(file_digest(photo).encode(), np.uint8) for photo in photos)
    files = [[cache_file("features", method, [content], ".npy") for method in methods] for content in contents]
    missing = {tuple(own): photo for own, photo in zip(files, photos, strict=True) if not all(map(Path.is_file, own))}
    if not missing:
        return files
    network, failures = backbone(), []
    extract = tf.function(lambda images: network(normalize(images))[-len(names) :], autograph=False)
    waiting: dict[tuple[Path, ...], np.ndarray] = {}
    for count, (own, photo) in enumerate(tqdm(missing.items(), "Extracting features", unit="photo", mininterval=1), 1):
        try:
            waiting[own] = read_square(photo, size)
        except UserError as error:
            failures.append(str(error))
        if waiting and (len(waiting) == _BATCH or count == len(missing)):
            images = np.resize(np.stack(list(waiting.values())), (_BATCH, size, size, 3))  # one shape, so one trace
            for paths, *maps in zip(waiting, *extract(images), strict=False):
                for path, features in zip(paths, maps, strict=True):
                    with cache_draft(path) as draft:
                        np.save(draft, features.numpy().astype(np.float16))
            waiting.clear()
    if failures:
        raise UserError(" ".join(failures))
    return files
