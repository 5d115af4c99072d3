"""Photos a second from Python, and from the SavedModel that the same editor exports."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

import instamask.inference.export
import objrm.inference.export
from benchmarks.measure import seconds
from benchmarks.objects import deepest_point
from data_prep.images import list_images, read_photo
from data_prep.masks import read_mask


def remover(folder: Path, model: Path) -> tuple[float, float]:
    objrm.inference.export.export_saved_model(live := objrm.Remover.load(), model)
    serve = tf.saved_model.load(model).signatures["serving_default"]
    return (
        _rate(folder, lambda photo, _: live.remove(photo, ["person"])),
        _rate(folder, lambda photo, _: serve(photos=photo[None], classes=["person"])),
    )


def translator(folder: Path, model: Path, run: Path, target: str) -> tuple[float, float]:
    instamask.inference.export.export_saved_model(live := instamask.Translator.load(run), model)
    serve = tf.saved_model.load(model).signatures["serving_default"]
    return (
        _rate(folder, lambda photo, mask: live.translate(photo, target, mask=mask)),
        _rate(folder, lambda photo, mask: serve(photos=photo[None], masks=mask[None], target=target)),
    )


def ways_to_choose(folder: Path, examples: Path) -> tuple[float, float]:
    """Photos a second, of removing at a click on a person and of removing by `examples`."""
    remover = objrm.Remover.load()

    def clicked(photo: np.ndarray, mask: np.ndarray) -> object:
        scene = remover.look(photo)
        return (one := scene.at(*deepest_point(mask > 0))) and scene.remove(one)

    return _rate(folder, clicked), _rate(folder, lambda photo, _: remover.remove(photo, like=examples))


def crowd(photo: np.ndarray) -> tuple[float, int]:
    """Seconds to remove all its people, and how many those were."""
    remove = partial(objrm.Remover.load().remove, photo, ["person"])
    count = len(remove().objects)
    return seconds(remove), count


def _rate(folder: Path, edit: Callable[[np.ndarray, np.ndarray], object]) -> float:
    files = zip(list_images(folder / "photos"), list_images(folder / "masks"), strict=True)
    first, *others = ((read_photo(photo).pixels, read_mask(mask)) for photo, mask in files)
    edit(*first)
    return len(others) / seconds(lambda: [edit(*example) for example in others])
